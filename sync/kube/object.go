// Package kube talks to an API server about objects of any kind. It parses their metadata and keeps
// the rest as JSON, which is several times smaller and cheaper than unstructured maps.
package kube

import (
	"bytes"
	stdjson "encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"

	"encoding/json/jsontext"
	"encoding/json/v2"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/manifest"
)

// Object is one version of a live object. It is shared, and never changed.
type Object struct {
	metav1.ObjectMeta
	GVK schema.GroupVersionKind

	body     jsontext.Value // every top-level field but apiVersion, kind and metadata
	verified atomic.Pointer[string]
}

type wireObject struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Metadata   metav1.ObjectMeta `json:"metadata"`
	Body       jsontext.Value    `json:",embed"`
}

var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

func (w *wireObject) object(gvk schema.GroupVersionKind) *Object {
	if len(w.Body) == 0 {
		w.Body = jsontext.Value("{}")
	}
	w.Metadata.SelfLink = "" //nolint:staticcheck // no server sets it any more, and Size does not count it
	return &Object{ObjectMeta: w.Metadata, GVK: gvk, body: w.Body}
}

// Parse reads an object from JSON.
func Parse(data []byte) (*Object, error) {
	var w wireObject
	if err := json.Unmarshal(data, &w, lenient); err != nil {
		return nil, fmt.Errorf("the reply is not an object: %w", withoutValue(err))
	}
	return w.object(schema.FromAPIVersionAndKind(w.APIVersion, w.Kind)), nil
}

// Size is about how many bytes the object keeps in memory.
func (o *Object) Size() int64 {
	const perObject, perEntry = 400, 100
	size := perObject + len(o.body) + len(o.Name) + len(o.GenerateName) + len(o.Namespace) + len(o.UID) + len(o.ResourceVersion)
	for _, entries := range []map[string]string{o.Labels, o.Annotations} {
		for key, value := range entries {
			size += perEntry + len(key) + len(value)
		}
	}
	for _, finalizer := range o.Finalizers {
		size += perEntry + len(finalizer)
	}
	for _, owner := range o.OwnerReferences {
		size += perEntry + owner.Size()
	}
	for _, entry := range o.ManagedFields {
		size += perEntry + entry.Size()
	}
	return int64(size)
}

// SameBody reports whether two objects agree in all but their metadata.
func (o *Object) SameBody(other *Object) bool { return bytes.Equal(o.body, other.body) }

// SameIntent reports whether two versions of a custom resource differ at most in their status.
func (o *Object) SameIntent(other *Object) bool {
	return o.UID == other.UID && o.Generation == other.Generation && slices.Equal(o.Finalizers, other.Finalizers) &&
		maps.Equal(o.Labels, other.Labels) && maps.Equal(o.Annotations, other.Annotations)
}

// WithStatus returns a copy that has another status, given as valid JSON.
func (o *Object) WithStatus(status []byte) *Object {
	fields := map[string]jsontext.Value{}
	_ = json.Unmarshal(o.body, &fields, lenient) // it was checked when it was parsed
	fields["status"] = status
	body, _ := json.Marshal(fields, lenient, jsontext.PreserveRawStrings(true))
	return &Object{ObjectMeta: o.ObjectMeta, GVK: o.GVK, body: body}
}

// Ref locates the object.
func (o *Object) Ref() manifest.Ref {
	return manifest.Ref{GroupVersionKind: o.GVK, Namespace: o.Namespace, Name: o.Name}
}

// ID is the object's identity.
func (o *Object) ID() manifest.ID { return o.Ref().ID() }

// Owner is the encoded identity of what the object is marked as belonging to.
func (o *Object) Owner() string { return o.Annotations[v1alpha1.AnnotationOwner] }

// Digest is the digest of the intent that was last applied.
func (o *Object) Digest() string { return o.Annotations[v1alpha1.AnnotationDigest] }

// Deleting reports whether the object is on its way out.
func (o *Object) Deleting() bool { return o.DeletionTimestamp != nil }

// Version is the resourceVersion as a number, or zero if the server's are not numbers.
func (o *Object) Version() uint64 { return ParseVersion(o.ResourceVersion) }

// ParseVersion returns a resourceVersion as a number, or zero if it is none.
func ParseVersion(resourceVersion string) uint64 {
	n, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return n
}

// Verified reports whether this version has been found to match the intent with that digest.
func (o *Object) Verified(digest string) bool {
	v := o.verified.Load()
	return v != nil && *v == digest
}

// MarkVerified saves the next caller from comparing this version with the same intent again.
func (o *Object) MarkVerified(digest string) { o.verified.Store(&digest) }

// Decode fills a struct from the fields beside apiVersion, kind and metadata.
func Decode[T any](o *Object) (T, error) {
	var into T
	if err := json.Unmarshal(o.body, &into, lenient); err != nil {
		return into, fmt.Errorf("read %s: %w", o.Ref(), withoutValue(err))
	}
	return into, nil
}

// Spec decodes an object's spec.
func Spec[T any](o *Object) (T, error) {
	doc, err := Decode[struct {
		Spec T `json:"spec"`
	}](o)
	return doc.Spec, err
}

// Status decodes an object's status.
func Status[T any](o *Object) (T, error) {
	doc, err := Decode[struct {
		Status T `json:"status"`
	}](o)
	return doc.Status, err
}

// Data returns the keys of a Secret or a ConfigMap.
func Data(o *Object) (map[string][]byte, error) {
	if o.GVK.Kind == manifest.SecretKind.Kind {
		secret, err := Decode[struct {
			Data map[string][]byte `json:"data"`
		}](o)
		return secret.Data, err
	}
	configMap, err := Decode[struct {
		Text   map[string]string `json:"data"`
		Binary map[string][]byte `json:"binaryData"`
	}](o)
	data := make(map[string][]byte, len(configMap.Text)+len(configMap.Binary))
	maps.Copy(data, configMap.Binary)
	for key, text := range configMap.Text {
		data[key] = []byte(text)
	}
	return data, err
}

// Content returns the object as a new manifest, without managedFields.
func (o *Object) Content() map[string]any {
	content := map[string]any{}
	_ = utiljson.Unmarshal(o.body, &content) // it was checked when it was parsed
	content["apiVersion"], content["kind"] = o.GVK.ToAPIVersionAndKind()
	content["metadata"] = o.Metadata()
	return content
}

// Metadata returns the metadata as a part of a new manifest, without managedFields.
func (o *Object) Metadata() map[string]any {
	meta := o.ObjectMeta
	meta.ManagedFields = nil
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&meta) // typed metadata always converts
	return fields
}

// Encode gives the JSON of a manifest, with its keys in order.
func Encode(m map[string]any) ([]byte, error) {
	return json.Marshal(m, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

// ToManifest turns a typed value into a manifest, or a part of one.
func ToManifest[T any](value *T) (map[string]any, error) {
	data, err := stdjson.Marshal(value)
	if err != nil {
		return nil, err
	}
	var m map[string]any
	return m, utiljson.Unmarshal(data, &m)
}

// withoutValue drops the text that a decoding error quotes, which may be a Secret's.
func withoutValue(err error) error {
	if semantic, ok := err.(*json.SemanticError); ok { //nolint:errorlint // the decoder returns it bare
		return fmt.Errorf("field %q has the wrong form", semantic.JSONPointer)
	}
	return err
}
