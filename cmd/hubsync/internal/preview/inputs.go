package preview

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/fieldpath"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/render"
)

// keys returns the content of a Secret or ConfigMap of the hub.
func (w *world) keys(kind schema.GroupVersionKind, ref v1alpha1.ObjectRef) (map[string][]byte, error) {
	id := manifest.ID{GroupKind: kind.GroupKind(), Namespace: cmp.Or(ref.Namespace, v1alpha1.SystemNamespace), Name: ref.Name}
	object := w.others.find(id)
	if object == nil {
		return nil, fmt.Errorf("%s is not in the files; add it with -f", id)
	}
	object, err := manifest.Tidy(object)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", id, err)
	}
	keys := map[string][]byte{}
	for _, field := range []string{"data", "binaryData"} {
		entries, _ := object[field].(map[string]any)
		for key, value := range entries {
			text, ok := value.(string)
			if !ok {
				return nil, fmt.Errorf("%s: %s[%s]: must be a string; put it in quotes", id, field, key)
			}
			if keys[key] = []byte(text); kind == manifest.SecretKind || field == "binaryData" {
				if keys[key], err = base64.StdEncoding.DecodeString(text); err != nil {
					return nil, fmt.Errorf("%s: %s[%s]: is not base64", id, field, key)
				}
			}
		}
	}
	return keys, nil
}

// content is what a revision of the blueprint would hold.
func (w *world) content(blueprint v1alpha1.Blueprint) (*v1alpha1.Content, error) {
	content := &v1alpha1.Content{Blueprint: blueprint, Manifests: map[string][]byte{}}
	for _, r := range blueprint.Resources {
		if r.ManifestsFrom == nil {
			continue
		}
		var yaml []byte
		keys, err := w.keys(manifest.ConfigMapKind, r.ManifestsFrom.ConfigMapRef)
		if err == nil {
			yaml, err = render.ManifestsOf(r.ManifestsFrom, keys)
		}
		if err == nil {
			content.Manifests[r.Name], err = render.PackManifests(yaml)
		}
		if err != nil {
			return nil, &render.Error{Resource: r.Name, Field: "manifestsFrom", Err: err}
		}
	}
	return content, nil
}

func (w *world) inputs(blueprint v1alpha1.Blueprint) (map[string]map[string][]byte, error) {
	inputs := map[string]map[string][]byte{}
	for i, input := range blueprint.Inputs {
		kind, ref := manifest.SecretKind, input.SecretRef
		if ref == nil {
			kind, ref = manifest.ConfigMapKind, input.ConfigMapRef
		}
		var err error
		if inputs[input.Name], err = w.keys(kind, *ref); err != nil {
			return nil, fmt.Errorf("inputs[%d]: %w", i, err)
		}
	}
	return inputs, nil
}

// placeholders stand for the generated strings. They have the length and the alphabet of the real ones.
func placeholders(blueprint v1alpha1.Blueprint) map[string]string {
	const word = "PLACEHOLDER"
	generated := map[string]string{}
	for _, g := range blueprint.Generated {
		length := len(composite.Generate(g))
		generated[g.Name] = strings.Repeat(word, length/len(word)+1)[:length]
	}
	return generated
}

var errNotYet = errors.New("is not there yet; give it with --observed")

// references finds the composites that the subject refers to, and copies the values that its definition asks for.
func (w *world) references(s *subject) (map[string]map[string]any, error) {
	found := map[string]map[string]any{}
	if s.definition == nil || s.claim == nil {
		return found, nil
	}
	for _, reference := range s.definition.Spec.References {
		target, err := w.target(s, reference)
		if target != nil && reference.FromFieldPath != "" {
			err = copyValue(s, reference, target)
		}
		if err != nil {
			return nil, fmt.Errorf("references[%s]: %w", reference.Name, err)
		}
		if target != nil {
			found[reference.Name] = target
		}
	}
	return found, nil
}

// target returns the composite of the claim that the subject names or selects, or nil.
func (w *world) target(s *subject, reference v1alpha1.Reference) (map[string]any, error) {
	name, err := fieldAt[string](s.composite, reference.RefField, "name")
	if err != nil {
		return nil, err
	}
	selector, err := fieldAt[map[string]any](s.composite, reference.SelectorField, "matchLabels")
	if err != nil || name == "" && selector == nil {
		return nil, err
	}
	wanted := labels.Set{}
	for key, value := range selector {
		wanted[key] = fmt.Sprint(value)
	}
	kind := schema.ParseGroupKind(reference.Kind)
	kind.Group = cmp.Or(kind.Group, s.definition.Spec.Group)
	var claim *unstructured.Unstructured
	for _, object := range slices.Concat(w.live.byKind[kind], w.others.byKind[kind]) {
		c := &unstructured.Unstructured{Object: object}
		matches := c.GetName() == name || name == "" && wanted.AsSelector().Matches(labels.Set(c.GetLabels()))
		if matches && cmp.Or(c.GetNamespace(), w.namespace) == s.claim.Namespace &&
			(claim == nil || c.GetName() < claim.GetName()) {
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

// fieldAt returns a field of the map at a path, or nothing if the path is empty or leads nowhere.
func fieldAt[T any](m map[string]any, text, field string) (value T, err error) {
	if text == "" {
		return value, nil
	}
	path, err := fieldpath.Parse(text)
	if err != nil {
		return value, err
	}
	found, _ := append(path, fieldpath.Fields(field)...).Get(m)
	value, _ = found.(T)
	return value, nil
}

func copyValue(s *subject, reference v1alpha1.Reference, target map[string]any) error {
	from, err := fieldpath.Parse(reference.FromFieldPath)
	if err != nil {
		return fmt.Errorf("fromFieldPath: %w", err)
	}
	to, err := fieldpath.Parse(reference.ToFieldPath)
	if err != nil {
		return fmt.Errorf("toFieldPath: %w", err)
	}
	value, ok := from.Get(target)
	if !ok {
		return fmt.Errorf("%s of the %s %w", from, reference.Kind, errNotYet)
	}
	return to.Set(s.composite, runtime.DeepCopyJSONValue(value))
}
