package claims

import (
	"context"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/members"
	"hubsync.dev/hubsync/hub/placement"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
)

// finalize removes a deleted object from its members, and lets it go once they have all said that it is gone.
// It needs neither a Composition nor a valid definition.
func (p *planning) finalize(ctx context.Context) error {
	if !p.previous.deleting {
		// Deleting a CRD deletes its objects, which is no instruction to remove what they stand for.
		if vanishing, err := p.kind.guard.vanishing(ctx, p.Watches.Client, p.kind, p.Object); err != nil {
			return err
		} else if vanishing {
			return p.release(ctx)
		}
	}
	_, _ = p.references() // what it refers to must outlast it
	closed, err := p.closed(ctx)
	if err != nil {
		closed = func(*members.Member) bool { return false } // the namespace is going too
	}
	recorded := p.withoutClean(closed)
	shown, _ := p.shown()
	stay, action := p.deletionWaits(), v1alpha1.ActionRemove
	if stay != nil {
		action, p.next.fault, p.again = v1alpha1.ActionObserve, stay, 4*recheck
	}
	done := stay == nil
	// A member that was found to hold the composite is kept in mind, as it is not recorded.
	for _, member := range slices.Concat(recorded.Chosen(), slices.Collect(maps.Keys(recorded.Leaving)), shown, slices.Collect(maps.Keys(p.previous.targets))) {
		if placement.Forgotten(p.fleet, recorded, p.abandoned(), member) {
			continue
		}
		p.next.targets[member] = p.named(&target{stay: stay}, action)
		was := p.previous.targets[member]
		done = done && was != nil && was.bundle.Action == v1alpha1.ActionRemove && p.answers[member].Gone
	}
	if !done {
		return nil
	}
	if p.secrets.Err() != nil {
		return errRefreshing
	}
	for _, secret := range p.secrets.Marked(p.ID().Encode()) {
		if secret.Ref() == p.generatedSecret() || isConnection(secret, p.ID(), p.composite.ID(), p.spec.WriteConnectionSecretToRef) {
			if _, err := p.applier.Delete(ctx, p.secrets, secret); err != nil {
				return err
			}
		}
	}
	return p.release(ctx)
}

// release takes off the finalizer. The watch then has the plan dropped.
func (p *planning) release(ctx context.Context) error {
	if err := p.applier.RemoveFinalizer(ctx, p.kind.store, p.Object, v1alpha1.FinalizerSync); err != nil {
		return err
	}
	return problem.ErrPending
}

// deletionWaits says why nothing may be removed yet.
func (p *planning) deletionWaits() *problem.Problem {
	for _, t := range p.previous.targets {
		if p.previous.deleting && t.bundle.Action == v1alpha1.ActionRemove && !p.order.Paused {
			return nil // it has begun
		}
	}
	foreign := subtract(p.Finalizers, []string{v1alpha1.FinalizerSync, metav1.FinalizerDeleteDependents, metav1.FinalizerOrphanDependents})
	if len(foreign) > 0 {
		return problem.New(v1alpha1.ReasonDeleting, "nothing is removed while other finalizers guard this: %s", problem.List(foreign))
	}
	if p.order.Paused {
		return problem.New(v1alpha1.ReasonPaused, "nothing is removed while the annotation %s is there", v1alpha1.AnnotationPaused)
	}
	if users := p.referrersOn(""); len(users) > 0 {
		return problem.New(v1alpha1.ReasonInUse, "nothing is removed while other claims refer to this one: %s", problem.List(users))
	}
	return nil
}

// crdGuard tells whether objects are deleted for their own sake or with their CRD. The watch on CRDs
// may lag behind the one on claims, so it asks; one answer serves every deletion that was seen before the question.
type crdGuard struct {
	mu       sync.Mutex
	upTo     uint64
	deleting bool
}

func (g *crdGuard) vanishing(ctx context.Context, client *kube.Client, k *kind, o *kube.Object) (bool, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if o.Version() > g.upTo || g.deleting {
		upTo := max(k.store.Version(), o.Version())
		crd, err := client.GetMetadata(ctx, manifest.Ref{GroupVersionKind: manifest.CRDKind, Name: k.crd})
		if err != nil {
			return false, err
		}
		g.upTo, g.deleting = upTo, crd.Deleting()
	}
	return g.deleting, nil
}
