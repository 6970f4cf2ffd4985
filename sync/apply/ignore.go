package apply

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	smd "sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/fieldpath"
	"hubsync.dev/hubsync/sync/kube"
)

// setAside takes the ignored fields out of the manifest, and keeps them for creation.
func (in *Intent) setAside(paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	in.initial, in.Manifest = in.Manifest, runtime.DeepCopyJSON(in.Manifest)
	for _, text := range paths {
		path, err := fieldpath.Parse(text)
		if err != nil {
			return fmt.Errorf("ignoreFields path %q: %w", text, err)
		}
		in.ignore = append(in.ignore, path)
		for _, concrete := range slices.Backward(path.Expand(in.Manifest)) {
			concrete.Delete(in.Manifest)
		}
	}
	return nil
}

// ignoresBelow reports whether an ignored field may lie inside the one at a path.
func (in *Intent) ignoresBelow(path smd.Path) bool {
	return slices.ContainsFunc(in.ignore, func(ignored fieldpath.Path) bool {
		return len(ignored) > len(path) && slices.EqualFunc(ignored[:len(path)], path, func(step fieldpath.Segment, element smd.PathElement) bool {
			return element.FieldName == nil || step.Kind == fieldpath.Wildcard || step.Field == *element.FieldName
		})
	})
}

// keepingIgnored returns the manifest with the live value of each ignored field that an apply without it would reset:
// one that we still own, or one inside a list or map that is only ever replaced whole.
func (in *Intent) keepingIgnored(live *kube.Object, manager string) map[string]any {
	if len(in.ignore) == 0 {
		return in.Manifest
	}
	body := runtime.DeepCopyJSON(in.Manifest)
	root := place{initial: in.initial, live: live.Content(), ours: ownedBy(live, manager), anyones: ownedByAnyone(live)}
	for _, path := range in.ignore {
		root.keep(body, path)
	}
	// Our marks are never left to others, even where all labels or annotations are.
	for _, field := range []string{"labels", "annotations"} {
		metadata, _ := body["metadata"].(map[string]any)
		dropOwnKeys(metadata, field)
		for key, value := range metadataMap(in.Manifest, field) {
			if strings.HasPrefix(key, v1alpha1.KeyPrefix) {
				body = Set(body, value, "metadata", field, key)
			}
		}
	}
	return body
}

// place is one position in an object: its value at creation and now, and what is owned of it.
type place struct {
	initial, live any
	// Both sets are nil inside a value that is replaced whole.
	ours, anyones *smd.Set
}

// keep follows path through body, puts the live values in, and returns body.
func (p place) keep(body any, path fieldpath.Path) any {
	switch live := p.live.(type) {
	case map[string]any:
		return p.keepFields(body, live, path[0], path[1:])
	case []any:
		if len(path) == 1 {
			return p.keepItems(body, live, path[0])
		}
		return p.keepInItems(body, live, path[0], path[1:])
	}
	return body
}

func (p place) keepFields(body any, live map[string]any, step fieldpath.Segment, rest fieldpath.Path) any {
	fields, _ := body.(map[string]any)
	initial, _ := p.initial.(map[string]any)
	for name, value := range live {
		if step.Kind != fieldpath.Wildcard && step.Field != name {
			continue
		}
		child, ours := p.child(smd.FieldNameElement(name), initial[name], value)
		if !ours && fields[name] == nil {
			continue
		}
		if len(rest) > 0 {
			value = child.keep(fields[name], rest)
		} else {
			value = extract(value, child.ours)
		}
		if value != nil {
			if fields == nil {
				fields = map[string]any{}
			}
			fields[name], body = value, fields
		}
	}
	return body
}

// child steps down, and reports whether we own any of what is there.
func (p place) child(element smd.PathElement, initial, live any) (place, bool) {
	ours, owned := descend(p.ours, element)
	anyones, _ := descend(p.anyones, element)
	if anyones == nil {
		ours = nil // it is replaced whole, whoever has it now
	}
	return place{initial: initial, live: live, ours: ours, anyones: anyones}, owned
}

// keepItems is for a path that ends in a list's items.
func (p place) keepItems(body any, live []any, step fieldpath.Segment) any {
	items, _ := body.([]any)
	for i, item := range live {
		if step.Kind != fieldpath.Wildcard && step.Index != i {
			continue
		}
		if p.ours != nil {
			part, _ := extract([]any{item}, p.ours).([]any)
			if len(part) == 0 {
				continue
			}
			item = part[0]
		}
		items = slices.Insert(items, min(i, len(items)), item)
		body = items
	}
	return body
}

// keepInItems is for a path that leads into a list's items. An item that is new gets its ignored fields as a new object does.
func (p place) keepInItems(body any, live []any, step fieldpath.Segment, rest fieldpath.Path) any {
	items, _ := body.([]any)
	initial, _ := p.initial.([]any)
	for i, item := range items {
		if step.Kind != fieldpath.Wildcard && step.Index != i {
			continue
		}
		var first any
		if len(initial) == len(items) {
			first = initial[i]
		}
		if element, at := p.counterpart(item, i, live); at >= 0 {
			child, _ := p.child(element, first, live[at])
			items[i] = child.keep(item, rest)
		} else if first != nil {
			items[i] = runtime.DeepCopyJSONValue(first)
		}
	}
	return body
}

// counterpart finds the live item for the i-th item of ours: by its key, its name, or else its place. at is -1 if there is none.
func (p place) counterpart(item any, i int, live []any) (element smd.PathElement, at int) {
	if p.anyones != nil {
		element, ok := elementOf(p.anyones, item)
		return element, slices.IndexFunc(live, func(l any) bool { return ok && matches(element, l) })
	}
	if fields, _ := item.(map[string]any); fields["name"] != nil {
		return element, slices.IndexFunc(live, func(l any) bool {
			other, _ := l.(map[string]any)
			return sameScalar(other["name"], fields["name"])
		})
	}
	if i >= len(live) {
		return element, -1
	}
	return element, i
}
