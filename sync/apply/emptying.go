package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	smd "sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"hubsync.dev/hubsync/sync/kube"
)

// applyEmptying applies body, also where that takes the last key out of a custom resource's map.
//
// The server turns such a map into null. Where the schema forbids null it refuses the apply, and no apply
// at all can empty a required map: a patch empties it first. Where null is allowed it is stored,
// and a second apply makes it a map again.
func (a Applier) applyEmptying(ctx context.Context, live *kube.Object, body map[string]any) (*kube.Object, error) {
	ref := live.Ref()
	updated, err := a.send(ctx, ref, body)
	if err == nil {
		if hasEmptyMap(body) && storedAsNull(body, updated.Content()) {
			return a.send(ctx, ref, guarded(body, updated))
		}
		return updated, nil
	}
	fields := nullFields(err)
	if len(fields) == 0 {
		return nil, err
	}
	e := emptier{fields: fields, operations: []kube.Operation{{Op: "replace", Path: "/metadata/resourceVersion", Value: live.ResourceVersion}}}
	e.walk(live.Content(), ownedBy(live, a.Manager()), "", "")
	if len(e.operations) == 1 {
		return nil, err
	}
	emptied, err := a.Client.Edit(ctx, ref, kube.Patch{Manager: a.Manager()}, e.operations...)
	if err != nil {
		return nil, err
	}
	return a.send(ctx, ref, guarded(body, emptied))
}

// guarded moves body's resourceVersion, if it has one, on to that of our own last write.
func guarded(body map[string]any, last *kube.Object) map[string]any {
	if metadata, _ := body["metadata"].(map[string]any); metadata["resourceVersion"] == nil {
		return body
	}
	return Set(body, last.ResourceVersion, "metadata", "resourceVersion")
}

// nullFields returns the fields that the server refused for being null.
func nullFields(err error) []string {
	if !apierrors.IsInvalid(err) {
		return nil
	}
	var fields []string
	for _, cause := range causesOf(err) {
		if strings.Contains(cause.Message, `Invalid value: "null"`) {
			fields = append(fields, cause.Field)
		}
	}
	return fields
}

// emptier finds the maps that the server named, and empties them of the keys that we own.
type emptier struct {
	fields     []string
	operations []kube.Operation
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

func (e *emptier) walk(v any, owned *smd.Set, field, pointer string) {
	if owned == nil {
		return
	}
	switch v := v.(type) {
	case map[string]any:
		named := slices.Contains(e.fields, strings.TrimPrefix(field, "."))
		for name, value := range v {
			child, ours := descend(owned, smd.FieldNameElement(name))
			at := pointer + "/" + pointerEscapes.Replace(name)
			switch {
			case ours && named:
				e.operations = append(e.operations, kube.Operation{Op: "remove", Path: at})
			case ours:
				e.walk(value, child, field+"."+name, at)
			}
		}
	case []any:
		for i, item := range v {
			if element, ok := elementOf(owned, item); ok {
				child, _ := descend(owned, element)
				e.walk(item, child, fmt.Sprintf("%s[%d]", field, i), fmt.Sprintf("%s/%d", pointer, i))
			}
		}
	}
}

func hasEmptyMap(v any) bool {
	switch v := v.(type) {
	case map[string]any:
		for _, field := range v {
			if hasEmptyMap(field) {
				return true
			}
		}
		return len(v) == 0
	case []any:
		return slices.ContainsFunc(v, hasEmptyMap)
	}
	return false
}

// storedAsNull reports whether live holds null where intent holds an empty map.
func storedAsNull(intent, live any) bool {
	switch intent := intent.(type) {
	case map[string]any:
		fields, _ := live.(map[string]any)
		for name, wanted := range intent {
			got, present := fields[name]
			if m, isMap := wanted.(map[string]any); present && got == nil && isMap && len(m) == 0 || storedAsNull(wanted, got) {
				return true
			}
		}
	case []any:
		items, _ := live.([]any)
		for i := range min(len(items), len(intent)) {
			if storedAsNull(intent[i], items[i]) {
				return true
			}
		}
	}
	return false
}
