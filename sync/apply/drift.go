package apply

import (
	"maps"
	"slices"
	"strings"
	"sync"

	smd "sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/kube"
)

// drift is how a live object has moved away from the intent that was applied to it.
//
// Whoever changes or removes a field takes it from our managedFields entry. So drift is told from
// that entry, not from values: what the server defaults or normalises never looks like drift,
// and the answer needs no request and no memory of earlier applies.
type drift struct {
	// lost are the fields of the intent that we no longer own.
	lost []smd.Path
	// substantial is false if all of those are empty maps.
	substantial bool

	live   *kube.Object
	intent *Intent
}

// untracked are the fields that managedFields never lists.
var untracked = map[string]bool{".apiVersion": true, ".kind": true, ".metadata.name": true, ".metadata.namespace": true}

func driftOf(in *Intent, live *kube.Object, manager string) drift {
	d := drift{live: live, intent: in}
	content := sync.OnceValue(func() any { return live.Content() })
	d.walk(in.keepingIgnored(live, manager), content, ownedBy(live, manager), nil)
	return d
}

func (d *drift) walk(intent any, live func() any, owned *smd.Set, path smd.Path) {
	switch intent := intent.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(intent)) {
			d.visit(intent[name], owned, append(path, smd.FieldNameElement(name)), func() any {
				fields, _ := live().(map[string]any)
				return fields[name]
			})
		}
	case []any:
		for i, item := range intent {
			element, ok := elementOf(owned, item)
			if !ok {
				element = smd.PathElement{Index: &i}
			}
			d.visit(item, owned, append(path, element), func() any {
				items, _ := live().([]any)
				if at := slices.IndexFunc(items, func(l any) bool { return matches(element, l) }); at >= 0 {
					return items[at]
				}
				return nil
			})
		}
	}
}

func (d *drift) visit(intent any, parent *smd.Set, path smd.Path, live func() any) {
	child, owned := descend(parent, path[len(path)-1])
	fields, isMap := intent.(map[string]any)
	items, isList := intent.([]any)
	switch {
	case owned && child == nil:
		// Either the map is owned whole, or it has no schema and all its fields were taken. Only its values tell which.
		if isMap && len(fields) > 0 && !contains(live(), intent) {
			d.lose(path, true)
		}
	case !owned && d.intent.ignoresBelow(path) && d.ownedWhole(path):
		// Whoever writes an ignored field of an atomic list or map takes all of it.
		if !contains(live(), intent) {
			d.lose(path, true)
		}
	case owned, len(fields) > 0 && path[len(path)-1].FieldName != nil:
		d.walk(intent, live, child, path)
	case intent == nil, len(path) <= 2 && untracked[path.String()]:
	case isList && len(items) == 0:
		// An empty keyed list owns nothing. An atomic one is lost if another manager now owns it whole.
		if filled, _ := live().([]any); len(filled) > 0 && d.ownedWhole(path) {
			d.lose(path, true)
		}
	default:
		d.lose(path, !isMap || len(fields) > 0)
	}
}

func (d *drift) ownedWhole(path smd.Path) bool {
	child, owned := descendAll(ownedByAnyone(d.live), path)
	return owned && child == nil
}

func (d *drift) lose(path smd.Path, substantial bool) {
	d.lost = append(d.lost, path.Copy())
	d.substantial = d.substantial || substantial
}

// contains reports whether live has every value of intent.
func contains(live, intent any) bool {
	switch intent := intent.(type) {
	case nil:
		return true
	case map[string]any:
		fields, _ := live.(map[string]any)
		for name, value := range intent {
			if !contains(fields[name], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := live.([]any)
		return slices.EqualFunc(items, intent, contains)
	case string, bool, int64, float64:
		return sameScalar(live, intent)
	}
	return true // already encoded, and never part of a map without a schema
}

// culprit names the first lost field, and the manager that has it now. A removed field has none.
func (d *drift) culprit() (field, manager string) {
	path := d.lost[0]
	for _, entry := range d.live.ManagedFields {
		set := fieldsOf(entry)
		for n := len(path); n > 0; n-- {
			if child, owned := descendAll(set, path[:n]); owned && (n == len(path) || child == nil) && !strings.HasPrefix(entry.Manager, v1alpha1.KeyPrefix) {
				return strings.TrimPrefix(path[:n].String(), "."), entry.Manager
			}
		}
	}
	return strings.TrimPrefix(path.String(), "."), ""
}

func descendAll(set *smd.Set, path smd.Path) (child *smd.Set, owned bool) {
	for _, element := range path {
		if set == nil {
			return nil, false
		}
		if set, owned = descend(set, element); !owned {
			return nil, false
		}
	}
	return set, true
}
