package composer

import (
	"context"
	"slices"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
)

// tearDown disposes of all that the composite has, and then lets it go. It renders nothing.
func (p *pass) tearDown(ctx context.Context) error {
	if slices.Contains(p.live.Finalizers, metav1.FinalizerOrphanDependents) {
		return problem.New(v1alpha1.ReasonDeleting, "waits for the garbage collector to orphan the resources")
	}
	if err := p.sweep(ctx, nil); err != nil {
		return err
	}
	if err := p.dispose(ctx, p.inventory.sorted()); err != nil || len(p.inventory.sorted()) > 0 {
		return err
	}
	if err := p.own.RemoveFinalizer(ctx, p.store, p.live, v1alpha1.FinalizerCompose); err != nil {
		return err
	}
	if p.released = !slices.ContainsFunc(p.live.Finalizers, func(f string) bool { return f != v1alpha1.FinalizerCompose }); p.released {
		return nil
	}
	return problem.New(v1alpha1.ReasonDeleting, "%s has no resources left%s", p.live.Ref(), apply.Finalizers(p.live))
}

// dispose removes entries in the reverse of their order. A level waits until the one above it is gone.
func (p *pass) dispose(ctx context.Context, entries []entry) error {
	if done, err := p.handOver(ctx, entries); !done {
		return err
	}
	slices.Reverse(entries)
	for _, level := range levels(entries, func(e entry) int32 { return e.level }) {
		var remaining atomic.Bool
		err := each(level, func(e entry) error {
			gone, err := p.disposeOf(ctx, e)
			if !gone {
				remaining.Store(true)
			}
			return p.settle(e.resource, e.ref, err)
		})
		if remaining.Load() {
			return err
		}
	}
	return nil
}

// disposeOf deletes or releases one object, and drops its entry once that is done.
// If it is not gone, the error says why.
func (p *pass) disposeOf(ctx context.Context, e entry) (gone bool, err error) {
	store, live, err := p.find(ctx, e)
	if live != nil && p.own.Owns(live, p.owner, e.uid) {
		applier := p.applierFor(e.ref)
		switch disposal := p.disposalOf(e, live); {
		case disposal == v1alpha1.DisposeRelease:
			err = applier.Release(ctx, store, live, p.live.UID)
		case disposal == v1alpha1.DisposeProtect && !live.Deleting() && !composite.Approves(p.order, removalID(live)):
			p.hold(v1alpha1.HeldRemoval{ID: removalID(live), Object: e.ref.String()})
			err = problem.New(v1alpha1.ReasonRemovalHeld, "%s is protected; to delete it, run \"hubsync approve\" on the claim or template", e.ref)
		default:
			err = p.delete(ctx, applier, store, live)
		}
	}
	if err == nil {
		p.inventory.drop(e.ref.ID())
	}
	return err == nil, err
}

// removalID names the deletion of this very object: a successor with its name needs an approval of its own.
func removalID(live *kube.Object) string { return manifest.Hash(string(live.UID))[:10] }

// find returns the live object of an entry, whoever has it now, or nil if it is gone.
func (p *pass) find(ctx context.Context, e entry) (*watch.Store, *kube.Object, error) {
	ref := e.ref
	gvk, served, err := p.cache.Client.Served(ctx, ref.GroupVersionKind)
	if err != nil || !served {
		return nil, nil, apply.Explain(ref, err)
	}
	ref.GroupVersionKind = gvk
	store, err := p.watches.Store(composite.Managed(gvk, p.Hub))
	if err != nil {
		return nil, nil, apply.Explain(ref, err)
	}
	live := store.Get(ref.Namespace, ref.Name)
	if live == nil || (e.uid != "" && live.UID != e.uid) {
		// Absence from the watch proves nothing: the object may only have lost its label.
		if live, err = p.applierFor(ref).Client.Get(ctx, ref); err != nil {
			return nil, nil, apply.Explain(ref, err)
		}
	}
	return store, live, nil
}

// disposalOf is the more careful of what the inventory and the object say, as either may be the newer.
func (p *pass) disposalOf(e entry, live *kube.Object) v1alpha1.Disposal {
	marked := live.Annotations[v1alpha1.AnnotationDisposal] == string(v1alpha1.DisposeProtect)
	switch {
	case e.disposal == v1alpha1.DisposeRelease:
		return e.disposal
	case marked || e.disposal == v1alpha1.DisposeProtect:
		return v1alpha1.DisposeProtect
	case live.Owner() == "" && e.resource != "", apply.OwnedBy(live, p.live.UID):
		return v1alpha1.DisposeDelete
	}
	return v1alpha1.DisposeRelease
}

func (p *pass) delete(ctx context.Context, applier apply.Applier, store *watch.Store, live *kube.Object) error {
	nested := p.index.Store(live.GVK.GroupKind()) != nil
	var err error
	if nested {
		if live, err = composite.PassOn(ctx, p.own, store, live, p.order); err != nil {
			return err
		}
	}
	terminating, err := applier.Delete(ctx, store, live)
	if err != nil || terminating == nil {
		return err
	}
	if store.Get(live.Namespace, live.Name) == nil {
		if current, err := p.byName(live.Ref()); err != nil || current == nil {
			return err
		}
	}
	if nested {
		// Its own finalizer says nothing of what holds it up.
		if report := composite.ReportOf(terminating); report.Reason == v1alpha1.ReasonDeleting || (report.Reason != "" && !report.Synced) {
			p.hold(report.Held...)
			return problem.New(report.Reason, "%s: %s", live.Ref(), report.Message)
		}
	}
	return problem.New(v1alpha1.ReasonDeleting, "%s is being deleted%s", live.Ref(), apply.Finalizers(terminating))
}
