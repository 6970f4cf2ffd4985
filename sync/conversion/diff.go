package conversion

import (
	"encoding/json"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"

	"k8s.io/utils/ptr"

	"hubsync.dev/hubsync/sync/fieldpath"
)

// slot is a value, or the absence of one.
type slot struct {
	value any
	set   bool
}

func present(value any) slot { return slot{value, true} }

func (s slot) field(name string) slot {
	fields, _ := s.value.(map[string]any)
	value, ok := fields[name]
	return slot{value, ok}
}

// fingerprint is empty for an absent value.
func (s slot) fingerprint() string {
	if !s.set {
		return ""
	}
	return strconv.FormatUint(hash(s.value), 36)
}

func hash(value any) uint64 {
	h := fnv.New64a()
	_ = json.NewEncoder(h).Encode(value) // it was decoded from JSON
	return h.Sum64()
}

// fingerprints lists those of a value with and without defaults. It is empty if the value is absent from both.
func fingerprints(values [2]slot) []string {
	if !values[0].set && !values[1].set {
		return nil
	}
	return slices.Compact([]string{values[0].fingerprint(), values[1].fingerprint()})
}

func (s slot) among(fingerprints []string) bool {
	return len(fingerprints) == 0 && !s.set || slices.Contains(fingerprints, s.fingerprint())
}

// differ finds what a round trip does not bring back.
//
// It makes an entry of each thing that server-side apply can own. To tell what an applier has dropped, the API server
// converts the object with and without that, and compares which annotations there are, not what they hold.
type differ struct {
	// mapping is the way back.
	*mapping
	entries []entry
}

// compare takes a value and what came back of it, without and with defaults. The first anchor steps of its path came back.
func (d *differ) compare(path []step, anchor int, schema *props, want slot, back [2]slot) {
	fields, isMap := want.value.(map[string]any)
	backFields, backIsMap := back[0].value.(map[string]any)
	items, isList := want.value.([]any)
	backItems, backIsList := back[0].value.([]any)
	switch {
	case isMap && backIsMap:
		if len(path) > 1 && !d.invents(plainPath(path)) {
			anchor = len(path)
		}
		names := slices.AppendSeq(slices.Collect(maps.Keys(fields)), maps.Keys(backFields))
		slices.Sort(names)
		d.compareFields(path, anchor, schema, slices.Compact(names), want, back)
	case isList && backIsList && len(items) == len(backItems):
		d.compareItems(path, schema, items, back)
	case !back[0].set && len(fields) > 0 && granular(path, schema):
		d.compareFields(path, anchor, schema, slices.Sorted(maps.Keys(fields)), want, back)
	case !back[0].set && !back[1].set && len(items) > 0 && granular(path, schema):
		for i, id := range identify(items, schema) {
			d.compare(append(path, step{item: &item{At: i, ID: []string{id.id}}}), anchor, itemsOf(schema), present(items[i]), back)
		}
	case want.fingerprint() != back[0].fingerprint():
		e := entry{Version: d.to.version, Path: slices.Clone(path), Anchor: anchor, Was: fingerprints(back)}
		if want.set {
			e.Value, _ = json.Marshal(want.value) // it was decoded from JSON
		}
		d.entries = append(d.entries, e)
	}
}

func (d *differ) compareFields(path []step, anchor int, schema *props, names []string, want slot, back [2]slot) {
	for _, name := range names {
		field, _ := fieldOf(schema, name)
		d.compare(append(path, step{field: name}), anchor, field, want.field(name), [2]slot{back[0].field(name), back[1].field(name)})
	}
}

func (d *differ) compareItems(path []step, schema *props, items []any, back [2]slot) {
	plain, _ := back[0].value.([]any)
	filled, _ := back[1].value.([]any)
	if len(filled) != len(plain) {
		filled = plain
	}
	a, b := identify(plain, schema), identify(filled, schema)
	for i := range items {
		at := &item{At: i, Of: len(items), ID: slices.Compact([]string{a[i].id, b[i].id})}
		if a[i].rest != "" {
			at.Rest = slices.Compact([]string{a[i].rest, b[i].rest})
		}
		d.compare(append(path, step{item: at}), len(path)+1, itemsOf(schema), present(items[i]), [2]slot{present(plain[i]), present(filled[i])})
	}
}

// granular reports whether the parts of a value can have different owners. A status has only the hub.
func granular(path []step, schema *props) bool {
	switch {
	case len(path) > 1 && path[0].field == "status":
		return false
	case schema == nil:
		return true
	case schema.Type == "array":
		return ptr.Deref(schema.XListType, "atomic") != "atomic"
	}
	return ptr.Deref(schema.XMapType, "granular") != "atomic"
}

// identity tells an item of a list from the others, wherever it moves.
type identity struct {
	// id is content, and a count of the twins before it.
	id, content string
	// rest stands for all other items. It finds an item that has nothing but its content to go by, once that is edited.
	rest string
}

// identify goes by the list's keys, else by an item's name, else by its content.
func identify(items []any, schema *props) []identity {
	keys := []string{"name"}
	if schema != nil && len(schema.XListMapKeys) > 0 {
		keys = schema.XListMapKeys
	}
	identities, seen := make([]identity, len(items)), map[uint64]int{}
	var sum uint64
	placed := make([]uint64, len(items))
	for i, item := range items {
		placed[i] = hash([]any{i, item})
		sum += placed[i]
	}
	for i, item := range items {
		fields, _ := item.(map[string]any)
		var named []any
		for _, key := range keys {
			if fields[key] != nil {
				named = append(named, key, fields[key])
			}
		}
		id := hash(named)
		if named == nil {
			id, identities[i].rest = hash(item), strconv.FormatUint(sum-placed[i], 36)
		}
		identities[i].content = strconv.FormatUint(id, 36) + "."
		identities[i].id = identities[i].content + strconv.Itoa(seen[id])
		seen[id]++
	}
	return identities
}

func plainPath(path []step) fieldpath.Path {
	plain := make(fieldpath.Path, len(path))
	for i, s := range path {
		if plain[i].Field = s.field; s.item != nil {
			plain[i] = fieldpath.Segment{Kind: fieldpath.Index, Index: s.At}
		}
	}
	return plain
}
