package composite

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/fieldpath"
	"hubsync.dev/hubsync/sync/problem"
)

// Use is one place where a claim uses a reference.
type Use struct {
	v1alpha1.Reference
	Field      fieldpath.Path
	BySelector bool

	value any
	// indexes are what the wildcards of its paths stand for.
	indexes []fieldpath.Segment
}

// ReferenceKind is the claim kind that a reference of a definition in this group leads to.
func ReferenceKind(group string, r v1alpha1.Reference) schema.GroupKind {
	kind := schema.ParseGroupKind(r.Kind)
	kind.Group = cmp.Or(kind.Group, group)
	return kind
}

// UsesOf lists a claim's uses of a reference. A name wins over a selector beside it.
func UsesOf(r v1alpha1.Reference, claim map[string]any) []Use {
	var uses []Use
	for i, text := range []string{r.RefField, r.SelectorField} {
		pattern, err := fieldpath.Parse(text)
		if text == "" || err != nil {
			continue // the definition is at fault, and says so
		}
		for _, field := range pattern.Expand(claim) {
			u := Use{Reference: r, Field: field, BySelector: i == 1}
			for at, segment := range pattern {
				if segment.Kind == fieldpath.Wildcard {
					u.indexes = append(u.indexes, field[at])
				}
			}
			if u.value, _ = field.Get(claim); u.value != nil && !slices.ContainsFunc(uses, func(o Use) bool { return slices.Equal(o.indexes, u.indexes) }) {
				uses = append(uses, u)
			}
		}
	}
	return uses
}

// ID is the reference's name, followed in a list by the item's index.
func (u Use) ID() string {
	if len(u.indexes) == 0 {
		return u.Name
	}
	return u.Name + fieldpath.Path(u.indexes).String()
}

// Target is the name of the claim that a use without a selector gives. Both claims are in the namespace.
func (u Use) Target(namespace string) (string, error) {
	fields, _ := u.value.(map[string]any)
	name, isText := u.value.(string)
	if !isText {
		name, _ = fields["name"].(string)
	}
	if given, _ := fields["namespace"].(string); name == "" || (given != "" && given != namespace) {
		return "", problem.New(v1alpha1.ReasonUnresolvedReference, "it must have the name of a %s in the claim's own namespace", ReferenceKind("", u.Reference).Kind)
	}
	return name, nil
}

// Selector is that of a use by selector.
func (u Use) Selector() (selector labels.Selector, err error) {
	var given metav1.LabelSelector
	fields, _ := u.value.(map[string]any)
	if err = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &given); err == nil {
		selector, err = metav1.LabelSelectorAsSelector(&given)
	}
	if err != nil {
		return nil, problem.New(v1alpha1.ReasonInvalid, "%v", err)
	}
	return selector, nil
}

// To is the toFieldPath with this use's indexes for its wildcards.
func (u Use) To() (fieldpath.Path, error) {
	to, err := fieldpath.Parse(u.ToFieldPath)
	for at, indexes := 0, u.indexes; at < len(to) && len(indexes) > 0; at++ {
		if to[at].Kind == fieldpath.Wildcard {
			to[at], indexes = indexes[0], indexes[1:]
		}
	}
	return to, err
}
