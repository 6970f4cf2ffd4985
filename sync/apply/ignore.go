package apply

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	smd "sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"hubsync.dev/hubsync/sync/fieldpath"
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
			return invalidPath(text, err)
		}
		in.ignore = append(in.ignore, path)
		for _, concrete := range slices.Backward(path.Expand(in.Manifest)) {
			concrete.Delete(in.Manifest)
		}
	}
	return nil
}

// keepingIgnored returns the manifest with the live value of each ignored field that an apply without it would reset:
// one that we still own, or one inside a list or map that is only ever replaced whole.
func (in *Intent) keepingIgnored(live map[string]any, owned *smd.Set) map[string]any {
	body := runtime.DeepCopyJSON(in.Manifest)
	for _, path := range in.ignore {
		keep(body, live, owned, path)
	}
	return body
}

// keep follows path through body and live together, and returns body. owned is nil below a value that is replaced whole.
func keep(body, live any, owned *smd.Set, path fieldpath.Path) any {
	step, rest := path[0], path[1:]
	switch live := live.(type) {
	case map[string]any:
		fields, _ := body.(map[string]any)
		for name, value := range live {
			if step.Kind != fieldpath.Wildcard && step.Field != name {
				continue
			}
			child, ours := descend(owned, smd.FieldNameElement(name))
			if !ours && fields[name] == nil {
				continue
			}
			if len(rest) > 0 {
				value = keep(fields[name], value, child, rest)
			} else if child != nil {
				value = extract(value, child)
			}
			if value != nil {
				if fields == nil {
					fields = map[string]any{}
				}
				fields[name], body = value, fields
			}
		}
	case []any:
		items, _ := body.([]any)
		for i := range live {
			if step.Kind != fieldpath.Wildcard && step.Index != i {
				continue
			}
			if len(rest) == 0 {
				if owned == nil || hasItem(owned, live[i]) {
					items = slices.Insert(items, min(i, len(items)), live[i])
					body = items
				}
			} else if i < len(items) {
				if twin, child := counterpart(items[i], i, live, owned); twin != nil {
					items[i] = keep(items[i], twin, child, rest)
				}
			}
		}
	}
	return body
}

func hasItem(owned *smd.Set, item any) bool {
	_, ok := elementOf(owned, item)
	return ok
}

// counterpart finds the live item for the i-th item of ours: by its key, its name, or else its place.
func counterpart(item any, i int, live []any, owned *smd.Set) (any, *smd.Set) {
	if owned != nil {
		element, ok := elementOf(owned, item)
		if at := slices.IndexFunc(live, func(l any) bool { return ok && matches(element, l) }); at >= 0 {
			child, _ := descend(owned, element)
			return live[at], child
		}
		return nil, nil
	}
	if fields, _ := item.(map[string]any); fields["name"] != nil {
		for _, l := range live {
			if other, _ := l.(map[string]any); sameScalar(other["name"], fields["name"]) {
				return l, nil
			}
		}
		return nil, nil
	}
	return live[i], nil
}
