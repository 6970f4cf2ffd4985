package conversion

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"

	"hubsync.dev/hubsync/sync/fieldpath"
)

// restore puts kept values back into a body, wherever that is still as it was when they were set aside.
func restore(body map[string]any, schema *props, entries []entry) {
	f := finder{body: body, schema: schema, lists: map[string]listIndex{}}
	paths := make([]fieldpath.Path, len(entries))
	for i, e := range entries {
		paths[i] = f.find(e)
	}
	for i, e := range entries {
		var value any
		switch {
		case paths[i] == nil:
		case e.Value == nil:
			paths[i].Delete(body)
		case json.Unmarshal(e.Value, &value) == nil:
			put(body, paths[i], value)
		}
	}
	settle(body)
}

// finder locates entries in a body that may have been edited.
type finder struct {
	body   map[string]any
	schema *props
	lists  map[string]listIndex
}

type listIndex struct {
	identities []identity
	byID       map[string]int
}

// find returns where an entry belongs now, or nil if an edit has overtaken it.
func (f finder) find(e entry) fieldpath.Path {
	path, at := plainPath(e.Path), present(f.body)
	for i, s := range e.Path {
		items, isList := at.value.([]any)
		_, isMap := at.value.(map[string]any)
		switch {
		case !at.set:
		case s.item == nil && isMap:
			at = at.field(s.field)
		case s.item != nil && isList && i < e.Anchor:
			position, ok := f.position(path[:i], items, s.item)
			if !ok {
				return nil
			}
			path[i].Index, at = position, present(items[position])
		default:
			return nil
		}
		if !at.set && i < e.Anchor {
			return nil
		}
	}
	if !at.among(e.Was) {
		return nil
	}
	return path
}

func (f finder) position(path fieldpath.Path, items []any, wanted *item) (int, bool) {
	list, ok := f.lists[path.String()]
	if !ok {
		schema, _ := schemaAt(f.schema, path)
		list = listIndex{identify(items, schema), map[string]int{}}
		for i, each := range list.identities {
			list.byID[each.id] = i
		}
		f.lists[path.String()] = list
	}
	// This goes first, as an edit can make an item the twin of another.
	if wanted.Of == len(items) && wanted.At >= 0 && wanted.At < len(items) {
		there := list.identities[wanted.At]
		if slices.Contains(wanted.Rest, there.rest) || slices.ContainsFunc(wanted.ID, func(id string) bool { return strings.HasPrefix(id, there.content) }) {
			return wanted.At, true
		}
	}
	for _, id := range wanted.ID {
		if position, ok := list.byID[id]; ok {
			return position, true
		}
	}
	return 0, false
}

// sparse is a list that is being put together from entries, some of which may be gone.
type sparse map[int]any

// put returns container with a value at a path, and makes what is missing on the way.
func put(container any, path fieldpath.Path, value any) any {
	if len(path) == 0 {
		return value
	}
	next := path[0]
	if next.Kind != fieldpath.Index {
		fields, ok := container.(map[string]any)
		if !ok {
			fields = map[string]any{}
		}
		fields[next.Field] = put(fields[next.Field], path[1:], value)
		return fields
	}
	if items, ok := container.([]any); ok && next.Index >= 0 && next.Index < len(items) {
		items[next.Index] = put(items[next.Index], path[1:], value)
		return items
	}
	items, ok := container.(sparse)
	if !ok {
		items = sparse{}
	}
	items[next.Index] = put(items[next.Index], path[1:], value)
	return items
}

// settle turns each sparse list into a real one.
func settle(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for name, field := range v {
			v[name] = settle(field)
		}
	case []any:
		for i, item := range v {
			v[i] = settle(item)
		}
	case sparse:
		items := make([]any, 0, len(v))
		for _, position := range slices.Sorted(maps.Keys(v)) {
			items = append(items, settle(v[position]))
		}
		return items
	}
	return value
}
