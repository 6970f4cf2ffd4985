package conversion

import (
	"crypto/x509"
	"net"
	"strings"
	"testing"
	"time"
)

func TestRenewalNeverServesWhatIsNotTrustedYet(t *testing.T) {
	const host = "hubsync-hub.hubsync-system.svc"
	start := time.Now()
	renew := func(p pairs, host string, age time.Duration) pairs {
		t.Helper()
		next, err := p.renewed(host, start.Add(age))
		if err != nil {
			t.Fatal(err)
		}
		return next
	}
	trusts := func(crd, replica pairs, age time.Duration) bool {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(crd.bundle())
		_, err := replica.serving(start.Add(age)).Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots})
		return err == nil
	}
	first := renew(nil, host, 0)
	if !trusts(first, first, 0) || renew(first, host, lifetime-renewAt-day) != nil {
		t.Fatal("a young certificate must be served and left alone")
	}
	due, late := lifetime-renewAt+day, lifetime-switchAt+day
	second := renew(first, host, due)
	if second == nil || !trusts(first, second, due) || !trusts(second, first, due) {
		t.Fatal("after a renewal, either of CRD and replica must be able to lag")
	}
	if !trusts(second, second, late) || trusts(first, second, late) {
		t.Error("the new certificate must be served well before the old one ends")
	}
	if moved := renew(second, "127.0.0.1", 0); moved.serving(start).Leaf.VerifyHostname("127.0.0.1") != nil {
		t.Error("a new address must be served at once")
	}
	if renew(pairs{"tls.crt": []byte("damaged")}, host, 0).serving(start) == nil {
		t.Error("a damaged certificate must be replaced")
	}
}

func TestOptions(t *testing.T) {
	for options, want := range map[Options]string{
		{}:                                   "",
		{BindAddress: ":1", InCluster: true}: "",
		{BindAddress: ":1", URL: "https://hub.example.org:1/"}: "",
		{BindAddress: "0.0.0.0:1"}:                             "set webhook-url",
		{BindAddress: "9443"}:                                  "HOST:PORT",
		{URL: "http://hub.example.org"}:                        "must be https://HOST",
		{URL: "https://hub.example.org/path"}:                  "must be https://HOST",
	} {
		if err := options.validate(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", options, err, want)
		}
	}
}

func TestATakenPortIsTriedAgain(t *testing.T) {
	taken, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", freePort)
	if err != nil {
		t.Fatal(err)
	}
	s, err := NewServer(t.Context(), nil, Options{BindAddress: taken.Addr().String()})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = s.http.Close() }()
	if _, err := s.listen(t.Context()); err == nil {
		t.Fatal("listens on a port that is taken")
	}
	_ = taken.Close()
	if address, err := s.listen(t.Context()); err != nil || address != taken.Addr().String() {
		t.Errorf("got %s, %v", address, err)
	}
}
