// Package conversion converts claims between the versions of their definition, and loses nothing on the way.
//
// Each step goes to or from the referenceable version. It maps the fields, then maps the result back and compares:
// whatever did not return is kept in annotations, and is put back by the opposite step unless it was edited in between.
package conversion

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/composite"
)

// Converter converts the claims of one definition. It is safe for concurrent use.
type Converter struct {
	group, referenceable string
	// forward leads from each other version to the referenceable one.
	forward map[string]*mapping
	own     ownFields
	needed  bool
}

// New compiles the conversions of a definition that has claims. An error starts with the field of its spec that is at fault.
func New(def *v1alpha1.ClaimDefinition) (*Converter, error) {
	crd, err := composite.ClaimCRD(def)
	if err != nil {
		return nil, err
	}
	c := &Converter{group: def.Spec.Group, referenceable: def.Referenceable().Name, forward: map[string]*mapping{}}
	if c.own, err = composite.ClaimFields(); err != nil {
		return nil, err
	}
	schemas := map[string]*props{}
	for _, version := range crd.Spec.Versions {
		schemas[version.Name] = version.Schema.OpenAPIV3Schema
		delete(schemas[version.Name].Properties, "metadata")
	}
	stored := side{c.referenceable, schemas[c.referenceable]}
	if stored.schema == nil {
		return nil, errors.New("versions: exactly one must be referenceable")
	}
	for _, version := range def.Spec.Versions {
		var fields []v1alpha1.FieldConversion
		if version.Conversion != nil {
			fields = version.Conversion.Fields
		}
		switch {
		case len(fields) > 0 && version.Referenceable:
			return nil, fmt.Errorf("versions[%s].conversion: this is the referenceable version; say on each other version how it maps to this one", version.Name)
		case len(fields) > 0 && def.Spec.Conversion != nil:
			return nil, fmt.Errorf("versions[%s].conversion has no effect beside spec.conversion; remove one of them", version.Name)
		case version.Referenceable:
			continue
		}
		other := side{version.Name, schemas[version.Name]}
		if c.forward[version.Name], err = newMapping(other, stored, fields, c.own); err != nil {
			return nil, fmt.Errorf("versions[%s].conversion.%w", version.Name, err)
		}
		// A version that is not served and has no schema is a former one, which only managedFields may still name.
		if version.Served || version.Schema != nil {
			c.needed = c.needed || len(fields) > 0 || !reflect.DeepEqual(shapeOf(other.schema), shapeOf(stored.schema))
		}
	}
	c.needed = c.needed && def.Spec.Conversion == nil
	return c, nil
}

// Needed reports whether converting is up to hubsync, and takes more than changing apiVersion.
func (c *Converter) Needed() bool { return c.needed }

// Convert returns a claim in another version, and leaves the given one as it is.
//
// A value that cannot be converted is no error, since one such claim would make all of its kind unreadable.
// It is kept like any other, and Unconverted tells of it.
func (c *Converter) Convert(claim map[string]any, version string) (map[string]any, error) {
	object := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(claim)}
	from := object.GroupVersionKind().Version
	for _, name := range []string{from, version} {
		if name != c.referenceable && c.forward[name] == nil {
			return nil, fmt.Errorf("the definition has no version %q", name)
		}
	}
	if from == version {
		return object.Object, nil
	}
	annotations := object.GetAnnotations()
	kept := slices.DeleteFunc(readKept(annotations), func(e entry) bool { return c.own.has(e.Path[0].field, e.Path[min(1, len(e.Path)-1)].field) })
	body, aside := c.own.split(object.Object)
	var failed *failure
	if m := c.forward[from]; m != nil {
		body, kept, failed = m.step(body, kept)
	}
	if m := c.forward[version]; m != nil {
		body, kept, _ = m.back.step(body, kept)
		failed = nil
	}
	object.Object = join(body, aside)
	annotations, err := writeKept(annotations, kept, failed)
	if err != nil {
		return nil, fmt.Errorf("convert %s/%s to %s: %w", object.GetNamespace(), object.GetName(), version, err)
	}
	// The API server also converts the parts of an object that a manager owns, and wants metadata on each.
	if _, ok := object.Object["metadata"].(map[string]any); !ok {
		object.Object["metadata"] = map[string]any{}
	}
	object.SetAnnotations(annotations)
	object.SetAPIVersion(schema.GroupVersion{Group: c.group, Version: version}.String())
	return object.Object, nil
}

// step converts a body. It uses up the entries of the version that it arrives at, and makes those of the one that it leaves.
func (m *mapping) step(body map[string]any, kept []entry) (map[string]any, []entry, *failure) {
	out, failures := m.apply(body)
	restore(out, m.to.schema, slices.DeleteFunc(slices.Clone(kept), func(e entry) bool { return e.Version != m.to.version }))
	conform(out, m.to.schema, nil, nil)

	// The API server fills in defaults before the way back, and that must not count as an edit.
	defaulted := runtime.DeepCopyJSON(out)
	FillDefaults(defaulted, m.to.schema)
	plain, _ := m.back.apply(out)
	filled, _ := m.back.apply(defaulted)
	d := differ{mapping: m.back}
	d.compare(nil, 0, m.from.schema, present(body), [2]slot{present(plain), present(filled)})

	kept = slices.DeleteFunc(kept, func(e entry) bool { return e.Version == m.to.version || e.Version == m.from.version })
	return out, append(kept, d.entries...), firstFailure(failures, out, defaulted)
}

// ownFields are the fields of spec and status that hubsync adds to every version.
type ownFields map[string][]string

func (o ownFields) has(part, name string) bool {
	return slices.Contains(envelope, part) || slices.Contains(o[part], name)
}

var envelope = []string{"apiVersion", "kind", "metadata"}

// split takes an object apart into the fields that its definition declares, and all others.
func (o ownFields) split(object map[string]any) (body, aside map[string]any) {
	aside = map[string]any{}
	move := func(from, to map[string]any, names []string) {
		for _, name := range names {
			if value, ok := from[name]; ok {
				to[name] = value
				delete(from, name)
			}
		}
	}
	move(object, aside, envelope)
	for part, names := range o {
		if fields, ok := object[part].(map[string]any); ok {
			own := map[string]any{}
			move(fields, own, names)
			aside[part] = own
		}
	}
	return object, aside
}

func join(body, aside map[string]any) map[string]any {
	for name, value := range aside {
		own, _ := value.(map[string]any)
		if fields, ok := body[name].(map[string]any); ok {
			maps.Copy(fields, own)
		} else {
			body[name] = value
		}
	}
	return body
}
