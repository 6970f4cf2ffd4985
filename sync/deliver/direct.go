package deliver

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
	"hubsync.dev/hubsync/sync/work"
)

// Direct is the Transport of whoever has a connection to the member: the hub in Push mode, and the agent.
type Direct struct {
	cache    *watch.Cache
	applier  apply.Applier
	listener Listener
	holds    *watch.Holds[manifest.ID]
	index    *composite.Index

	removals   Removals
	latecomers *work.Queue[manifest.ID]

	preparer, collector work.Task
	unprepared          atomic.Pointer[problem.Problem]

	// using is held shared from a bundle's first part to its composite, and alone to collect a part.
	using      sync.RWMutex
	parts      PartLocks
	partStores []*watch.Store
	contested  sync.Map // of the manifest.Ref of parts that are someone else's
	known      sync.Map // of manifest.ID to sighting
}

// sighting is the last that was seen of an owner's composite.
type sighting struct {
	uid      types.UID
	deleting bool
}

// NewDirect returns the transport to the member that cache watches.
func NewDirect(cache *watch.Cache, hub, member string, load *work.Load, listener Listener) *Direct {
	d := &Direct{
		cache: cache, listener: listener,
		applier: apply.Applier{Client: cache.Client, Hub: hub, Member: member, Role: v1alpha1.RoleSync, History: apply.NewHistory(), Load: load},
		holds:   watch.NewHolds(cache, listener.Changed, nil),
	}
	d.preparer, d.collector = work.NewTask("prepare", d.prepare), work.NewTask("collect", d.collect)
	d.removals, d.latecomers = NewRemovals(), work.NewQueue("latecomers", 1, d.removeLatecomer)
	d.index = composite.NewIndex(cache, hub, watch.Handler{Changed: d.compositeChanged, State: d.indexChanged, Drafted: d.drafted})
	return d
}

// Run implements Transport.
func (d *Direct) Run(ctx context.Context) error {
	d.preparer.Wake()
	d.index.Start()
	for _, kind := range []schema.GroupVersionKind{manifest.CRDKind, v1alpha1.CompositionRevisionKind, manifest.SecretKind} {
		store, _ := d.cache.Subscribe(composite.Managed(kind, d.applier.Hub), watch.Handler{State: d.Collect})
		d.partStores = append(d.partStores, store)
	}
	return work.RunAll(ctx, d.preparer.Run, d.collector.Run, d.latecomers.Run)
}

func (d *Direct) compositeChanged(before, after *kube.Object) {
	if before == nil || after == nil {
		d.listener.Listed()
		if owner, ok := manifest.DecodeID(watch.Latest(before, after).Owner()); ok && topLevel(watch.Latest(before, after)) {
			d.listener.Changed(owner)
			if after != nil && d.removals.Has(owner) {
				d.latecomers.Wake(owner)
			}
		}
	}
	if before != nil && (after == nil || after.Digest() != before.Digest()) {
		d.Collect()
	}
}

func (d *Direct) drafted(o *kube.Object) {
	if owner, ok := manifest.DecodeID(o.Owner()); ok {
		d.listener.Changed(owner)
	}
}

// removeLatecomer deletes a composite that has appeared after its removal.
func (d *Direct) removeLatecomer(ctx context.Context, owner manifest.ID) (time.Duration, error) {
	err := d.removals.Repeat(owner, func(b *Bundle) error {
		store := d.index.Store(b.Composite.Ref.GroupKind())
		if store == nil {
			return nil
		}
		live := store.Get("", b.Composite.Ref.Name)
		if live == nil || !d.applier.Owns(live, owner.Encode(), "") {
			return nil
		}
		_, err := d.applier.Delete(ctx, store, live)
		return err
	})
	return apply.RetryOf(err), err
}

func (d *Direct) indexChanged() {
	if meta.IsNoMatchError(d.index.Err()) {
		d.preparer.After(prepareDelay)
	}
	d.listener.Listed()
	d.Collect()
}

func topLevel(o *kube.Object) bool { return len(apply.Managers(o, v1alpha1.RoleSync)) > 0 }

// Sync implements Transport.
func (d *Direct) Sync(ctx context.Context, b *Bundle) (Answer, error) {
	d.removals.Begin(b)
	pass := d.holds.Begin(b.Owner)
	defer pass.End()
	step := d.observe
	if b.Action == v1alpha1.ActionApply {
		step = d.apply
	}
	live, err := step(ctx, pass, b)
	if live == nil {
		answer := Answer{Gone: err == nil}
		if d.removals.End(b, answer) {
			d.latecomers.Wake(b.Owner) // in case one has come since we looked
		}
		return answer, err
	}
	d.known.Store(b.Owner, sighting{uid: live.UID, deleting: live.Deleting()})
	if store := d.index.Store(live.GVK.GroupKind()); store != nil {
		live = store.WithDraft(live)
	}
	answer := Answer{Report: composite.ReportOf(live)}
	return answer, errors.Join(err, d.readDetails(pass, live, &answer))
}

func (d *Direct) apply(ctx context.Context, pass *watch.Pass[manifest.ID], b *Bundle) (*kube.Object, error) {
	d.using.RLock()
	defer d.using.RUnlock()
	for _, part := range b.Parts {
		if err := d.ensurePart(ctx, pass, part); err != nil {
			return nil, err
		}
	}
	ref := b.Composite.Ref
	store, err := d.follow(pass, ref, len(b.Parts) > 0 || ref.GroupVersionKind == v1alpha1.TemplateInstanceKind)
	if err != nil {
		return nil, err
	}
	target := apply.Fixed(b.Composite, store)
	target.UID = d.sighting(b.Owner).uid
	target.Intent = func(live *kube.Object) (*apply.Intent, error) { return composite.KeepingKinds(b.Composite, live), nil }
	result, err := d.applier.Ensure(ctx, target)
	if err != nil && result.Object != nil && strings.Contains(err.Error(), "failed to create typed live object") {
		err = d.replaceSpec(ctx, store, result.Object, composite.KeepingKinds(b.Composite, result.Object))
	}
	if result.Unsure {
		d.known.Delete(b.Owner)
	}
	if result.Foreign != nil {
		_, _ = pass.Follow(kube.Only(ref), "", ref.Name) // to hear when it goes
	}
	if result.Object == nil {
		return nil, err
	}
	live, passErr := composite.PassOn(ctx, d.applier, store, result.Object, b.Order)
	return live, errors.Join(err, passErr)
}

// replaceSpec mends a composite that was stored before a field changed its type. The API server cannot apply anything to that,
// and drops its managedFields when it is patched, so those are put back.
func (d *Direct) replaceSpec(ctx context.Context, store *watch.Store, live *kube.Object, in *apply.Intent) error {
	mended := live
	for _, operation := range []kube.Operation{
		{Op: "add", Path: "/spec", Value: in.Manifest["spec"]},
		{Op: "add", Path: "/metadata/managedFields", Value: live.ManagedFields},
	} {
		var err error
		same := kube.Operation{Op: "test", Path: "/metadata/uid", Value: live.UID}
		if mended, err = d.cache.Client.Edit(ctx, live.Ref(), kube.Patch{Manager: d.applier.Manager()}, same, operation); err != nil {
			return apply.Explain(live.Ref(), err)
		}
	}
	store.Wrote(mended)
	return apply.ErrStale
}

// observe finds the composite without writing to it, and deletes it if so told. It returns nil if it is gone.
func (d *Direct) observe(ctx context.Context, pass *watch.Pass[manifest.ID], b *Bundle) (*kube.Object, error) {
	ref := b.Composite.Ref
	gvk, served, err := d.cache.Client.Served(ctx, ref.GroupVersionKind)
	if err != nil || !served {
		return nil, apply.Explain(ref, err)
	}
	ref.GroupVersionKind = gvk
	store, err := d.follow(pass, ref, false)
	if err != nil {
		return nil, err
	}
	last := d.sighting(b.Owner)
	live := store.Get("", ref.Name)
	// The watch misses a composite that has lost its label, and lags behind one whose creation got no answer.
	if live == nil && !last.deleting {
		if live, err = d.cache.Client.Get(ctx, ref); err != nil {
			return nil, apply.Explain(ref, err)
		}
	}
	if live == nil || !d.applier.Owns(live, b.Owner.Encode(), last.uid) {
		return nil, nil
	}
	if live, err = d.applier.Remark(ctx, store, live, b.Owner.Encode()); err != nil {
		return live, err
	}
	if live, err = composite.PassOn(ctx, d.applier, store, live, b.Order); err != nil || b.Action != v1alpha1.ActionRemove {
		return live, err
	}
	return d.applier.Delete(ctx, store, live)
}

// follow watches an object. For a kind that we put on the member ourselves, not being served yet is only a matter of time.
func (d *Direct) follow(pass *watch.Pass[manifest.ID], ref manifest.Ref, ownKind bool) (*watch.Store, error) {
	store, err := pass.Follow(composite.Managed(ref.GroupVersionKind, d.applier.Hub), ref.Namespace, ref.Name)
	if ownKind && meta.IsNoMatchError(err) {
		if p := d.unprepared.Load(); p != nil {
			return nil, p
		}
		d.preparer.After(prepareDelay)
		return nil, apply.ErrStale
	}
	return store, apply.Explain(ref, err)
}

func (d *Direct) sighting(owner manifest.ID) sighting {
	stored, _ := d.known.Load(owner)
	s, _ := stored.(sighting)
	return s
}

// readDetails adds the connection details to an answer, if the composite was asked to publish any.
func (d *Direct) readDetails(pass *watch.Pass[manifest.ID], live *kube.Object, answer *Answer) error {
	ref := manifest.Ref{GroupVersionKind: manifest.SecretKind, Namespace: v1alpha1.SystemNamespace, Name: composite.ConnectionSecret(live.ID())}
	asked, err := kube.Decode[struct {
		Spec struct {
			Hubsync struct {
				Connection bool `json:"connection"`
			} `json:"hubsync"`
			Ref *v1alpha1.ObjectRef `json:"writeConnectionSecretToRef"`
		} `json:"spec"`
		Status struct {
			Hubsync struct {
				Version string `json:"connectionVersion"`
			} `json:"hubsync"`
		} `json:"status"`
	}](live)
	selection := composite.Managed(manifest.SecretKind, d.applier.Hub)
	switch {
	case err != nil:
		return err
	case asked.Spec.Ref != nil && asked.Spec.Ref.Name == ref.Name:
		selection = kube.Only(ref) // the member's own controller writes it, without our label
	case !asked.Spec.Hubsync.Connection:
		return nil
	}
	secret, err := pass.Get(selection, ref.Namespace, ref.Name)
	// The watch on composites may be ahead of that on Secrets, unless this process wrote both.
	if published := asked.Status.Hubsync.Version; err == nil && answer.Ready && published != "" && (secret == nil || secret.Version() < kube.ParseVersion(published)) {
		return problem.ErrPending
	}
	if err != nil || secret == nil {
		return err
	}
	answer.Connection = string(secret.UID) + "-" + secret.ResourceVersion
	answer.Details, err = kube.Data(secret)
	return err
}

// Forget implements Transport.
func (d *Direct) Forget(_ context.Context, owner manifest.ID) error {
	d.holds.Release(owner)
	d.known.Delete(owner)
	d.Collect()
	return nil
}

// Has implements Transport.
func (d *Direct) Has(owner, id manifest.ID) (bool, error) {
	if store := d.index.Store(id.GroupKind); store != nil {
		live := store.Get("", id.Name)
		return live != nil && d.applier.Owns(live, owner.Encode(), ""), store.Err()
	}
	return false, d.index.Err()
}

// Owners implements Transport.
func (d *Direct) Owners() (owners []manifest.ID, more int, err error) {
	all, err := d.index.All()
	for _, o := range slices.DeleteFunc(all, func(o *kube.Object) bool { return !topLevel(o) }) {
		if owner, ok := manifest.DecodeID(o.Owner()); ok {
			owners = append(owners, owner)
		}
	}
	return owners, 0, err
}
