package composer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
)

// intent returns what to apply for an item. adopted is the live object if that is, or is about to be, adopted.
func (r *round) intent(it item, adopted *kube.Object) (*apply.Intent, error) {
	m := maps.Clone(it.Manifest)
	metadata, _ := m["metadata"].(map[string]any)
	metadata = maps.Clone(metadata)
	m["metadata"] = metadata
	if metadata["namespace"] = it.ref.Namespace; it.ref.Namespace == "" {
		delete(metadata, "namespace")
	}
	// Whether the composite owns the object follows from its policies alone.
	others, _ := metadata["ownerReferences"].([]any)
	others = slices.DeleteFunc(slices.Clone(others), func(o any) bool { fields, _ := o.(map[string]any); return fields["uid"] == string(r.live.UID) })
	if metadata["ownerReferences"] = others; len(others) == 0 {
		delete(metadata, "ownerReferences")
	}
	marks := apply.Marks{Hub: r.Hub, Owner: r.live.ID()}
	switch it.policy.disposal(it.ref.GroupKind(), adopted != nil) {
	case v1alpha1.DisposeDelete:
		controlled := slices.ContainsFunc(others, func(o any) bool { fields, _ := o.(map[string]any); return fields["controller"] == true })
		metadata["ownerReferences"] = append(others, apply.OwnerReference(r.live, !controlled && !apply.ControlledByAnother(adopted, r.live.UID)))
	case v1alpha1.DisposeProtect:
		// It has no owner reference, as the garbage collector asks for no approval.
		marks.Annotations = map[string]string{v1alpha1.AnnotationDisposal: string(v1alpha1.DisposeProtect)}
	case v1alpha1.DisposeRelease:
	}
	var err error
	if r.nests(it.ref.GroupKind()) {
		m, err = r.bindNested(m)
	}
	var in *apply.Intent
	if err == nil {
		in, err = apply.NewIntent(m, marks, it.Ignore...)
	}
	if err != nil {
		return nil, fmt.Errorf("resources[%s]: %w", it.Resource.Name, renderError(err))
	}
	return in, nil
}

// applyOne brings one object in line. fresh is its intent unless it turns out to be adopted.
// It returns the live object, if the composite has or observes one.
func (r *round) applyOne(ctx context.Context, it item, fresh *apply.Intent) (live *kube.Object, wrote bool, err error) {
	known, _ := r.inventory.get(it.ref.ID())
	if live, err = r.visible(r.recipe, it); err != nil {
		return nil, false, err
	}
	// A dependency holds back creation and change, but not the repair of what was already applied.
	if dependency := r.blockedBy(it); dependency != "" && !r.onlyRepairs(it, known, live, fresh) {
		if live == nil {
			r.wantIfTaken(it)
		}
		return live, false, problem.New(v1alpha1.ReasonWaiting, "%s waits for the resource %s to be ready", it.ref, dependency)
	}
	store, err := r.enter(ctx, it)
	if err != nil {
		return nil, false, err
	}
	if it.policy.paused || (live != nil && !it.policy.update) {
		return live, false, r.leave(ctx, it, store, live, known)
	}

	applier := r.applierFor(it.ref)
	target := apply.Target{
		Ref: it.ref, Owner: r.owner, Store: store, UID: known.uid,
		Adopt: it.policy.adopt, NoCreate: !it.policy.create, NoUpdate: !it.policy.update,
		Intent: func(live *kube.Object) (*apply.Intent, error) { return r.intentFor(it, known, live, fresh) },
	}
	// What cannot be created, or was someone else's the last time, is watched by name rather than asked for again and again.
	if live == nil && (!it.policy.create || r.previous.conflicts(it.ref)) {
		if target.Live, err = r.byName(it.ref); err != nil {
			return nil, false, err
		}
	}
	result, err := applier.Ensure(ctx, target)
	r.remember(it, known, result)
	if err != nil {
		return result.Object, result.Wrote, r.recover(ctx, it, result, err)
	}
	// An apply cannot drop the marks that were patched in while the object was not to be applied.
	result.Object, err = applier.MarkDisposal(ctx, store, result.Object, r.live, it.policy.disposal(it.ref.GroupKind(), apply.Adopted(result.Object)))
	if err == nil && r.nests(it.ref.GroupKind()) {
		result.Object, err = composite.PassOn(ctx, r.own, store, result.Object, r.order)
	}
	return result.Object, result.Wrote, err
}

func (r *round) intentFor(it item, known entry, live *kube.Object, in *apply.Intent) (*apply.Intent, error) {
	if live != nil && (apply.Adopted(live) || !r.own.Owns(live, r.owner, known.uid)) {
		var err error
		if in, err = r.intent(it, live); err != nil {
			return nil, err
		}
	}
	if r.nests(it.ref.GroupKind()) {
		in = composite.KeepingKinds(in, live)
	}
	return in, nil
}

func (r *round) onlyRepairs(it item, known entry, live *kube.Object, fresh *apply.Intent) bool {
	if live == nil {
		return known.uid != "" && r.previous.Hubsync.Digest == r.live.Digest()
	}
	in, err := r.intentFor(it, known, live, fresh)
	return err == nil && (in.Digest == live.Digest() || !it.policy.update)
}

// enter returns the watch on an item's kind, once the item may be written.
func (r *round) enter(ctx context.Context, it item) (*watch.Store, error) {
	ref, err := r.locate(ctx, it.Object, nil)
	if meta.IsNoMatchError(err) {
		return nil, r.kindIsMissing(it, err)
	}
	if err != nil {
		return nil, apply.Explain(it.ref, err)
	}
	if ref != it.ref {
		return nil, apply.ErrStale // its kind has only just come to be served
	}
	may, err := r.mayEnter(r.recipe, it.Object, it.ref)
	if err == nil && !may {
		err = namespaceNotAllowed(it.ref)
	}
	if err != nil {
		return nil, err
	}
	store, err := r.watches.Store(composite.Managed(it.ref.GroupVersionKind, r.Hub))
	if meta.IsNoMatchError(err) {
		return nil, r.kindIsMissing(it, err) // the watch began before the kind was served
	}
	return store, apply.Explain(it.ref, err)
}

// kindIsMissing gives a CRD that this composite has just made a moment to be served.
func (r *round) kindIsMissing(it item, err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, crd := range r.seen {
		if crd != nil && crd.GVK == manifest.CRDKind && strings.HasSuffix(crd.Name, "."+it.ref.Group) && time.Since(crd.CreationTimestamp.Time) < crdStartup {
			return apply.ErrStale
		}
	}
	return apply.Explain(it.ref, err)
}

const crdStartup = 10 * time.Second

// leave keeps the inventory of an object that is not to be applied, and the marks that say how it is disposed of.
func (r *round) leave(ctx context.Context, it item, store *watch.Store, live *kube.Object, known entry) error {
	if live == nil {
		return problem.New(v1alpha1.ReasonWaiting, "%s has not been made, as its empty managementPolicies pause it", it.ref)
	}
	ours := r.own.Owns(live, r.owner, known.uid) && live.Owner() != ""
	if !ours && (!it.policy.delete || apply.Claimed(live)) {
		r.inventory.drop(it.ref.ID())
		return nil
	}
	r.remember(it, known, apply.Result{Object: live})
	if !ours {
		return nil
	}
	applier := r.applierFor(it.ref)
	live, err := applier.Remark(ctx, store, live, r.owner)
	if err == nil {
		_, err = applier.MarkDisposal(ctx, store, live, r.live, it.policy.disposal(it.ref.GroupKind(), false))
	}
	return err
}

// remember keeps the inventory in step with what became of an item.
func (r *round) remember(it item, known entry, result apply.Result) {
	e := entry{resource: it.Resource.Name, ref: it.ref, level: it.Level, place: it.place}
	switch {
	case result.Object != nil:
		e.unmarked = result.Object.Owner() != r.owner
		e.uid, e.disposal = result.Object.UID, it.policy.disposal(it.ref.GroupKind(), apply.Adopted(result.Object))
	case result.Unsure:
		e.uid, e.disposal = known.uid, it.policy.disposal(it.ref.GroupKind(), false)
	case result.Foreign != nil:
		r.inventory.drop(it.ref.ID())
		return
	default:
		return
	}
	r.inventory.put(e)
}

// recover does what can be done about a failed apply, and arranges to hear of what would mend it.
func (r *round) recover(ctx context.Context, it item, result apply.Result, err error) error {
	switch reason := problem.From(err, "").Reason; {
	case result.Foreign != nil:
		r.want(it.ref)
		if _, watchErr := r.byName(it.ref); it.policy.observesOthers() {
			return cmp.Or(watchErr, apply.ErrStale) // it has only just appeared, and will do
		}
		if reason == v1alpha1.ReasonImmutable && it.Resource.IfImmutable == v1alpha1.IfImmutableRecreate {
			return fmt.Errorf("%w; an object that is yet to be adopted is never made again", err)
		}
	case reason == v1alpha1.ReasonNamespaceNotFound:
		namespace := manifest.Ref{GroupVersionKind: manifest.NamespaceKind, Name: it.ref.Namespace}
		_, _ = r.watches.Get(kube.Only(namespace), "", namespace.Name)
	case result.Object != nil && reason == v1alpha1.ReasonImmutable && it.Resource.IfImmutable == v1alpha1.IfImmutableRecreate:
		e, _ := r.inventory.get(it.ref.ID())
		if e.disposal == v1alpha1.DisposeRelease {
			return fmt.Errorf("%w; it is made again only if its managementPolicies are given and allow Delete", err)
		}
		if err := r.confirm(ctx); err != nil {
			return err
		}
		gone, err := r.disposeOf(ctx, e)
		if gone {
			return apply.ErrStale
		}
		return err
	}
	return err
}
