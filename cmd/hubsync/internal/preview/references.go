package preview

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/fieldpath"
)

var errNotYet = errors.New("is not there yet; give it with --observed")

// references finds the composites that the subject refers to, and copies the values that its definition asks for.
func (w *world) references(s *subject) (map[string]map[string]any, error) {
	found := map[string]map[string]any{}
	if s.definition == nil || s.claim == nil {
		return found, nil
	}
	for _, reference := range s.definition.Spec.References {
		for _, use := range composite.UsesOf(reference, s.composite) {
			target, err := w.target(s, use)
			if err == nil && use.FromFieldPath != "" {
				err = copyValue(s, use, target)
			}
			if err != nil {
				return nil, fmt.Errorf("references[%s]: %w", use.ID(), err)
			}
			found[use.ID()] = target
		}
	}
	return found, nil
}

// matcher returns the test for the claims that a use names or selects.
func matcher(use composite.Use, namespace string) (func(*unstructured.Unstructured) bool, error) {
	if use.BySelector {
		selector, err := use.Selector()
		return func(c *unstructured.Unstructured) bool { return selector.Matches(labels.Set(c.GetLabels())) }, err
	}
	name, err := use.Target(namespace)
	return func(c *unstructured.Unstructured) bool { return c.GetName() == name }, err
}

// target returns the composite of the first claim by name that a use leads to.
func (w *world) target(s *subject, use composite.Use) (map[string]any, error) {
	matches, err := matcher(use, s.claim.Namespace)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", use.Field, err)
	}
	kind := composite.ReferenceKind(s.definition.Spec.Group, use.Reference)
	var claim *unstructured.Unstructured
	for _, object := range slices.Concat(w.live.byKind[kind], w.others.byKind[kind]) {
		c := &unstructured.Unstructured{Object: object}
		itself := c.GetKind() == s.claim.Kind && c.GetName() == s.claim.Name
		if matches(c) && !itself && cmp.Or(c.GetNamespace(), w.namespace) == s.claim.Namespace && (claim == nil || c.GetName() < claim.GetName()) {
			claim = c.DeepCopy()
		}
	}
	if claim == nil {
		return nil, fmt.Errorf("the %s %w", kind.Kind, errNotYet)
	}
	claim.SetNamespace(s.claim.Namespace)
	compositeKind := claim.GroupVersionKind()
	if definition, _ := w.definitionOf(kind); definition != nil {
		compositeKind = definition.value.CompositeKind()
	}
	target := composite.FromClaim(w.hub, compositeKind, claim.Object)
	// A claim on one member shows that member's status fields as its own.
	target["status"] = claim.Object["status"]
	w.addServerFields(target)
	return target, nil
}

func copyValue(s *subject, use composite.Use, target map[string]any) error {
	from, err := fieldpath.Parse(use.FromFieldPath)
	if err != nil {
		return fmt.Errorf("fromFieldPath: %w", err)
	}
	to, err := use.To()
	if err != nil {
		return fmt.Errorf("toFieldPath: %w", err)
	}
	value, ok := from.Get(target)
	if !ok {
		return fmt.Errorf("%s of the %s %w", from, use.Kind, errNotYet)
	}
	return to.Set(s.composite, runtime.DeepCopyJSONValue(value))
}
