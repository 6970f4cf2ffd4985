package conversion

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/fieldpath"
	"hubsync.dev/hubsync/sync/problem"
)

// entry is one value that would not come back to its version by itself.
type entry struct {
	Version string `json:"version"`
	Path    []step `json:"path"`
	// Value is nil where a value comes back that was not there.
	Value json.RawMessage `json:"value,omitempty"`
	// Was holds the fingerprints of what comes back instead. Anything else is an edit.
	Was []string `json:"was,omitempty"`
	// Anchor is how many steps of the path the other version shows. To delete one of those deletes the value too.
	Anchor int `json:"anchor,omitempty"`
}

// step is a field of an object, or an item of a list.
type step struct {
	field string
	*item
}

// item is the position of a list's item among how many, and its identity without and with defaults.
type item struct {
	At   int      `json:"at"`
	Of   int      `json:"of,omitempty"`
	ID   []string `json:"id"`
	Rest []string `json:"rest,omitempty"`
}

func (s step) MarshalJSON() ([]byte, error) {
	if s.item != nil {
		return json.Marshal(s.item)
	}
	return json.Marshal(s.field)
}

func (s *step) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &s.field)
	}
	return json.Unmarshal(data, &s.item)
}

// key names an entry's annotation. It does not change when other items of a list come and go.
func (e entry) key() string {
	identity := []any{e.Version}
	for _, s := range e.Path {
		if s.item != nil {
			identity = append(identity, s.ID[:min(1, len(s.ID))])
		} else {
			identity = append(identity, s.field)
		}
	}
	return v1alpha1.AnnotationKept + "-" + strconv.FormatUint(hash(identity), 36)
}

func isKept(key string) bool {
	return key == v1alpha1.AnnotationKept || strings.HasPrefix(key, v1alpha1.AnnotationKept+"-")
}

// readKept skips what cannot be read: anyone who may edit the claim can edit its annotations.
func readKept(annotations map[string]string) (entries []entry) {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		var e entry
		if key == v1alpha1.AnnotationKept {
			packed, _ := unpack[[]entry](annotations[key])
			entries = append(entries, packed...)
		} else if isKept(key) && json.Unmarshal([]byte(annotations[key]), &e) == nil {
			entries = append(entries, e)
		}
	}
	return slices.DeleteFunc(entries, func(e entry) bool {
		return len(e.Path) == 0 || len(e.Path) > maxDepth || e.Path[0].item != nil
	})
}

const (
	// maxPlain is the size above which all entries go into one compressed annotation.
	maxPlain = 64 << 10
	// maxDepth is far above the nesting of any schema.
	maxDepth = 1000
)

// writeKept returns annotations with these entries, and this failure, in place of any that they had.
func writeKept(annotations map[string]string, entries []entry, failed *failure) (map[string]string, error) {
	written, size := map[string]string{}, 0
	for _, e := range entries {
		text, err := json.Marshal(e)
		if err != nil {
			return nil, err
		}
		key := e.key()
		written[key], size = string(text), size+len(key)+len(text)
	}
	if size > maxPlain {
		packed, err := pack(entries)
		if err != nil {
			return nil, err
		}
		written = map[string]string{v1alpha1.AnnotationKept: packed}
	}
	if failed != nil {
		text, err := json.Marshal(failed)
		if err != nil {
			return nil, err
		}
		written[v1alpha1.AnnotationUnconverted] = string(text)
	}
	for key, value := range annotations {
		if !isKept(key) && key != v1alpha1.AnnotationUnconverted {
			written[key] = value
		}
	}
	if err := validation.ValidateAnnotationsSize(written); err != nil {
		return nil, fmt.Errorf("the fields that this version lacks are too large to keep (%w); give it those fields", err)
	}
	if len(written) == 0 {
		return nil, nil
	}
	return written, nil
}

// Kept lists the fields of a version that a claim holds only in annotations.
func Kept(claim map[string]any, version string) (fields []string) {
	for _, e := range readKept((&unstructured.Unstructured{Object: claim}).GetAnnotations()) {
		if e.Version == version && len(e.Was) == 0 {
			fields = append(fields, plainPath(e.Path).String())
		}
	}
	slices.Sort(fields)
	return fields
}

// failure is a value that has no counterpart although it should have one.
type failure struct {
	Message string `json:"message"`
	// Field is where the counterpart belongs, and Was holds the fingerprints of what is there instead.
	Field string   `json:"field"`
	Was   []string `json:"was,omitempty"`
}

func newFailure(target fieldpath.Path, format string, args ...any) failure {
	return failure{Field: target.String(), Message: problem.Clip(fmt.Sprintf(format, args...))}
}

func (f failure) valueIn(body map[string]any) slot {
	path, err := fieldpath.Parse(f.Field)
	value, ok := path.Get(body)
	return slot{value, ok && err == nil}
}

// firstFailure returns one in the spec, as nothing is composed from a status.
func firstFailure(failures []failure, body, defaulted map[string]any) *failure {
	slices.SortStableFunc(failures, func(a, b failure) int { return strings.Compare(a.Field, b.Field) })
	for _, f := range failures {
		if strings.HasPrefix(f.Field, "spec") {
			f.Was = fingerprints([2]slot{f.valueIn(body), f.valueIn(defaulted)})
			return &f
		}
	}
	return nil
}

// Unconverted returns a Problem if a claim, in the referenceable version, lacks a value that its author gave in another.
func Unconverted(claim map[string]any) error {
	var f failure
	text, _, _ := unstructured.NestedString(claim, "metadata", "annotations", v1alpha1.AnnotationUnconverted)
	if json.Unmarshal([]byte(text), &f) == nil && f.valueIn(claim).among(f.Was) {
		return problem.New(v1alpha1.ReasonInvalid, "%s; correct the value, or the definition's conversion", f.Message)
	}
	return nil
}
