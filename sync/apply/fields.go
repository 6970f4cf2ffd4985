package apply

import (
	"bytes"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	smd "sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/kube"
)

// fieldsOf reads a managedFields entry. One that cannot be read owns nothing.
func fieldsOf(entry metav1.ManagedFieldsEntry) *smd.Set {
	if entry.FieldsV1 == nil {
		return smd.NewSet()
	}
	return parseFields(entry.FieldsV1.GetRawBytes())
}

func parseFields(data []byte) *smd.Set {
	set := smd.NewSet()
	if set.FromJSON(bytes.NewReader(data)) != nil {
		return smd.NewSet()
	}
	return set
}

func isApply(entry metav1.ManagedFieldsEntry) bool {
	return entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
}

// ownedBy returns the fields that a manager has applied.
func ownedBy(o *kube.Object, manager string) *smd.Set {
	for _, entry := range o.ManagedFields {
		if entry.Manager == manager && isApply(entry) {
			return fieldsOf(entry)
		}
	}
	return smd.NewSet()
}

// ownedByAnyone returns the fields that have a manager, status aside.
func ownedByAnyone(o *kube.Object) *smd.Set {
	all := smd.NewSet()
	for _, entry := range o.ManagedFields {
		if entry.Subresource != "status" {
			all = all.Union(fieldsOf(entry))
		}
	}
	return all
}

// Managers returns the field managers that have applied o in a role, under any name of the member.
func Managers(o *kube.Object, role v1alpha1.Role) []string { return managers(o, role, "") }

// StatusManagers is Managers for the status subresource.
func StatusManagers(o *kube.Object, role v1alpha1.Role) []string { return managers(o, role, "status") }

func managers(o *kube.Object, role v1alpha1.Role, subresource string) []string {
	var managers []string
	for _, entry := range o.ManagedFields {
		if entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == subresource &&
			strings.HasPrefix(entry.Manager, v1alpha1.KeyPrefix) && strings.HasSuffix(entry.Manager, "/"+string(role)) {
			managers = append(managers, entry.Manager)
		}
	}
	return managers
}

// descend steps into a set. The child is nil where the element is owned as a whole; a nil set owns everything.
func descend(set *smd.Set, element smd.PathElement) (child *smd.Set, owned bool) {
	if set == nil {
		return nil, true
	}
	if child, ok := set.Children.Get(element); ok {
		return child, true
	}
	if set.Members.Has(element) {
		return nil, true
	}
	return smd.NewSet(), false
}

// elementOf finds the element of a keyed list or a set that stands for item.
func elementOf(set *smd.Set, item any) (found smd.PathElement, ok bool) {
	visit := func(element smd.PathElement) {
		if !ok && matches(element, item) {
			found, ok = element, true
		}
	}
	set.Children.Iterate(visit)
	set.Members.Iterate(visit)
	return found, ok
}

// matches allows item to lack a part of the key, which the server then defaults.
func matches(element smd.PathElement, item any) bool {
	if element.Value != nil {
		return value.Equals(*element.Value, value.NewValueInterface(item))
	}
	fields, ok := item.(map[string]any)
	return ok && element.Key != nil && !slices.ContainsFunc(*element.Key, func(key value.Field) bool {
		given, has := fields[key.Name]
		if !has {
			return key.Name == "protocol" && !sameScalar(key.Value.Unstructured(), "TCP")
		}
		return !sameScalar(key.Value.Unstructured(), given)
	})
}

func sameScalar(a, b any) bool {
	for _, v := range []any{a, b} {
		switch v.(type) {
		case string, bool, int, int64, float64:
		default:
			return false
		}
	}
	return value.Equals(value.NewValueInterface(a), value.NewValueInterface(b))
}

// extract returns the part of v that set owns.
func extract(v any, set *smd.Set) any {
	if set == nil {
		return v
	}
	switch v := v.(type) {
	case map[string]any:
		part := map[string]any{}
		for name, field := range v {
			if child, ok := descend(set, smd.FieldNameElement(name)); ok {
				part[name] = extract(field, child)
			}
		}
		return part
	case []any:
		part := []any{}
		for _, item := range v {
			element, ok := elementOf(set, item)
			if !ok {
				continue
			}
			child, _ := descend(set, element)
			item = extract(item, child)
			if fields, keyed := item.(map[string]any); keyed && element.Key != nil {
				for _, key := range *element.Key {
					fields[key.Name] = key.Value.Unstructured()
				}
			}
			part = append(part, item)
		}
		return part
	}
	return v
}
