package importer

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	kjson "sigs.k8s.io/json"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/fieldpath"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
)

// decode reads the value at s into a typed one, and says whether it could. A misplaced field, which
// Crossplane drops too, is only noted. Any other unknown field may be a typo or a newer feature, and is a loss.
func (s site) decode(value, into any) bool {
	data, err := json.Marshal(value)
	var unknown []error
	if err == nil {
		unknown, err = kjson.UnmarshalStrict(data, into, kjson.DisallowUnknownFields)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		path, _ := pathAt(json.NewDecoder(bytes.NewReader(data)), mismatch.Offset)
		s.at("%s", path).fail("expected %s, found %s", typeName(mismatch.Type), mismatch.Value)
		return false
	}
	if err != nil {
		s.fail("%v", err)
		return false
	}
	for _, err := range unknown {
		if field, ok := errors.AsType[kjson.FieldError](err); ok {
			at := s.at("%s", field.FieldPath())
			if hasField(reflect.TypeOf(into), at.path[strings.LastIndex(at.path, ".")+1:]) {
				at.note("left out, as the field has no meaning in this place")
			} else {
				at.lose(LossFields, "unknown field")
			}
		}
	}
	return true
}

// hasField says whether a type, which must not be recursive, has a field with this JSON name at any depth.
func hasField(t reflect.Type, name string) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		return hasField(t.Elem(), name)
	case reflect.Struct:
		for f := range t.Fields() {
			tag, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			if tag == name && name != "" || f.Tag != "" && hasField(f.Type, name) {
				return true
			}
		}
	}
	return false
}

// pathAt reads one value, and returns the path in it of the token that reaches offset.
func pathAt(d *json.Decoder, offset int64) (fieldpath.Path, bool) {
	token, err := d.Token()
	if err != nil || d.InputOffset() >= offset {
		return nil, true
	}
	open, nested := token.(json.Delim)
	if !nested {
		return nil, false
	}
	for i := 0; d.More(); i++ {
		step := fieldpath.Segment{Kind: fieldpath.Index, Index: i}
		if open == '{' {
			token, _ := d.Token()
			key, _ := token.(string)
			step = fieldpath.Segment{Field: key}
		}
		if rest, found := pathAt(d, offset); found {
			return append(fieldpath.Path{step}, rest...), true
		}
	}
	_, err = d.Token()
	return nil, err != nil
}

func typeName(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "a map"
	}
	return "a whole number"
}

// envelope is a document with a typed spec.
type envelope[Spec any] struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        json.RawMessage `json:"metadata"`
	Spec            Spec            `json:"spec"`
	Status          json.RawMessage `json:"status"`
}

// open returns the metadata and the spec of the document at s.
func open[Spec any](s site) (metav1.ObjectMeta, *Spec, bool) {
	var e envelope[Spec]
	meta, ok := s.metadata()
	if s.doc.Object["spec"] == nil {
		s.at("spec").fail("a value is required")
		return meta, nil, false
	}
	return meta, &e.Spec, s.decode(s.doc.Object, &e) && ok
}

// metadata returns what the author of the document wrote there.
func (s site) metadata() (metav1.ObjectMeta, bool) {
	var meta metav1.ObjectMeta
	if !s.at("metadata").decode(s.doc.Object["metadata"], &meta) {
		return meta, false
	}
	if meta.Name == "" {
		s.at("metadata.name").fail("a value is required")
		return meta, false
	}
	delete(meta.Annotations, "kubectl.kubernetes.io/last-applied-configuration")
	if paused, ok := meta.Annotations[pausedAnnotation]; ok {
		meta.Annotations[v1alpha1.AnnotationPaused] = paused
		delete(meta.Annotations, pausedAnnotation)
	}
	return metav1.ObjectMeta{Name: meta.Name, Labels: meta.Labels, Annotations: meta.Annotations}, true
}

const pausedAnnotation = "crossplane.io/paused"

// emit adds one of hubsync's objects to the output.
func (s site) emit(kind string, meta metav1.ObjectMeta, spec any) {
	if faults := validation.IsDNS1123Subdomain(meta.Name); len(faults) > 0 {
		s.fail("%q cannot be the name of a %s: %s", meta.Name, kind, faults[0])
	}
	object, err := kube.ToManifest(&map[string]any{"apiVersion": v1alpha1.GroupVersion.String(), "kind": kind, "metadata": meta, "spec": spec})
	if err != nil {
		s.fail("%v", err)
		return
	}
	s.run.objects = append(s.run.objects, object)
}

// raw encodes decoded JSON, which cannot fail. An empty map gives nil.
func raw(value map[string]any) *runtime.RawExtension {
	if len(value) == 0 {
		return nil
	}
	data, _ := json.Marshal(value)
	return &runtime.RawExtension{Raw: data}
}

// requireKind reports a manifest that lacks apiVersion or kind.
func (s site) requireKind(m map[string]any) bool {
	if ref := manifest.RefOf(m); ref.Version == "" || ref.Kind == "" {
		s.fail("apiVersion and kind are required")
		return false
	}
	return true
}

// mapStrings returns a copy of value in which each string has been through f, keys included.
func mapStrings(value any, f func(string) string) any {
	switch v := value.(type) {
	case string:
		return f(v)
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = mapStrings(item, f)
		}
		return out
	case map[string]any:
		out := make(map[string]any, len(v))
		for key, item := range v {
			out[f(key)] = mapStrings(item, f)
		}
		return out
	}
	return value
}
