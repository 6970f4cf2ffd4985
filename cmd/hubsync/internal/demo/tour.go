package demo

import (
	"context"
	"fmt"
	"maps"
	"time"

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

const patience = 2 * time.Minute

// tour prints only what it has read back from the clusters.
func (d *demo) tour(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()

	d.heading("Applying the examples to the hub")
	if err := d.hub.Put(ctx, target.Namespace("team-a")); err != nil {
		return err
	}
	if _, err := d.apply(ctx, "members/east.yaml", "baseline/template.yaml",
		"greeting/definition.yaml", "greeting/composition.yaml", "webapp/definition.yaml", "webapp/composition.yaml"); err != nil {
		return err
	}
	if err := d.showClaim(ctx); err != nil {
		return err
	}
	return d.showWorkload(ctx)
}

func (d *demo) showClaim(ctx context.Context) error {
	d.heading("A claim arrives on both members, and its status comes back")
	claim, err := d.apply(ctx, "greeting/claim.yaml")
	if err != nil {
		return err
	}
	if err := d.showWords(ctx, claim); err != nil {
		return err
	}
	if err := d.showStatus(ctx, claim, func(status v1alpha1.SyncStatus) bool { return status.ReadyClusters == 2 }); err != nil {
		return err
	}

	d.heading(`The key "fr" is removed from the claim, and leaves both members`)
	if err := d.hub.Patch(ctx, claim, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"words":{"fr":null}}}`))); err != nil {
		return err
	}
	if err := d.showWords(ctx, claim); err != nil {
		return err
	}

	d.heading("Someone tampers with the members, and the drift is repaired")
	words := target.Object("v1", "ConfigMap", claim.GetNamespace(), claim.GetName())
	if err := d.east.Patch(ctx, words, client.RawPatch(types.MergePatchType, []byte(`{"data":{"en":"Go away"}}`)), client.FieldOwner("someone")); err != nil {
		return err
	}
	d.say("east: %s is changed to %v", target.Describe(words), words.Object["data"])
	if err := d.west.Delete(ctx, words); err != nil {
		return err
	}
	d.say("west: %s is deleted", target.Describe(words))
	return d.showWords(ctx, claim)
}

func (d *demo) showWorkload(ctx context.Context) error {
	d.heading("These clusters run no pods, so a claim with a Deployment says what it waits for")
	claim, err := d.apply(ctx, "webapp/claim.yaml")
	if err != nil {
		return err
	}
	return d.showStatus(ctx, claim, func(status v1alpha1.SyncStatus) bool {
		return meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionSynced) && len(status.Clusters) > 0 && len(status.Clusters[0].Resources) > 0
	})
}

// apply applies example files, each once its kind is served, and returns the last object.
func (d *demo) apply(ctx context.Context, paths ...string) (*unstructured.Unstructured, error) {
	objects, err := examples.Read(paths...)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		if err := d.hub.Await(ctx, func(ctx context.Context) (string, error) { return "", d.hub.Put(ctx, object) }); err != nil {
			return nil, err
		}
		d.say("hub:  %s is applied", target.Describe(object))
	}
	return objects[len(objects)-1], nil
}

// showWords waits until the claim's ConfigMap on each member holds exactly its words.
func (d *demo) showWords(ctx context.Context, claim *unstructured.Unstructured) error {
	want, _, err := unstructured.NestedStringMap(claim.Object, "spec", "words")
	if err != nil {
		return err
	}
	for _, member := range []cluster{d.east, d.west} {
		var state string
		key := client.ObjectKeyFromObject(claim)
		if err := member.Await(ctx, func(ctx context.Context) (string, error) {
			var words corev1.ConfigMap
			err := member.Get(ctx, key, &words)
			state = fmt.Sprintf("%s: ConfigMap %s holds %v", member.plane.Name, key, words.Data)
			if !maps.Equal(words.Data, want) {
				return state, err
			}
			return "", err
		}); err != nil {
			return err
		}
		d.say("%s", state)
	}
	return nil
}

func (d *demo) showStatus(ctx context.Context, claim *unstructured.Unstructured, done func(v1alpha1.SyncStatus) bool) error {
	var live struct {
		Status v1alpha1.SyncStatus `json:"status"`
	}
	if err := d.hub.Await(ctx, func(ctx context.Context) (string, error) {
		if err := d.hub.Get(ctx, client.ObjectKeyFromObject(claim), claim); err != nil {
			return "", err
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(claim.Object, &live); err != nil || done(live.Status) {
			return "", err
		}
		return fmt.Sprintf("%s has the status %v", target.Describe(claim), claim.Object["status"]), nil
	}); err != nil {
		return err
	}
	d.say("hub:  %s is ready on %d of %d", target.Describe(claim), live.Status.ReadyClusters, live.Status.PlacedClusters)
	for _, member := range live.Status.Clusters {
		if member.Status != nil {
			d.say("      %s reports %s", member.Name, member.Status.Raw)
		}
		for _, resource := range member.Resources {
			d.say("      %s waits: %s", member.Name, resource.Message)
		}
	}
	return nil
}
