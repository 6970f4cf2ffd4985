package v1alpha1

import (
	"encoding/json"
	"testing"
)

// The lines are a stored format: every later version must read them.
func TestInventoryLines(t *testing.T) {
	for line, entry := range map[string]InventoryEntry{
		`"u-1 0 Delete map v1/ConfigMap/ns/a"`:                               {Resource: "map", Object: "v1/ConfigMap/ns/a", UID: "u-1"},
		`"u-2 3 Release my%20role rbac.authorization.k8s.io/v1/Role/ns/a b"`: {Resource: "my role", Object: "rbac.authorization.k8s.io/v1/Role/ns/a b", UID: "u-2", Level: 3, Disposal: DisposeRelease},
		`" 1 Protect  v1/Namespace//a"`:                                      {Object: "v1/Namespace//a", Level: 1, Disposal: DisposeProtect},
	} {
		var read InventoryEntry
		if err := json.Unmarshal([]byte(line), &read); err != nil || read != entry {
			t.Errorf("%s reads as %+v, %v", line, read, err)
		}
		if written, err := json.Marshal(entry); err != nil || string(written) != line {
			t.Errorf("%+v is written as %s, %v", entry, written, err)
		}
	}
}

func TestDamagedInventoryLinesHideNoOther(t *testing.T) {
	var read []InventoryEntry
	if err := json.Unmarshal([]byte(`["", "u x Delete r v1/Secret/ns/a", "u 0 Delete %zz v1/Secret/ns/a", "u 0 Delete r v1/Secret/ns/b"]`), &read); err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{"", "", "", "v1/Secret/ns/b"} {
		if read[i].Object != want {
			t.Errorf("line %d has the object %q, not %q", i, read[i].Object, want)
		}
	}
}
