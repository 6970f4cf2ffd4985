// Package manifest reads, names and tidies Kubernetes manifests held as plain maps.
package manifest

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Ref locates an object, at the version in which it is read and written.
type Ref struct {
	schema.GroupVersionKind
	Namespace, Name string
}

// ID is an object's identity, which no API version is part of.
type ID struct {
	schema.GroupKind
	Namespace, Name string
}

// RefOf returns the reference in a manifest. What the manifest lacks is empty.
func RefOf(m map[string]any) Ref {
	text := func(m map[string]any, key string) string {
		s, _ := m[key].(string)
		return s
	}
	metadata, _ := m["metadata"].(map[string]any)
	return Ref{
		GroupVersionKind: schema.FromAPIVersionAndKind(text(m, "apiVersion"), text(m, "kind")),
		Namespace:        text(metadata, "namespace"),
		Name:             text(metadata, "name"),
	}
}

// ID returns the identity of the object.
func (r Ref) ID() ID { return ID{GroupKind: r.GroupKind(), Namespace: r.Namespace, Name: r.Name} }

// String names the object for people: "ConfigMap team-a/settings".
func (r Ref) String() string { return r.ID().String() }

// String names the object for people: "ConfigMap team-a/settings".
func (id ID) String() string {
	if id.Namespace == "" {
		return id.Kind + " " + id.Name
	}
	return id.Kind + " " + id.Namespace + "/" + id.Name
}

// Encode gives the stored form of an identity: "Kind.group/namespace/name", with no namespace for a cluster-scoped object.
func (id ID) Encode() string {
	if id.Namespace == "" {
		return id.GroupKind.String() + "/" + id.Name
	}
	return id.GroupKind.String() + "/" + id.Namespace + "/" + id.Name
}

// DecodeID reverses ID.Encode.
func DecodeID(s string) (ID, bool) {
	switch parts := strings.Split(s, "/"); len(parts) {
	case 2:
		return ID{GroupKind: schema.ParseGroupKind(parts[0]), Name: parts[1]}, true
	case 3:
		return ID{GroupKind: schema.ParseGroupKind(parts[0]), Namespace: parts[1], Name: parts[2]}, true
	}
	return ID{}, false
}

// Encode gives the stored form of a reference: "apiVersion/Kind/namespace/name".
func (r Ref) Encode() string {
	return EncodeKind(r.GroupVersionKind) + "/" + r.Namespace + "/" + r.Name
}

// DecodeRef reverses Ref.Encode.
func DecodeRef(s string) (Ref, error) {
	rest, name := cutLast(s)
	kind, namespace := cutLast(rest)
	gvk, err := DecodeKind(kind)
	if err != nil || name == "" {
		return Ref{}, fmt.Errorf("%q is not apiVersion/Kind/namespace/name", s)
	}
	return Ref{GroupVersionKind: gvk, Namespace: namespace, Name: name}, nil
}

// EncodeKind gives the stored form of a kind: "apps/v1/Deployment".
func EncodeKind(gvk schema.GroupVersionKind) string {
	return gvk.GroupVersion().String() + "/" + gvk.Kind
}

// DecodeKind reverses EncodeKind.
func DecodeKind(s string) (schema.GroupVersionKind, error) {
	apiVersion, kind := cutLast(s)
	gv, err := schema.ParseGroupVersion(apiVersion)
	if err != nil || gv.Version == "" || kind == "" {
		return schema.GroupVersionKind{}, fmt.Errorf("%q is not apiVersion/Kind", s)
	}
	return gv.WithKind(kind), nil
}

func cutLast(s string) (before, after string) {
	i := strings.LastIndexByte(s, '/')
	if i < 0 {
		return "", s
	}
	return s[:i], s[i+1:]
}
