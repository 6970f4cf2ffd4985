package deliver

import (
	"context"
	"errors"
	"maps"
	"time"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/watch"
)

// CollectDelay lets one collection serve a burst of changes.
const CollectDelay = 2 * time.Second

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
