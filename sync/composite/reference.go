package composite

import (
	"errors"
	"fmt"
	"slices"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/fieldpath"
	"hubsync.dev/hubsync/sync/kube"
)

// walkSchema follows a path, calls each with every schema that a step leaves, and keeps what that changes.
func walkSchema(schema *props, path fieldpath.Path, each func(*props, fieldpath.Segment) error) error {
	if len(path) == 0 {
		return nil
	}
	step := path[0]
	if err := each(schema, step); err != nil {
		return err
	}
	_, declared := schema.Properties[step.Field]
	switch {
	case schema.Type == "array" && step.Kind != fieldpath.Field && schema.Items != nil && schema.Items.Schema != nil:
		return walkSchema(schema.Items.Schema, path[1:], each)
	case step.Kind == fieldpath.Field && declared:
		var err error
		edit(schema, step.Field, func(p *props) { err = walkSchema(p, path[1:], each) })
		return err
	case step.Kind == fieldpath.Field && schema.AdditionalProperties != nil && schema.AdditionalProperties.Schema != nil:
		return walkSchema(schema.AdditionalProperties.Schema, path[1:], each)
	}
	return fmt.Errorf("the schema has no %s there", path[:1])
}

func specPath(schema *props, field, text string, each func(*props, fieldpath.Segment) error) (fieldpath.Path, error) {
	path, err := fieldpath.Parse(text)
	if err == nil && (len(path) < 2 || path[0].Field != "spec") {
		err = errors.New("it must lie below spec")
	}
	if err == nil {
		err = walkSchema(schema, path, each)
	}
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", field, text, err)
	}
	return path, nil
}

func wildcards(path fieldpath.Path) int {
	return len(slices.DeleteFunc(slices.Clone(path), func(s fieldpath.Segment) bool { return s.Kind != fieldpath.Wildcard }))
}

// openForReference checks a reference against the composite's schema, and lets two managers fill its toFieldPath:
// as each writes in its turn, nothing on the way there can be required.
func openForReference(schema *props, r v1alpha1.Reference) error {
	var to fieldpath.Path
	if r.ToFieldPath != "" {
		if _, err := fieldpath.Parse(r.FromFieldPath); err != nil {
			return fmt.Errorf("fromFieldPath: %w", err)
		}
		var err error
		inItem := false
		to, err = specPath(schema, "toFieldPath", r.ToFieldPath, func(p *props, step fieldpath.Segment) error {
			switch {
			case p.Type == "array" && len(p.XListMapKeys) == 0:
				return errors.New("it leads through a list that has no keys, which two managers cannot share; set x-kubernetes-list-type: map and x-kubernetes-list-map-keys")
			case p.Type == "array":
				keys := p.XListMapKeys
				p.Items.Schema.Required = slices.DeleteFunc(p.Items.Schema.Required, func(name string) bool { return !slices.Contains(keys, name) })
				p.MaxItems, p.XValidations = nil, nil
			case p.XMapType != nil && *p.XMapType == "atomic":
				return errors.New("it leads through an atomic map, which two managers cannot share")
			case !inItem:
				p.Required = slices.DeleteFunc(p.Required, func(name string) bool { return name == step.Field })
			}
			p.XValidations, p.OneOf, p.AnyOf = nil, nil, nil // the claim has passed them, and a resolved value beside its reference may not
			inItem = p.Type == "array"
			return nil
		})
		if err != nil {
			return err
		}
	}
	for field, text := range map[string]string{"refField": r.RefField, "selectorField": r.SelectorField} {
		if text == "" {
			continue
		}
		from, err := specPath(schema, field, text, func(*props, fieldpath.Segment) error { return nil })
		if err != nil {
			return err
		}
		if wildcards(from) != wildcards(to) {
			return fmt.Errorf("%s and toFieldPath must have the same number of [*]", field)
		}
	}
	return nil
}

// Steps turns a path into a claim, without wildcards, into one that names list items by their keys.
func Steps(schema *extv1.JSONSchemaProps, claim map[string]any, path fieldpath.Path) ([]v1alpha1.Step, error) {
	steps := make([]v1alpha1.Step, len(path))
	for i, segment := range path {
		if segment.Kind == fieldpath.Field {
			steps[i].Field = segment.Field
			if property, ok := schema.Properties[segment.Field]; ok || schema.AdditionalProperties == nil {
				schema = &property
			} else {
				schema = schema.AdditionalProperties.Schema
			}
			continue
		}
		found, _ := path[:i+1].Get(claim)
		item, ok := found.(map[string]any)
		if !ok || schema.Items == nil {
			return nil, fmt.Errorf("the claim has no %s to put the value in", path[:i+1])
		}
		key := map[string]any{}
		for _, name := range schema.XListMapKeys {
			key[name] = item[name]
		}
		raw, err := kube.Encode(key)
		if err != nil {
			return nil, err
		}
		steps[i].Key, schema = &runtime.RawExtension{Raw: raw}, schema.Items.Schema
	}
	return steps, nil
}
