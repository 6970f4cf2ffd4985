package deliver

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"sync"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/fieldpath"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
)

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
