package composer

import (
	"testing"

	"hubsync.dev/hubsync/sync/manifest"
)

func TestSweepable(t *testing.T) {
	secret := func(name string, level int32) entry {
		return entry{ref: manifest.Ref{GroupVersionKind: manifest.SecretKind, Namespace: "a", Name: name}, level: level}
	}
	namespace := func(name string, level int32) entry {
		return entry{ref: manifest.Ref{GroupVersionKind: manifest.NamespaceKind, Name: name}, level: level}
	}
	for name, test := range map[string]struct {
		entries []entry
		want    bool
	}{
		"nothing":                     {nil, true},
		"one level":                   {[]entry{secret("a", 0), secret("b", 0)}, true},
		"objects above a Namespace":   {[]entry{namespace("a", 0), secret("a", 1), secret("b", 1)}, true},
		"an object above another":     {[]entry{namespace("a", 0), secret("a", 1), secret("b", 2)}, false},
		"a Namespace above another":   {[]entry{namespace("a", 0), namespace("b", 1)}, false},
		"a Namespace above an object": {[]entry{secret("a", 0), namespace("b", 1)}, false},
		"an object without marks":     {[]entry{{ref: secret("a", 0).ref, unmarked: true}}, false},
	} {
		inv := newInventory(nil)
		for _, e := range test.entries {
			inv.put(e)
		}
		if got := inv.sweepable(); got != test.want {
			t.Errorf("%s: sweepable is %v", name, got)
		}
	}
}
