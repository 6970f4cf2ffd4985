package deliver

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"time"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/fieldpath"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
)

// CollectDelay lets one collection serve a burst of changes.
const CollectDelay = 2 * time.Second

// NewPart returns the intent of a part.
func NewPart(m map[string]any, hub string, owner manifest.ID) (*apply.Intent, error) {
	return apply.NewIntent(m, apply.Marks{Hub: hub, Owner: owner, Labels: map[string]string{v1alpha1.LabelPart: "true"}})
}

// NewSecretPart returns the intent of a part that is a Secret.
func NewSecretPart(secret v1alpha1.SecretVersion, data map[string][]byte, hub string, owner manifest.ID) (*apply.Intent, error) {
	m := apply.Secret(v1alpha1.SystemNamespace, secret.Name, data)
	return NewPart(apply.Set(m, secret.Version, "metadata", "annotations", v1alpha1.AnnotationSecretVersion), hub, owner)
}

// PartLocks keeps the bundles that share a part from writing it at the same time.
type PartLocks struct{ locks [32]sync.Mutex }

var lockSeed = maphash.MakeSeed()

// Lock returns a part's current intent, and the function that lets the next bundle have its turn.
func (l *PartLocks) Lock(part Part) (*apply.Intent, func()) {
	lock := &l.locks[maphash.String(lockSeed, part().Ref.Name)%uint64(len(l.locks))]
	lock.Lock()
	return part(), lock.Unlock
}

func (d *Direct) ensurePart(ctx context.Context, pass *watch.Pass[manifest.ID], part Part) error {
	in, unlock := d.parts.Lock(part)
	defer unlock()
	store, err := d.follow(pass, in.Ref, true)
	if err != nil {
		return err
	}
	target := apply.Fixed(in, store)
	isCRD := in.Ref.GroupVersionKind == manifest.CRDKind
	if isCRD {
		target.Intent = func(live *kube.Object) (*apply.Intent, error) { return keepingVersions(in, live), nil }
	}
	// Many bundles can wait for one part that is someone else's. A watch spares each of them two requests.
	if store.Get(in.Ref.Namespace, in.Ref.Name) == nil && d.isContested(in.Ref) {
		if target.Live, err = pass.Get(kube.Only(in.Ref), in.Ref.Namespace, in.Ref.Name); err != nil {
			return err
		}
	}
	result, err := d.applier.Ensure(ctx, target)
	switch p := problem.From(err, ""); {
	case result.Foreign != nil:
		d.contested.Store(in.Ref, true)
		_, _ = pass.Follow(kube.Only(in.Ref), in.Ref.Namespace, in.Ref.Name)
		if isCRD {
			return fmt.Errorf("%w; if the member composes this kind by itself, set composedBy: Member", err)
		}
	case p != nil && p.Reason == v1alpha1.ReasonNamespaceNotFound:
		d.preparer.Wake()
		return apply.ErrStale
	case err == nil && isCRD && (result.Wrote || d.index.Store(composite.KindOfCRD(in.Manifest)) == nil):
		_, err = composite.ReadCRD(result.Object)
	}
	if result.Wrote {
		d.contested.Delete(in.Ref)
		d.Collect() // in case its composite never follows
	}
	return err
}

func (d *Direct) isContested(ref manifest.Ref) bool {
	_, ok := d.contested.Load(ref)
	return ok
}

// keepingVersions adds to a CRD, unserved, the versions that composites may still be stored in.
func keepingVersions(in *apply.Intent, live *kube.Object) *apply.Intent {
	if live == nil || live.Verified(in.Digest) {
		return in
	}
	serving, _ := composite.ReadCRD(live)
	found, _ := fieldpath.Fields("spec", "versions").Get(in.Manifest)
	versions, _ := found.([]any)
	for _, stored := range serving.Status.StoredVersions {
		if !slices.ContainsFunc(versions, func(v any) bool { fields, _ := v.(map[string]any); return fields["name"] == stored }) {
			versions = append(slices.Clip(versions), map[string]any{"name": stored, "served": false, "storage": false, "schema": map[string]any{
				"openAPIV3Schema": map[string]any{"type": "object", "x-kubernetes-preserve-unknown-fields": true},
			}})
		}
	}
	return in.With(versions, "spec", "versions")
}

// Collect implements Transport.
func (d *Direct) Collect() { d.collector.After(CollectDelay) }

// collect deletes the parts that no composite on the member refers to.
func (d *Direct) collect(ctx context.Context) (time.Duration, error) {
	if unused, err := d.unusedParts(); err != nil || len(unused) == 0 {
		return 0, ignoreUnknown(err)
	}
	d.using.Lock()
	defer d.using.Unlock()
	unused, err := d.unusedParts()
	errs := []error{ignoreUnknown(err)}
	for part, store := range unused {
		if part.GVK == manifest.CRDKind {
			// Deleting a CRD deletes its objects, and the watch shows only ours.
			serving, _ := composite.ReadCRD(part)
			if others, _, err := d.cache.Client.List(ctx, kube.Selection{GVK: serving.Kind()}); err != nil || len(others) > 0 {
				errs = append(errs, err)
				continue
			}
		}
		_, err := d.applier.Delete(ctx, store, part)
		errs = append(errs, err)
	}
	err = errors.Join(errs...)
	return apply.RetryOf(err), err
}

// ignoreUnknown drops the error of a watch, which has the collector woken when it recovers.
func ignoreUnknown(err error) error {
	if errors.Is(err, errIncomplete) {
		return nil
	}
	return err
}

var errIncomplete = errors.New("a watch is not complete")

func (d *Direct) unusedParts() (map[*kube.Object]*watch.Store, error) {
	unused := map[*kube.Object]*watch.Store{}
	for _, store := range d.partStores {
		for _, part := range store.List() {
			if composite.IsPart(part) && !part.Deleting() && !d.holds.Followed(composite.Managed(part.GVK, d.applier.Hub), part.Namespace, part.Name) {
				unused[part] = store
			}
		}
	}
	if len(unused) == 0 {
		return nil, nil
	}
	composites, err := d.index.All()
	if err != nil {
		return nil, errIncomplete
	}
	used, kinds := map[string]bool{}, map[string]bool{}
	for _, o := range composites {
		spec, err := kube.Spec[struct {
			Hubsync struct {
				v1alpha1.Recipe
				Generated *v1alpha1.SecretVersion      `json:"generated"`
				Nested    []v1alpha1.NestedComposition `json:"nested"`
			} `json:"hubsync"`
		}](o)
		if err != nil {
			return nil, err
		}
		binding := spec.Hubsync
		kinds[o.GVK.GroupKind().String()] = true
		if binding.Generated != nil {
			used[binding.Generated.Name] = true
		}
		for _, nested := range append(binding.Nested, v1alpha1.NestedComposition{Recipe: binding.Recipe}) {
			used[composite.RevisionCopy(d.applier.Hub, nested.Revision)], kinds[nested.Composite] = true, true
			if nested.Inputs != nil {
				used[nested.Inputs.Name] = true
			}
		}
	}
	maps.DeleteFunc(unused, func(part *kube.Object, _ *watch.Store) bool {
		if part.GVK != manifest.CRDKind {
			return used[part.Name]
		}
		serving, _ := composite.ReadCRD(part)
		return kinds[serving.Kind().GroupKind().String()] || d.listener.Defined(part.Name)
	})
	return unused, nil
}
