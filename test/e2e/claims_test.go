//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/target"
	"hubsync.dev/hubsync/examples"
)

// team is the namespace of the examples.
const team = "team-a"

type words = map[string]string

func greeting(name string) *unstructured.Unstructured {
	return target.Object("example.org/v1", "Greeting", team, name)
}

// greet applies a claim for every member.
func greet(ctx context.Context, on *target.Cluster, name string, text words) error {
	claim := greeting(name)
	claim.Object["spec"] = map[string]any{"words": text, "placement": map[string]any{"clusterSelector": map[string]any{}}}
	return on.Apply(ctx, client.ApplyConfigurationFromUnstructured(claim))
}

func (f *fleet) applyExamples(t *testing.T, paths ...string) {
	t.Helper()
	objects, err := examples.Read(paths...)
	must(t, err)
	for _, object := range objects {
		eventually(t, func() error { return f.hub.Put(t.Context(), object) })
	}
}

func (c *cluster) list(t *testing.T, apiVersion, kind string) []unstructured.Unstructured {
	t.Helper()
	var list unstructured.UnstructuredList
	list.SetAPIVersion(apiVersion)
	list.SetKind(kind)
	must(t, c.List(t.Context(), &list, client.InNamespace(team)))
	return list.Items
}

// held returns the words that a member holds, by claim.
func (c *cluster) held(t *testing.T) map[string]words {
	t.Helper()
	var list corev1.ConfigMapList
	must(t, c.List(t.Context(), &list, client.InNamespace(team)))
	held := map[string]words{}
	for _, item := range list.Items {
		held[item.Name] = item.Data
	}
	delete(held, "kube-root-ca.crt")
	return held
}

// settle waits until the hub has exactly these claims, each Ready on these members, which hold exactly their words.
func (f *fleet) settle(t *testing.T, want map[string]words, members ...*cluster) {
	t.Helper()
	if members == nil {
		members = f.members
	}
	eventually(t, func() error {
		var names []string
		for _, item := range f.hub.list(t, "example.org/v1", "Greeting") {
			var claim struct {
				Status v1alpha1.SyncStatus `json:"status"`
			}
			must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &claim))
			if status := claim.Status; status.ObservedGeneration != item.GetGeneration() || int(status.ReadyClusters) != len(members) ||
				!meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady) {
				return fmt.Errorf("claim %s is not Ready on %d members at generation %d: %v", item.GetName(), len(members), item.GetGeneration(), item.Object["status"])
			}
			names = append(names, item.GetName())
		}
		if wanted := slices.Sorted(maps.Keys(want)); !slices.Equal(names, wanted) {
			return fmt.Errorf("the hub has the claims %v, want %v", names, wanted)
		}
		for _, member := range members {
			if diff := cmp.Diff(want, member.held(t)); diff != "" {
				return fmt.Errorf("ConfigMaps on %s, -want +got:\n%s", member.name, diff)
			}
			if got := len(member.list(t, "example.org/v1", "XGreeting")); got != len(want) {
				return fmt.Errorf("%s has %d composites, want %d", member.name, got, len(want))
			}
		}
		return nil
	})
}

// change gives the claim "hello" new words, and waits until they are its members' only ones.
func (f *fleet) change(t *testing.T, members ...*cluster) {
	t.Helper()
	f.changes++
	text := words{fmt.Sprint("key-", f.changes): t.Name()}
	must(t, greet(t.Context(), f.hub.Cluster, "hello", text))
	f.settle(t, map[string]words{"hello": text}, members...)
}

// keepUIDs returns a check that nothing now on the members has been deleted or made anew.
func (f *fleet) keepUIDs(t *testing.T) (check func()) {
	t.Helper()
	read := func() map[string]types.UID {
		uids := map[string]types.UID{}
		for _, member := range f.members {
			for _, object := range slices.Concat(
				member.list(t, "v1", "ConfigMap"), member.list(t, "v1", "ServiceAccount"),
				member.list(t, "example.org/v1", "XGreeting"), member.list(t, v1alpha1.GroupVersion.String(), "TemplateInstance"),
			) {
				if object.GetDeletionTimestamp() == nil {
					uids[target.Describe(&object)+" on "+member.name] = object.GetUID()
				}
			}
		}
		return uids
	}
	before := read()
	return func() {
		t.Helper()
		after := read()
		for name, uid := range before {
			if after[name] != uid {
				t.Errorf("%s had the UID %s, and now has %q", name, uid, after[name])
			}
		}
	}
}
