package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/watch"
)

type action func(context.Context, *claim) error

// byHand does on each of a claim's members what the floor has no controller for.
func (w *world) byHand(c *claim, do func(*cluster) error) error {
	var group errgroup.Group
	for _, m := range c.members {
		if w.system == floor {
			group.Go(func() error { return do(w.fleet[m]) })
		}
	}
	return group.Wait()
}

func merge(ctx context.Context, c *cluster, ref manifest.Ref, subresource string, patch object) (*kube.Object, error) {
	return c.client.Send(ctx, ref, kube.Patch{Type: types.MergePatchType, Manager: "editor", Subresource: subresource}, patch)
}

func (w *world) create(ctx context.Context, c *claim) error {
	err := errors.Join(w.hub.apply(ctx, c.manifest()), w.byHand(c, func(m *cluster) error { return m.apply(ctx, w.objects(c.name, c.param)...) }))
	if w.system == floor && err == nil {
		_, err = merge(ctx, w.hub, c.ref(claimKind), "status", object{"status": object{"conditions": []object{{"type": "Ready", "status": "True"}}}})
	}
	return err
}

func (w *world) change(ctx context.Context, c *claim) error {
	c.param = fmt.Sprint(time.Now().UnixNano())
	_, err := merge(ctx, w.hub, c.ref(claimKind), "", object{"spec": object{"param": c.param}})
	return errors.Join(err, w.byHand(c, func(m *cluster) error { return m.apply(ctx, w.objects(c.name, c.param)[0]) }))
}

// changeUntilShown waits for the hub's watch too, which falls behind while the API server is short of processor time.
func (w *world) changeUntilShown(ctx context.Context, c *claim) error {
	generation := func() int64 { return w.hub.get(c.ref(claimKind)).Generation }
	before := generation()
	if err := w.change(ctx, c); err != nil {
		return err
	}
	return w.await(ctx, func() bool { return generation() > before })
}

func (w *world) disturb(ctx context.Context, c *claim) error {
	member := w.fleet[c.members[0]]
	drifted, err := merge(ctx, member, c.refs[0], "", object{"data": object{"param": "drifted"}})
	if err != nil {
		return err
	}
	member.stores[manifest.ConfigMapKind].Wrote(drifted) // so that the version before does not pass for the repair
	if w.system == floor {
		return member.apply(ctx, w.objects(c.name, c.param)[0])
	}
	return nil
}

func (w *world) delete(ctx context.Context, c *claim) error {
	remove := func(on *cluster, refs ...manifest.Ref) (err error) {
		for _, ref := range refs {
			if o := on.get(ref); o != nil && err == nil {
				_, err = on.client.Delete(ctx, ref, o.UID)
			}
		}
		return err
	}
	return errors.Join(remove(w.hub, c.ref(claimKind)), w.byHand(c, func(m *cluster) error { return remove(m, c.refs...) }))
}

// anyObject reports whether one of a claim's objects, which is nil if it is absent, passes a test.
func (w *world) anyObject(c *claim, test func(*kube.Object) bool) bool {
	return slices.ContainsFunc(c.members, func(m int) bool {
		return slices.ContainsFunc(c.refs, func(ref manifest.Ref) bool { return test(w.fleet[m].get(ref)) })
	})
}

func (w *world) delivered(c *claim) bool {
	return !w.anyObject(c, func(o *kube.Object) bool {
		if o == nil || o.Ref() != c.refs[0] {
			return o == nil
		}
		data, _ := kube.Data(o)
		return string(data["param"]) != c.param+w.suffix
	})
}

func (w *world) ready(c *claim) bool {
	return isReady(w.hub.get(c.ref(claimKind))) && w.delivered(c) && !w.anyObject(c, isNewDeployment)
}

func statusOf(o *kube.Object) v1alpha1.SyncStatus {
	doc, _ := kube.Decode[struct {
		Status v1alpha1.SyncStatus `json:"status"`
	}](o)
	return doc.Status
}

func isReady(o *kube.Object) bool {
	return o != nil && meta.IsStatusConditionTrue(statusOf(o).Conditions, v1alpha1.ConditionReady)
}

func (w *world) gone(c *claim) bool {
	return w.hub.get(c.ref(claimKind)) == nil && !w.anyObject(c, func(o *kube.Object) bool { return o != nil })
}

func isNewDeployment(o *kube.Object) bool {
	return o.GVK == deploymentKind && statusOf(o).ObservedGeneration == 0
}

// statusInterval is the time between two status writes that say nothing new, on each member.
const statusInterval = 40 * time.Millisecond

// runDeployments stands in for the controller of Deployments: it makes each available, and then keeps their status busy.
func (w *world) runDeployments(ctx context.Context, c *cluster) {
	report := func(o *kube.Object) {
		_, _ = merge(ctx, c, o.Ref(), "status", object{"status": object{ // it may have been deleted
			"observedGeneration": o.Generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
			"conditions": []object{
				{"type": "Available", "status": "True", "message": time.Now().String()},
				{"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
			},
		}})
	}
	store, _ := c.watches.Subscribe(kube.Selection{GVK: deploymentKind, Namespace: namespace}, watch.Handler{Changed: func(before, after *kube.Object) {
		if before == nil {
			go report(after)
		}
	}})
	for tick := time.Tick(statusInterval); ctx.Err() == nil; <-tick {
		if all := store.List(); len(all) > 0 && !w.settling.Load() {
			report(all[0])
		}
	}
}
