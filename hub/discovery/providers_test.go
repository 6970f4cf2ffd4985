package discovery

import (
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"hubsync.dev/hubsync/hub/members"
)

func TestAProfileCannotRedirectACredential(t *testing.T) {
	const list = `providers:
- {name: cloud, servers: ["*.fleet.example.org", one.example.org], execConfig: {apiVersion: client.authentication.k8s.io/v1, command: plugin, args: [token], provideClusterInfo: true}}
- {name: nowhere, execConfig: {command: plugin}}`
	for offer, want := range map[string]string{
		`{name: cloud, cluster: {server: "https://one.example.org:6443"}}`: "",
		`{name: cloud, cluster: {server: "https://a.b.Fleet.example.org", extensions: [{name: client.authentication.k8s.io/exec, extension: {clusterName: a}},
		  {name: clusterprofiles.multicluster.x-k8s.io/exec/additional-args, extension: [--more]}]}}`: "",
		`{name: cloud, cluster: {server: "https://notfleet.example.org"}}`:                               "not among",
		`{name: cloud, cluster: {server: "https://other.example.org/.fleet.example.org"}}`:               "not among",
		`{name: cloud, cluster: {server: "https://one.example.org@other.example.org"}}`:                  "without a user",
		`{name: cloud, cluster: {server: "http://one.example.org"}}`:                                     "https",
		`{name: cloud, cluster: {server: "https://one.example.org", proxy-url: "http://p.example.org"}}`: "proxy-url",
		`{name: cloud, cluster: {server: "https://one.example.org", insecure-skip-tls-verify: true}}`:    "insecure",
		`{name: cloud, cluster: {server: "https://one.example.org", certificate-authority: ca.crt}}`:     "certificate-authority",
		`{name: nowhere, cluster: {server: "https://one.example.org"}}`:                                  "not among",
		`{name: unlisted, cluster: {server: "https://one.example.org"}}`:                                 "none of its",
	} {
		var a access
		if err := yaml.UnmarshalStrict([]byte(strings.ReplaceAll(offer, "\t", "")), &a); err != nil {
			t.Fatal(err)
		}
		kubeconfig, err := kubeconfigFrom([]byte(list), []access{a})
		if want != "" {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s gave %v, want %q", offer, err, want)
			}
			continue
		}
		config, err := members.Trust{Exec: true}.RESTConfig(kubeconfig)
		if err != nil {
			t.Fatalf("%s: %v", offer, err)
		}
		if exec := config.ExecProvider; !slices.Equal(exec.Args, []string{"token"}) || (exec.Config != nil) != (len(a.Cluster.Extensions) > 0) || strings.Contains(string(kubeconfig), "--more") {
			t.Errorf("%s gave\n%s", offer, kubeconfig)
		}
	}
}
