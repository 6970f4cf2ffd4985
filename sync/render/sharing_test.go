package render

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/patch"
)

// sample draws from so few keys and values that resources have many parts in common, and patches often hit them.
type sample struct{ *rand.Rand }

func pick[T any](s sample, choices ...T) T { return choices[s.IntN(len(choices))] }

// value returns a value as a template has it, and as that evaluates with the spec. Without a spec it has no expression.
func (s sample) value(depth int, spec map[string]any) (written, evaluated any) {
	switch choice := s.IntN(6); {
	case depth > 0 && choice < 3:
		return s.fields(depth, spec)
	case depth > 0 && choice == 3:
		first, firstValue := s.value(depth-1, spec)
		second, secondValue := s.value(depth-1, spec)
		if spec != nil && s.IntN(2) == 0 {
			return []any{"${spec.?unset}", first, second}, []any{firstValue, secondValue}
		}
		return []any{first, second}, []any{firstValue, secondValue}
	case spec != nil && choice == 4:
		key := pick(s, "a", "b")
		return "${spec." + key + "}", spec[key]
	}
	scalar := pick[any](s, "x", "longer", int64(1), true)
	return scalar, scalar
}

func (s sample) fields(depth int, spec map[string]any) (written, evaluated map[string]any) {
	written, evaluated = map[string]any{}, map[string]any{}
	for _, key := range []string{"a", "b"} {
		written[key], evaluated[key] = s.value(depth-1, spec)
	}
	return written, evaluated
}

func (s sample) patches() (patches []v1alpha1.Patch) {
	for range s.IntN(3) {
		p := v1alpha1.Patch{FromFieldPath: pick(s, "spec.a", "spec.b", "spec.nothing"), ToFieldPath: pick(s, "spec.a", "spec.b", "spec[*]")}
		for range s.IntN(3) {
			p.ToFieldPath += pick(s, ".a", ".b", ".c", "[0]", "[3]", "[*]")
		}
		p.Policy = &v1alpha1.PatchPolicy{ToFieldPath: pick(s, "Replace", "MergeObjects", "ForceMergeObjectsAppendArrays")}
		patches = append(patches, p)
	}
	return patches
}

// resource returns a resource, and what patching a whole copy of it gives. That is nil if a patch fails.
func (s sample) resource(t *testing.T, name string, composite map[string]any) (r v1alpha1.Resource, want map[string]any) {
	r = v1alpha1.Resource{Name: name, Patches: s.patches()}
	raw, spec := &r.Template, composite["spec"].(map[string]any)
	if s.IntN(2) == 0 {
		raw, spec = &r.Base, nil
	}
	written, evaluated := s.fields(3, spec)
	m := map[string]any{"apiVersion": "example.org/v1", "kind": "Probe", "metadata": map[string]any{"name": name}, "spec": written}
	text, err := json.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	*raw, m["spec"] = &runtime.RawExtension{Raw: text}, evaluated
	program, err := patch.Compile(&r, patch.Sets{})
	if err != nil {
		t.Fatal(err)
	}
	if want = runtime.DeepCopyJSON(m); program.Inbound(patch.NewScope(composite, nil), want) != nil {
		return r, nil
	}
	return r, manifest.WithoutNulls(want)
}

func TestSharedPartsAreNeverChanged(t *testing.T) {
	for seed := range uint64(100) {
		s := sample{rand.New(rand.NewPCG(seed, 0))}
		spec, _ := s.fields(3, nil)
		spec["nothing"] = nil
		in := Input{Composite: map[string]any{"spec": spec}}
		before := runtime.DeepCopyJSON(in.Composite)
		var content v1alpha1.Content
		var want []map[string]any
		for len(want) < 20 {
			if r, m := s.resource(t, fmt.Sprint("r", len(want)), in.Composite); m != nil {
				content.Resources, want = append(content.Resources, r), append(want, m)
			}
		}
		program, err := Compile(&content)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for range 2 {
			out, err := program.Render(in)
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			for i, o := range out.Objects {
				if diff := cmp.Diff(want[i], o.Manifest); diff != "" {
					t.Fatalf("seed %d, resource %d (-want +got):\n%s", seed, i, diff)
				}
				if got, want := measure(o.Manifest, o.resource.body, MaxObjectBytes), measure(o.Manifest, nil, MaxObjectBytes); got != want {
					t.Fatalf("seed %d, resource %d: measured %+v by its literals, and %+v in full", seed, i, got, want)
				}
			}
		}
		if diff := cmp.Diff(before, in.Composite); diff != "" {
			t.Fatalf("seed %d: the composite has changed:\n%s", seed, diff)
		}
	}
}
