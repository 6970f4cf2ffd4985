package chart_test

import (
	"bytes"
	"io/fs"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"hubsync.dev/hubsync/deploy/chart"
	"hubsync.dev/hubsync/deploy/crds"
	"hubsync.dev/hubsync/sync/manifest"
)

const everyValue = `
image: "registry.example.org/hubsync:1.0 # {{ not a comment }}"
imagePullPolicy: Always
imagePullSecrets: [{name: pull}]
extraArgs: ["--log-level=debug", "a: b\n- c"]
env: [{name: HTTPS_PROXY, value: "http://proxy.example.org"}]
podAnnotations: {a: "true"}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: infra, operator: Exists}]
priorityClassName: high
hub: {name: "123", discoverClusterAPI: [a, b], discoverClusterProfiles: [c], replicas: 3, resources: {limits: {memory: 1Gi}, requests: {cpu: "2"}}}
agent: {clusterRole: "team:deployer", replicas: 2}
`

func helm(t *testing.T, values string, args ...string) ([]byte, error) {
	t.Helper()
	if _, err := exec.LookPath("helm"); err != nil {
		t.Skip("helm is not on PATH")
	}
	cmd := exec.CommandContext(t.Context(), "helm", append([]string{"template", ".", "--values=-"}, args...)...)
	cmd.Stdin = strings.NewReader(values)
	return cmd.Output()
}

func TestRendersAsHelmDoes(t *testing.T) {
	files, err := fs.Glob(crds.Files, "*.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for component, wantCRDs := range map[chart.Component]int{chart.Hub: len(files), chart.Agent: 0} {
		for name, file := range map[string]string{"defaults": "{}", "every value": everyValue} {
			t.Run(string(component)+" with "+name, func(t *testing.T) {
				out, err := helm(t, file, "--namespace=hubsync-system", "--set=component="+string(component))
				if err != nil {
					t.Fatal(err)
				}
				documents, err := manifest.Read(bytes.NewReader(out), "helm")
				if err != nil {
					t.Fatal(err)
				}
				want := map[string]map[string]any{}
				for _, document := range documents {
					if ref := manifest.RefOf(document.Object); ref.Kind != "CustomResourceDefinition" {
						want[ref.String()] = document.Object
					}
				}
				if got := len(documents) - len(want); got != wantCRDs {
					t.Errorf("helm gives %d CRDs, want %d", got, wantCRDs)
				}

				values := chart.Defaults(component)
				if err := values.Merge([]byte(file)); err != nil {
					t.Fatal(err)
				}
				objects, err := chart.Render(values)
				if err != nil {
					t.Fatal(err)
				}
				got := map[string]map[string]any{}
				for _, object := range objects {
					got[manifest.RefOf(object.Object).String()] = object.Object
				}
				if diff := cmp.Diff(want, got); diff != "" {
					t.Errorf("-helm +Render:\n%s", diff)
				}
			})
		}
	}
}

func TestMisspeltValueIsRefused(t *testing.T) {
	const file = "hub: {replica: 3}"
	values := chart.Defaults(chart.Hub)
	if err := values.Merge([]byte(file)); err == nil || !strings.Contains(err.Error(), `"replica"`) {
		t.Errorf("Merge gave %v, want the field named", err)
	}
	if _, err := helm(t, file, "--namespace=hubsync-system"); err == nil {
		t.Error("helm took it")
	}
}

func TestOtherNamespaceIsRefused(t *testing.T) {
	if _, err := helm(t, "{}", "--namespace=default"); err == nil {
		t.Error("helm took it")
	}
}
