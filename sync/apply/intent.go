// Package apply is the one place that writes objects by server-side apply. It knows what is ours,
// when nothing needs to be written, and the API server's exceptions.
package apply

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"strings"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/fieldpath"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
)

// Intent is all that one manager wants of one object. It is never changed once made.
type Intent struct {
	Ref manifest.Ref
	// Manifest carries the ownership marks and the digest.
	Manifest map[string]any
	// Digest covers the manifest, except what is ignored.
	Digest string

	// initial holds the ignored fields too. It is sent on creation.
	initial map[string]any
	ignore  []fieldpath.Path
}

// Marks say whose an object is.
type Marks struct {
	Hub   string
	Owner manifest.ID
	// Labels and Annotations are further marks.
	Labels, Annotations map[string]string
}

// NewIntent marks a manifest, which it does not change, and digests it. The ignored paths are set on creation only.
func NewIntent(m map[string]any, marks Marks, ignore ...string) (*Intent, error) {
	in := &Intent{Ref: manifest.RefOf(m), Manifest: m}
	if err := in.setAside(ignore); err != nil {
		return nil, err
	}
	in.mark("labels", marks.Labels, map[string]string{v1alpha1.LabelHub: marks.Hub})
	in.mark("annotations", marks.Annotations, map[string]string{v1alpha1.AnnotationOwner: marks.Owner.Encode()})
	data, err := kube.Encode(in.Manifest)
	if err != nil {
		return nil, problem.New(v1alpha1.ReasonInvalid, "%s cannot be written as JSON: %v", in.Ref, err)
	}
	if len(data) > manifest.MaxObjectBytes {
		return nil, problem.New(v1alpha1.ReasonInvalid, "%s takes %d KiB, and the limit is %d KiB; split it", in.Ref, len(data)>>10, manifest.MaxObjectBytes>>10)
	}
	sum := sha256.Sum256(data)
	in.Digest = hex.EncodeToString(sum[:12]) + seal(in.Ref.ID())
	in.mark("annotations", map[string]string{v1alpha1.AnnotationDigest: in.Digest})
	return in, nil
}

// seal ends every digest, and ties the marks to one object.
func seal(id manifest.ID) string { return "-" + manifest.Hash(id.Encode())[:8] }

// Copied reports whether live has the marks of another object. A copy can have that one's managedFields too.
func Copied(live *kube.Object) bool { return !strings.HasSuffix(live.Digest(), seal(live.ID())) }

func (in *Intent) mark(field string, additions ...map[string]string) {
	in.Manifest = withMetadata(in.Manifest, field, additions...)
	if in.initial != nil {
		in.initial = withMetadata(in.initial, field, additions...)
	}
}

// Restore gives back the intent whose Manifest is m.
func Restore(m map[string]any) *Intent {
	return &Intent{Ref: manifest.RefOf(m), Manifest: m, Digest: annotation(m, v1alpha1.AnnotationDigest)}
}

// Owner is the encoded identity of what the object belongs to.
func (in *Intent) Owner() string { return in.Annotation(v1alpha1.AnnotationOwner) }

// Annotation returns one of the manifest's annotations.
func (in *Intent) Annotation(key string) string { return annotation(in.Manifest, key) }

// With returns the intent with one more field, under the same digest. It is for what the digest covers in another way.
func (in *Intent) With(value any, path ...string) *Intent {
	with := *in
	with.Manifest = Set(in.Manifest, value, path...)
	if in.initial != nil {
		with.initial = Set(in.initial, value, path...)
	}
	return &with
}

// Set returns m with a value at a path. It copies the maps on that path, and changes none.
func Set(m map[string]any, value any, path ...string) map[string]any {
	out := make(map[string]any, len(m)+1)
	maps.Copy(out, m)
	if len(path) > 1 {
		inner, _ := m[path[0]].(map[string]any)
		value = Set(inner, value, path[1:]...)
	}
	out[path[0]] = value //nolint:gosec // a path is never empty
	return out
}

func withMetadata(m map[string]any, field string, additions ...map[string]string) map[string]any {
	old := metadataMap(m, field)
	entries := make(map[string]any, len(old)+2)
	maps.Copy(entries, old)
	for _, addition := range additions {
		for key, value := range addition {
			entries[key] = value
		}
	}
	return Set(m, entries, "metadata", field)
}

func metadataMap(m map[string]any, field string) map[string]any {
	metadata, _ := m["metadata"].(map[string]any)
	entries, _ := metadata[field].(map[string]any)
	return entries
}

func annotation(m map[string]any, key string) string {
	value, _ := metadataMap(m, "annotations")[key].(string)
	return value
}

// Stub returns the least manifest that names an object.
func Stub(ref manifest.Ref) map[string]any {
	metadata := map[string]any{"name": ref.Name}
	if ref.Namespace != "" {
		metadata["namespace"] = ref.Namespace
	}
	return map[string]any{"apiVersion": ref.GroupVersion().String(), "kind": ref.Kind, "metadata": metadata}
}

// Secret returns the manifest of an opaque Secret.
func Secret(namespace, name string, data map[string][]byte) map[string]any {
	m := Stub(manifest.Ref{GroupVersionKind: manifest.SecretKind, Namespace: namespace, Name: name})
	if len(data) > 0 {
		entries := make(map[string]any, len(data))
		for key, value := range data {
			entries[key] = value // JSON encodes bytes as base64
		}
		m["data"] = entries
	}
	return m
}
