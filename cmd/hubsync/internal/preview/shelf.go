package preview

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/manifest"
)

// shelf holds documents, and finds them.
type shelf struct {
	all    []manifest.Document
	byID   map[manifest.ID]map[string]any
	byKind map[schema.GroupKind][]map[string]any
	// byResource holds what Crossplane has composed, under the name of its resource.
	byResource map[manifest.ID]map[string]any
	// namespaced holds the kinds that a CRD among the documents makes so.
	namespaced map[schema.GroupKind]bool
}

func newShelf(documents []manifest.Document) shelf {
	s := shelf{
		all: documents, byID: map[manifest.ID]map[string]any{}, byKind: map[schema.GroupKind][]map[string]any{},
		byResource: map[manifest.ID]map[string]any{}, namespaced: map[schema.GroupKind]bool{},
	}
	for _, d := range documents {
		ref := manifest.RefOf(d.Object)
		kind := ref.GroupKind()
		s.byID[ref.ID()], s.byKind[kind] = d.Object, append(s.byKind[kind], d.Object)
		resource, _, _ := unstructured.NestedString(d.Object, "metadata", "annotations", "crossplane.io/composition-resource-name")
		if id := (manifest.ID{GroupKind: kind, Name: resource}); s.byResource[id] == nil {
			s.byResource[id] = d.Object
		}
		if scope, _, _ := unstructured.NestedString(d.Object, "spec", "scope"); ref.GroupVersionKind == manifest.CRDKind && scope == "Namespaced" {
			s.namespaced[composite.KindOfCRD(d.Object)] = true
		}
	}
	return s
}

// find returns the last object with the identity, or else one that differs only in having no namespace, or nil.
func (s shelf) find(id manifest.ID) map[string]any {
	if object := s.byID[id]; object != nil {
		return object
	}
	id.Namespace = ""
	return s.byID[id]
}

// memo holds what is worked out once for many subjects.
type memo[K comparable, V any] map[K]V

func (m *memo[K, V]) get(key K, build func() (V, error)) (V, error) {
	if value, known := (*m)[key]; known {
		return value, nil
	}
	value, err := build()
	if err == nil {
		if *m == nil {
			*m = memo[K, V]{}
		}
		(*m)[key] = value
	}
	return value, err
}
