package composite

import (
	"slices"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
)

// Serving is what a live CRD says of its kind.
type Serving struct {
	Spec struct {
		Group    string                              `json:"group"`
		Names    extv1.CustomResourceDefinitionNames `json:"names"`
		Scope    extv1.ResourceScope                 `json:"scope"`
		Versions []struct {
			Name    string `json:"name"`
			Storage bool   `json:"storage"`
		} `json:"versions"`
	} `json:"spec"`
	Status extv1.CustomResourceDefinitionStatus `json:"status"`
}

// ReadCRD reads a live CRD. The error says why it does not serve its kind yet.
func ReadCRD(crd *kube.Object) (Serving, error) {
	serving, err := kube.Decode[Serving](crd)
	if err != nil {
		return serving, err
	}
	for _, c := range serving.Status.Conditions {
		if c.Type == extv1.NamesAccepted && c.Status == extv1.ConditionFalse {
			return serving, problem.New(v1alpha1.ReasonConflict, "the CRD %s is not served: %s; choose other names", crd.Name, c.Message)
		}
	}
	if !serving.Established() {
		return serving, problem.ErrPending
	}
	return serving, nil
}

// Established is true also of a CRD whose new short name is taken: it goes on under its former names.
func (s Serving) Established() bool {
	return slices.ContainsFunc(s.Status.Conditions, func(c extv1.CustomResourceDefinitionCondition) bool {
		return c.Type == extv1.Established && c.Status == extv1.ConditionTrue
	})
}

// Kind is the served kind, at its storage version.
func (s Serving) Kind() schema.GroupVersionKind {
	gvk := schema.GroupVersionKind{Group: s.Spec.Group, Kind: s.Spec.Names.Kind}
	for _, version := range s.Spec.Versions {
		if version.Storage {
			gvk.Version = version.Name
		}
	}
	return gvk
}

// KindOfCRD returns the kind that the manifest of a CRD defines.
func KindOfCRD(crd map[string]any) schema.GroupKind {
	group, _, _ := unstructured.NestedString(crd, "spec", "group")
	kind, _, _ := unstructured.NestedString(crd, "spec", "names", "kind")
	return schema.GroupKind{Group: group, Kind: kind}
}

// Redefine tells the watches of a change in a store, if that is a change of how a CRD's kind reads.
func Redefine(cache *watch.Cache, before, after *kube.Object) {
	if before == nil || before.GVK != manifest.CRDKind || (after != nil && after.UID == before.UID && after.Generation == before.Generation) {
		return
	}
	serving, _ := ReadCRD(before) // its kind is known whether or not it was served
	cache.Redefined(serving.Kind().GroupKind())
}
