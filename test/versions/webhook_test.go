package versions

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"hubsync.dev/hubsync/hub/conversion"
	"hubsync.dev/hubsync/sync/kube"
	. "hubsync.dev/hubsync/test/testbed"
)

const webhookSecret = "v1/Secret/hubsync-system/hubsync-conversion"

func listenOnLoopback(t *testing.T) net.Listener {
	t.Helper()
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func webhookOf(s *Scenario) *extv1.WebhookClientConfig {
	crd, err := kube.Decode[extv1.CustomResourceDefinition](s.Hub.Get(diskCRD))
	Must(s.T, err)
	return crd.Spec.Conversion.Webhook.ClientConfig
}

// convertAt asks the webhook at an address for a conversion, as the API server would.
func convertAt(s *Scenario, address string) error {
	config, roots := webhookOf(s), x509.NewCertPool()
	roots.AppendCertsFromPEM(config.CABundle)
	target, err := url.Parse(*config.URL)
	Must(s.T, err)
	target.Host = address
	request, err := http.NewRequestWithContext(s.T.Context(), http.MethodPost, target.String(), strings.NewReader(s.Expand(
		`{"request": {"desiredAPIVersion": "$NS.example.org/v2", "objects": [{"apiVersion": "$NS.example.org/v1", "kind": "Disk", "spec": {"size": 7}}]}}`)))
	Must(s.T, err)
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if body, _ := io.ReadAll(response.Body); !strings.Contains(string(body), `"7Gi"`) {
		return fmt.Errorf("%s: %s", response.Status, body)
	}
	return nil
}

// This restarts the hub, so it runs while no other test does.
func TestTheWebhookLooksAfterItself(t *testing.T) {
	s := stage.Scenario(t, Modes[0])
	restart := func(flags ...string) {
		s.HubFlags = flags
		Must(t, s.StartHub())
	}
	if len(s.Hub.List("hubsync.dev/v1alpha1/ClaimDefinition", "")) == 1 {
		s.Hub.Absent(webhookSecret)
	}
	defineDisks(s, v2First)
	composeDisks(s, "v2", v2Data, "")
	claimDisk(s, "v1", "size: 1")
	s.Hub.Wait(disk("v1"), Ready)
	s.Hub.Is(diskCRD, `self.spec.conversion.webhook.clientConfig.url.startsWith("https://127.0.0.1:")`)

	// A replica that is not the leader has nothing but the cluster to go by.
	free := listenOnLoopback(t)
	Must(t, free.Close())
	standby, err := conversion.NewServer(t.Context(), s.Hub.Client, conversion.Options{BindAddress: free.Addr().String()})
	Must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() { _ = standby.Start(ctx) }()
	Eventually(t, func() error { return convertAt(s, free.Addr().String()) })

	lost := string(webhookOf(s).CABundle)
	s.Hub.Delete(webhookSecret)
	Eventually(t, func() error {
		if string(webhookOf(s).CABundle) == lost {
			return fmt.Errorf("the CRD still trusts the lost certificate")
		}
		return convertAt(s, free.Addr().String())
	})
	s.Hub.Wait(disk("v1"), `self.spec.size == 1`)

	// A hub whose port is taken starts, says so, and serves once it is free.
	taken := listenOnLoopback(t)
	_, port, _ := net.SplitHostPort(taken.Addr().String())
	restart("--webhook-bind-address="+taken.Addr().String(), "--webhook-url=https://localhost:"+port)
	s.Hub.Wait(diskDefinition, Because("Ready", "ApplyFailed", "--webhook-bind-address"))
	Must(t, taken.Close())
	s.Hub.Wait(diskDefinition, Ready)
	s.Hub.Is(diskCRD, `self.spec.conversion.webhook.clientConfig.url.startsWith("https://localhost:`+port+`/")`)
	claimDisk(s, "v1", "size: 2")
	s.A.Wait(ConfigMap("it"), `self.data.size == "2Gi"`)

	// A new address reaches the CRD also while the definition is refused, and claims go on.
	defineDisks(s, strings.Replace(v2First, "default: basic", "default: 5", 1))
	s.Hub.Wait(diskDefinition, Because("Ready", "Invalid", "tier"))
	restart()
	claimDisk(s, "v1", "size: 3")
	s.A.Wait(ConfigMap("it"), `self.data.size == "3Gi"`)
}
