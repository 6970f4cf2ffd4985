package credentials

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hubsync.dev/hubsync/sync/manifest"
)

func jwt(issued, expires int) string {
	claims := fmt.Sprintf(`{"sub":"system:serviceaccount:ns:sa","iat":%d,"exp":%d}`, issued, expires)
	return "header." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".marker"
}

func secretWith(user string) *corev1.Secret {
	return &corev1.Secret{Namespace: "ns", Name: "east", Data: map[string][]byte{
		keyMember: []byte("east"), keyHub: []byte("hub"),
		"kubeconfig": fmt.Appendf(nil, `
current-context: c
contexts: [{name: c, context: {cluster: c, user: c}}]
clusters: [{name: c, cluster: {server: "https://east.example.org", certificate-authority: /no/such/file}}]
users: [{name: c, user: {%s}}]`, user),
	}}
}

func TestDue(t *testing.T) {
	token := Token{Issued: time.Unix(1000, 0), Expires: time.Unix(5000, 0)}
	for name, test := range map[string]struct {
		policy     Policy
		last, want int64
	}{
		"after a quarter of what was granted": {Policy{Lifetime: DefaultLifetime}, 0, 2000},
		"at the chosen age":                   {Policy{RenewAfter: time.Minute}, 0, 1060},
		"sooner if less was granted":          {Policy{RenewAfter: 24 * time.Hour}, 0, 3000},
		"by our own clock if that is ahead":   {Policy{}, 90000, 91000},
	} {
		if got := (Credential{Token: token, Policy: test.policy}).Due(time.Unix(test.last, 0)).Unix(); got != test.want {
			t.Errorf("%s: due at %d, want %d", name, got, test.want)
		}
	}
}

func TestReadUsesNoProgramOrFile(t *testing.T) {
	credential, err := Read(secretWith("token: " + jwt(1, 2) + ", tokenFile: /no/such/file, exec: {command: no-such-program}"))
	if err != nil {
		t.Fatal(err)
	}
	config, err := credential.Config()
	if err != nil {
		t.Fatal(err)
	}
	if config.ExecProvider != nil || config.BearerTokenFile != "" || config.CAFile != "" || config.BearerToken != jwt(1, 2) {
		t.Errorf("got %v, want only the inline token", config)
	}
	if text := fmt.Sprintf("%v %+v", credential, credential); strings.Contains(text, "marker") {
		t.Errorf("printing a credential shows its token: %s", text)
	}
}

func TestBadSecretIsNamedAndNotQuoted(t *testing.T) {
	for _, user := range []string{"", "token: marker", "token: a.marker.c", "token: [marker]", "token: " + jwt(1, 0), "marker: {"} {
		if _, err := Read(secretWith(user)); err == nil || !strings.Contains(err.Error(), "ns/east") || strings.Contains(err.Error(), "marker") {
			t.Errorf("user {%s}: got %v", user, err)
		}
	}
}

func TestRenewedTokenCountsOnlyForItsOwnJoin(t *testing.T) {
	joined, renewed := jwt(1, 100), jwt(50, 150)
	for origin, want := range map[string]string{joined: renewed, jwt(0, 99): joined} {
		secret := secretWith("token: " + joined)
		secret.Data[keyToken], secret.Data[keyRenewedFor] = []byte(renewed), []byte(manifest.Hash(origin))
		state, err := readAgentState(secret)
		if err != nil || state.Token.value != want {
			t.Errorf("renewed from %s: got %v, %v; want %s", origin, state, err, want)
		}
	}
}
