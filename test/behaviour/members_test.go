package behaviour

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/local"
	. "hubsync.dev/hubsync/test/testbed"
)

func kubeconfigSecret(name, kubeconfig string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: hubsync-system}, data: {kubeconfig: %q}}",
		name, base64.StdEncoding.EncodeToString([]byte(kubeconfig)))
}

func TestMemberStatus(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		s.Hub.Is(Member("$A"), `self.status.version.startsWith("v1.")`, `self.status.endpoint.startsWith("https://127.0.0.1:")`,
			fmt.Sprintf("self.status.clusterID == %q", s.A.Get("v1/Namespace//kube-system").UID))
	})
}

func TestBadMembers(t *testing.T) {
	t.Parallel()
	s := stage.Scenario(t, v1alpha1.ModePush)
	port, err := local.ReservePort(t.Context())
	Must(t, err)
	defer func() { Must(t, port.Release()) }()
	ran := filepath.Join(t.TempDir(), "ran")
	withUser := func(user string) string {
		return fmt.Sprintf("{clusters: [{name: c, cluster: {server: 'https://%s'}}], users: [{name: u, user: %s}], contexts: [{name: c, context: {cluster: c, user: u}}]}", port.Address(), user)
	}
	s.Hub.Apply("{apiVersion: hubsync.dev/v1alpha1, kind: MemberCluster, metadata: {name: $NS, labels: {for: $NS}}, spec: {secretRef: {name: $NS}}}")
	defer s.Hub.Delete(Member("$NS"))
	s.Hub.Wait(Member("$NS"), Because("Ready", "SecretNotFound", "spec.secretRef", "hubsync-system/$NS"))
	for _, c := range []struct{ kubeconfig, reason, words string }{
		{"", "InvalidKubeconfig", `no key "kubeconfig"`},
		{"{not yaml", "InvalidKubeconfig", "not a valid kubeconfig"},
		{withUser("{exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: touch, args: [" + ran + "]}}"), "InvalidKubeconfig", "--allow-kubeconfig-exec"},
		{withUser("{tokenFile: " + ran + "}"), "InvalidKubeconfig", "--allow-kubeconfig-files"},
		{withUser("{token: t}"), "Unreachable", "connection refused"},
	} {
		s.Hub.Apply(kubeconfigSecret("$NS", c.kubeconfig))
		s.Hub.Wait(Member("$NS"), Because("Ready", c.reason, c.words))
	}
	if _, err := os.Stat(ran); err == nil {
		t.Error("the exec plugin was run")
	}

	// A dead member holds up neither the other members nor the claim's deletion.
	s.Compose(oneMap)
	s.Claim("placement: {clusterNames: [$A, $NS]}")
	s.Hub.Wait(Claim, Because("Ready", "MemberNotReady", "MemberCluster $NS", "connection refused"), `self.status.clusters.map(c, c.ready) == [false, true]`)
	s.Hub.Delete(Claim)
	s.Hub.WaitGone(Claim)
}

func TestRotatedCredential(t *testing.T) {
	s := stage.Scenario(t, v1alpha1.ModePush)
	defer s.Recover()
	s.Compose(oneMap)
	s.Claim("p: {a: one}")
	s.Hub.Wait(Claim, Ready)
	admin, err := os.ReadFile(s.A.Proxy.Kubeconfig)
	Must(t, err)
	s.A.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !strings.Contains(string(admin), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")) {
			http.Error(w, "revoked", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
	s.A.Proxy.Disconnect()
	s.Hub.Wait(Member("$A"), Because("Ready", "Unauthorized", "spec.secretRef"))
	s.Hub.Wait(Claim, Because("Ready", "MemberNotReady", "Unauthorized"))

	s.Hub.Apply(kubeconfigSecret("$A", string(admin)))
	s.Hub.Wait(Claim, Ready)
	s.A.Patch(ConfigMap("it"), "data: {a: drifted}")
	s.A.Wait(ConfigMap("it"), `self.data.a == "one"`) // so the watches have the new credential too
}

func TestSwitchingModes(t *testing.T) {
	s := stage.Scenario(t, v1alpha1.ModePush)
	s.Compose("generated: [{name: pw}]" + oneMap + `- {name: secret, template: {apiVersion: v1, kind: Secret, metadata: {name: it}, stringData: {pw: "${generated.pw}"}}}`)
	s.Claim("p: {mode: first}\nplacement: {clusterNames: [$B]}")
	s.Hub.Wait(Claim, Ready)
	composite, configMap, secret := s.B.Get(s.Composite(Claim)), s.B.Get(ConfigMap("it")), s.B.Get("v1/Secret/$NS/it")
	for _, mode := range []v1alpha1.Mode{v1alpha1.ModeAgent, v1alpha1.ModePush} {
		Must(t, s.Join(s.B.Cluster, mode))
		s.Hub.Wait(Member("$B"), Ready, fmt.Sprintf("self.spec.mode == %q", mode))
		s.Claim("p: {mode: " + string(mode) + "}\nplacement: {clusterNames: [$B]}")
		s.Hub.Wait(Claim, Ready)
		s.B.Is(ConfigMap("it"), Same(configMap), fmt.Sprintf("self.data.mode == %q", mode))
		s.B.Is(s.Composite(Claim), Same(composite))
		s.B.Is("v1/Secret/$NS/it", Unchanged(secret))
		if mail := s.Hub.List("hubsync.dev/v1alpha1/Delivery", "hubsync-member-$B"); (len(mail) > 0) != (mode == v1alpha1.ModeAgent) {
			t.Errorf("in %s mode there are %d Deliveries", mode, len(mail))
		}
	}
}

func TestProbesAndMetrics(t *testing.T) {
	s := stage.Scenario(t, v1alpha1.ModePush)
	var addresses []string
	for _, flag := range []string{"--health-probe-bind-address=", "--metrics-bind-address="} {
		port, err := local.ReservePort(t.Context())
		Must(t, err)
		defer func() { Must(t, port.Release()) }()
		s.HubFlags, addresses = append(s.HubFlags, flag+port.Address()), append(addresses, "http://"+port.Address())
	}
	Must(t, s.StartHub())
	s.HubFlags = nil
	s.Compose(oneMap)
	s.Claim("p: {a: one}")
	s.Hub.Wait(Claim, Ready)
	s.A.Patch(ConfigMap("it"), "data: {a: drifted}")
	for url, words := range map[string][]string{
		addresses[0] + "/healthz": {"ok"},
		addresses[0] + "/readyz":  {"ok"},
		addresses[1] + "/metrics": {
			`hubsync_member_ready{member="push-a"} 1`, `hubsync_drift_repairs_total{kind="ConfigMap"} 1`, "hubsync_held_removals",
			`hubsync_objects{kind="Thing.test.example.org",reason="Available"}`, "hubsync_sync_latency_seconds_count",
		},
	} {
		Eventually(t, func() error { return serves(t, url, words) })
	}
}

func serves(t *testing.T, url string, words []string) error {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	Must(t, err)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	for _, word := range words {
		if !strings.Contains(string(body), word) {
			return fmt.Errorf("%s lacks %s", url, word)
		}
	}
	return err
}
