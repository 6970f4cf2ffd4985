package composer

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/manifest"
)

// holdsData lists the kinds that are released, not deleted, unless a composition asks for that in so many words.
var holdsData = []schema.GroupKind{
	manifest.NamespaceKind.GroupKind(), manifest.CRDKind.GroupKind(), {Kind: "PersistentVolumeClaim"}, {Kind: "PersistentVolume"},
}

// policy is what may be done to a resource's objects.
type policy struct {
	create, update, delete bool
	// stated is true if the resource has managementPolicies.
	stated  bool
	paused  bool
	adopt   bool
	protect bool
}

func policyOf(r *v1alpha1.Resource) policy {
	stated := r.ManagementPolicies != nil
	p := policy{
		create: r.Allows(v1alpha1.PolicyCreate), update: r.Allows(v1alpha1.PolicyUpdate), delete: r.Allows(v1alpha1.PolicyDelete),
		stated: stated, paused: stated && len(r.ManagementPolicies) == 0, protect: r.Protect,
	}
	// What may be updated and not created can only be someone else's.
	p.adopt = r.IfExists == v1alpha1.IfExistsAdopt || !p.create
	return p
}

// observesOthers reports whether an object that someone else made will do as it is, and is no conflict.
func (p policy) observesOthers() bool { return !p.update && !p.paused && (p.adopt || !p.delete) }

func (p policy) disposal(kind schema.GroupKind, adopted bool) v1alpha1.Disposal {
	switch {
	case !p.delete, !p.stated && (adopted || slices.Contains(holdsData, kind)):
		return v1alpha1.DisposeRelease
	case p.protect:
		return v1alpha1.DisposeProtect
	}
	return v1alpha1.DisposeDelete
}
