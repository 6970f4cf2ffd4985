// Package references resolves a composite's references to other composites on the same member.
package references

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/fieldpath"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
)

// Resolver resolves the references of one composite.
type Resolver struct {
	Applier apply.Applier
	// Store is the watch that shows the composite.
	Store *watch.Store
	// Target returns another composite, or nil.
	Target func(manifest.Ref) (*kube.Object, error)
	// NeedReady makes a target that is not Ready count as missing. It is for a composite that has made nothing yet.
	NeedReady bool
}

// Resolve applies the resolved values, and nothing else, to live under the references role. It returns the
// composite as it is then, and the targets by name. While one is missing it writes nothing, so earlier values stay.
func (r Resolver) Resolve(ctx context.Context, live *kube.Object, bound []v1alpha1.BoundReference) (*kube.Object, map[string]map[string]any, error) {
	var values any = map[string]any{}
	content := sync.OnceValue(live.Content)
	targets := make(map[string]map[string]any, len(bound))
	for _, reference := range bound {
		target, err := r.find(reference)
		if err != nil {
			return live, nil, err
		}
		targets[reference.Name] = target
		if len(reference.To) == 0 {
			continue
		}
		from, err := fieldpath.Parse(reference.FromFieldPath)
		if err != nil {
			return live, nil, fmt.Errorf("references[%s].fromFieldPath: %w", reference.Name, err)
		}
		value, _ := from.Get(target)
		if value == nil {
			return live, nil, waiting(reference, "has no "+reference.FromFieldPath+" yet")
		}
		if values, err = put(values, content(), reference.To, value); err != nil {
			return live, nil, fmt.Errorf("references[%s]: %w", reference.Name, err)
		}
	}
	applier := r.Applier
	applier.Role = v1alpha1.RoleReferences
	body, _ := values.(map[string]any)
	live, err := applier.Share(ctx, r.Store, live, body)
	return live, targets, err
}

func (r Resolver) find(reference v1alpha1.BoundReference) (map[string]any, error) {
	target, err := r.Target(manifest.Ref{GroupVersionKind: reference.Type.GroupVersionKind(), Name: reference.Composite})
	switch {
	case err != nil:
		return nil, err
	case target == nil:
		return nil, waiting(reference, "is not on this member yet")
	}
	if r.NeedReady {
		if report := composite.ReportOf(target); !report.Ready || report.Digest != target.Digest() {
			return nil, waiting(reference, "is not Ready yet")
		}
	}
	return composite.Visible(target), nil
}

func waiting(reference v1alpha1.BoundReference, why string) error {
	return problem.New(v1alpha1.ReasonWaiting, "the reference %s waits for %s, which %s", reference.Name, reference.Claim, why)
}

// put returns into with a value at the end of the steps. Of a list's item it names only the key.
// Items keep the order that they have in live, as an apply would otherwise impose its own.
func put(into, live any, steps []v1alpha1.Step, value any) (any, error) {
	if len(steps) == 0 {
		return value, nil
	}
	var err error
	if step := steps[0]; step.Key == nil {
		fields, _ := into.(map[string]any)
		liveFields, _ := live.(map[string]any)
		value, err = put(fields[step.Field], liveFields[step.Field], steps[1:], value)
		return apply.Set(fields, value, step.Field), err
	}
	var key map[string]any
	if err := utiljson.Unmarshal(steps[0].Key.Raw, &key); err != nil {
		return nil, err
	}
	items, _ := into.([]any)
	liveItems, _ := live.([]any)
	place := func(in []any, of any) int {
		wanted, _ := of.(map[string]any)
		return slices.IndexFunc(in, func(item any) bool {
			fields, _ := item.(map[string]any)
			for name := range key {
				if !equality.Semantic.DeepEqual(fields[name], wanted[name]) {
					return false
				}
			}
			return true
		})
	}
	at, livePlace := place(items, key), place(liveItems, key)
	if at < 0 {
		at, _ = slices.BinarySearchFunc(items, livePlace, func(item any, target int) int { return place(liveItems, item) - target })
		items = slices.Insert(items, at, any(key))
	}
	if live = nil; livePlace >= 0 {
		live = liveItems[livePlace]
	}
	items[at], err = put(items[at], live, steps[1:], value)
	return items, err
}
