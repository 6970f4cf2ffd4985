//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/target"
	"hubsync.dev/hubsync/sync/manifest"
)

func parse(t *testing.T, text string) (objects []*unstructured.Unstructured) {
	t.Helper()
	documents, err := manifest.Read(strings.NewReader(text), "test")
	must(t, err)
	for _, document := range documents {
		objects = append(objects, &unstructured.Unstructured{Object: document.Object})
	}
	return objects
}

const rolled = `
{apiVersion: v1, kind: ConfigMap, metadata: {name: rolled, namespace: default}, data: {version: %q}}
---
apiVersion: hubsync.dev/v1alpha1
kind: ClusterTemplate
metadata: {name: rolled}
spec:
  inputs: [{name: given, configMapRef: {namespace: default, name: rolled}}]
  rollout: {onFailure: Rollback, waves: [{name: all, maxUnavailable: 1}]}
  resources:
  - {name: map, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: placed, namespace: default}, data: {version: "${string(int(inputs.given.version))}"}}}
`

// rollout uses each right that the hub has for rollouts: on Rollouts, on their sources, and on the copies of inputs.
func (f *fleet) rollout(t *testing.T) {
	ctx, state := t.Context(), target.Object(v1alpha1.GroupVersion.String(), "Rollout", "", "clustertemplate.rolled")
	for _, step := range []struct{ given, phase, placed string }{{"1", "Complete", "1"}, {"2", "Complete", "2"}, {"no number", "RolledBack", "2"}} {
		must(t, f.hub.Put(ctx, parse(t, fmt.Sprintf(rolled, step.given))...))
		eventually(t, func() error {
			for _, member := range f.members {
				var placed corev1.ConfigMap
				if err := member.Get(ctx, client.ObjectKey{Namespace: "default", Name: "placed"}, &placed); placed.Data["version"] != step.placed {
					return unless(false, "%s has %v (%v)", member.name, placed.Data, err)
				}
			}
			err := f.hub.Get(ctx, client.ObjectKeyFromObject(state), state)
			phase, _, _ := unstructured.NestedString(state.Object, "progress", "phase")
			return unless(phase == step.phase, "with %q the rollout is %v (%v)", step.given, state.Object["progress"], err)
		})
	}
	for _, object := range slices.Backward(parse(t, fmt.Sprintf(rolled, ""))) {
		must(t, f.hub.Remove(ctx, object))
		f.hub.awaitAbsent(t, object)
	}
	f.hub.awaitAbsent(t, state)
	eventually(t, func() error {
		left := slices.ContainsFunc(f.hub.list(t, v1alpha1.GroupVersion.String(), "CompositionRevision"), func(r unstructured.Unstructured) bool { return strings.HasPrefix(r.GetName(), "rolled-") })
		return unless(!left, "its revision is left")
	})
}

// monitoring finds each metric that the alert rules and the dashboard name among those that are served.
func (f *fleet) monitoring(t *testing.T) {
	if f.hub.pods == nil {
		t.Skip("only local processes are scraped")
	}
	served := f.hub.pods.metrics(t.Context())
	for _, name := range []string{"rules.yaml", "dashboard.json"} {
		text, err := os.ReadFile(filepath.Join("..", "..", "deploy", "chart", "monitoring", name))
		must(t, err)
		for _, metric := range regexp.MustCompile(`hubsync_\w+`).FindAllString(string(text), -1) {
			if !strings.Contains(served, "\n"+metric+"{") && !strings.Contains(served, "\n"+metric+" ") {
				t.Errorf("%s names %s, which the hub does not serve", name, metric)
			}
		}
	}
}

func (p *pods) metrics(ctx context.Context) (all string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, running := range p.running {
		all += running.get(ctx, "metrics", "/metrics")
	}
	return all
}

const sourceCRD = `
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[3]ss.%[1]s},
 spec: {group: %[1]s, scope: Namespaced, names: {kind: %[2]s, plural: %[3]ss}, versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`

// discover serves both kinds of source, and returns the flag that has a hub look for them.
func (f *fleet) discover(t *testing.T) string {
	t.Helper()
	must(t, f.hub.Put(t.Context(), parse(t, fmt.Sprintf(sourceCRD, "cluster.x-k8s.io", "Cluster", "cluster")+fmt.Sprintf(sourceCRD, "multicluster.x-k8s.io", "ClusterProfile", "clusterprofile"))...))
	values := filepath.Join(t.TempDir(), "values.yaml")
	must(t, os.WriteFile(values, []byte("hub: {discoverClusterAPI: [default], discoverClusterProfiles: [default]}"), 0o600))
	return "--values=" + values
}

const sources = `
{apiVersion: cluster.x-k8s.io/v1alpha1, kind: Cluster, metadata: {name: found, namespace: default}}
---
{apiVersion: v1, kind: Secret, metadata: {name: found-kubeconfig, namespace: default, labels: {cluster.x-k8s.io/cluster-name: found}}, stringData: {value: %[1]q}}
---
{apiVersion: multicluster.x-k8s.io/v1alpha1, kind: ClusterProfile, metadata: {name: profiled, namespace: default}}
---
{apiVersion: v1, kind: Secret, stringData: {Config: %[1]q},
 metadata: {name: profiled, namespace: default, labels: {x-k8s.io/cluster-inventory-consumer: hubsync, x-k8s.io/cluster-profile: profiled}}}
`

// discovery finds a cluster that is a member already, so that nothing is placed on it.
func (f *fleet) discovery(t *testing.T) {
	kubeconfig, err := os.ReadFile(f.members[0].kubeconfig)
	must(t, err)
	objects := parse(t, fmt.Sprintf(sources, kubeconfig))
	must(t, f.hub.Put(t.Context(), objects...))
	for _, name := range []string{"found", "profiled"} {
		member := target.Object(v1alpha1.GroupVersion.String(), "MemberCluster", "", name)
		eventually(t, func() error { return f.hub.Get(t.Context(), client.ObjectKeyFromObject(member), member) })
		objects = append(objects, target.Object(v1alpha1.GroupVersion.String(), "MemberCluster", "", name))
	}
	// The hub may make a member again until it has seen its source go.
	eventually(t, func() error {
		must(t, f.hub.Remove(t.Context(), objects...))
		f.change(t)
		return errors.Join(f.hub.absent(t, objects[len(objects)-1]), f.hub.absent(t, objects[len(objects)-2]))
	})
}
