package apply

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
)

const us = "hubsync.dev/east/compose"

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func parse(t *testing.T, text string) any {
	t.Helper()
	return must(manifest.ParseValue([]byte(text)))(t)
}

func widget(t *testing.T, spec string) map[string]any {
	t.Helper()
	return parse(t, "{apiVersion: example.org/v1, kind: Widget, metadata: {name: it}, spec: "+spec+"}").(map[string]any)
}

// intentOf returns an intent without marks.
func intentOf(t *testing.T, spec string, ignore ...string) *Intent {
	t.Helper()
	in := Restore(widget(t, spec))
	if err := in.setAside(ignore); err != nil {
		t.Fatal(err)
	}
	return in
}

// liveOf returns an object, given its spec and the parts of that which we and another manager own.
func liveOf(t *testing.T, spec, ours, theirs string) *kube.Object {
	t.Helper()
	var entries []any
	for _, entry := range [][3]string{{us, "Apply", ours}, {"them", "Update", theirs}} {
		if entry[2] != "" {
			entries = append(entries, map[string]any{"manager": entry[0], "operation": entry[1], "fieldsV1": map[string]any{"f:spec": parse(t, entry[2])}})
		}
	}
	return objectOf(t, Set(widget(t, spec), entries, "metadata", "managedFields"))
}

func objectOf(t *testing.T, m map[string]any) *kube.Object {
	t.Helper()
	return must(kube.Parse(must(kube.Encode(m))(t)))(t)
}

func equal[T any](t *testing.T, name string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", name, diff)
	}
}
