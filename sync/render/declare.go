package render

import (
	"errors"
	"fmt"
	"slices"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"hubsync.dev/hubsync/sync/render/expr"
)

// site is where expressions stand, which decides what they may read.
type site struct {
	*compiler
	// resource is nil in status and connectionDetails.
	resource *resource
	// item and self are nil where they are not defined.
	item, self *expr.Type
	// partial is set in status, where a field that fails or waits leaves the others standing.
	partial bool
}

type exprKey struct {
	source     string
	item, self *expr.Type
}

// compile compiles an expression, and notes the resources that it reads.
func (s *site) compile(source string) (*expr.Expr, error) {
	key := exprKey{source, s.item, s.self}
	e, ok := s.compiled[key]
	if !ok {
		var err error
		if e, err = expr.Compile(source, s.declare); err != nil {
			return nil, err
		}
		s.compiled[key] = e
	}
	for _, ref := range e.Reads {
		if ref.Variable == expr.Resources && s.resource != nil {
			s.resource.need(s.byName[ref.Name])
		}
		s.readsStatus = s.readsStatus || (ref.Variable == expr.Composite && e.Type.Origins()&expr.Observed != 0)
	}
	return e, nil
}

// bare compiles a field that holds one expression of one of the kinds, or nothing.
func (s *site) bare(field, text string, kinds ...expr.Kind) (*expr.Expr, error) {
	if text == "" {
		return nil, nil
	}
	source, err := expr.Bare(text)
	if err != nil {
		return nil, at(field, err)
	}
	e, err := s.compile(source)
	if err != nil {
		return nil, at(field, err)
	}
	if !slices.ContainsFunc(kinds, e.Type.Fits) {
		return nil, wrongResult(field, e, e.Type.Kind, kinds[0])
	}
	return e, nil
}

func wrongResult(field string, e *expr.Expr, got, want expr.Kind) error {
	if want == expr.Bool {
		return faultf(field, "%s is of type %s; it must be true or false", e, got)
	}
	return faultf(field, "%s is of type %s; it must be a list or a map", e, got)
}

var errNoClaim = errors.New("a ClusterTemplate has no claim and no spec; use values or cluster")

func (s *site) declare(ref expr.Ref) (*expr.Type, error) {
	switch ref.Variable {
	case expr.Item:
		if s.item == nil {
			return nil, errors.New("item is defined only in the template, ignoreFields and readyWhen of a resource with forEach")
		}
		return s.item, nil
	case expr.Self:
		if s.self == nil {
			return nil, errors.New("self is defined only in readyWhen")
		}
		return s.self, nil
	case expr.Spec, expr.Claim:
		if s.types != nil && s.types.Schema == nil {
			return nil, errNoClaim
		}
	case expr.Resources:
		r, ok := s.byName[ref.Name]
		if !ok {
			return nil, s.unknown(ref)
		}
		object := r.objectType()
		if r.several() {
			return &expr.Type{Kind: expr.List, Flow: object.Flow, Elem: object}, nil
		}
		return object, nil
	case expr.Inputs, expr.Generated, expr.References:
		return s.declareNamed(ref)
	}
	return s.variables[ref.Variable], nil
}

func (c *compiler) declareNamed(ref expr.Ref) (*expr.Type, error) {
	switch i := slices.Index(c.names(ref.Variable), ref.Name); {
	case ref.Variable == expr.References && (i >= 0 || c.types == nil):
		return &expr.Type{Kind: expr.Map, Flow: observed}, nil
	case i < 0:
		return nil, c.unknown(ref)
	case ref.Variable == expr.Generated:
		return &expr.Type{Kind: expr.String, Flow: expr.Secret}, nil
	case c.content.Inputs[i].SecretRef != nil:
		return stringMap(expr.Secret), nil
	}
	return stringMap(0), nil
}

// names lists what is declared under resources, inputs, generated or references.
func (c *compiler) names(variable expr.Variable) (names []string) {
	switch variable {
	case expr.Resources:
		for i := range c.content.Resources {
			names = append(names, c.content.Resources[i].Name)
		}
	case expr.Inputs:
		for _, input := range c.content.Inputs {
			names = append(names, input.Name)
		}
	case expr.Generated:
		for _, generated := range c.content.Generated {
			names = append(names, generated.Name)
		}
	case expr.References:
		if c.types != nil {
			names = c.types.References
		}
	}
	return names
}

func (c *compiler) unknown(ref expr.Ref) error {
	names := c.names(ref.Variable)
	for _, name := range names {
		if len(name) > len(ref.Name) && name[:len(ref.Name)+1] == ref.Name+"-" {
			return fmt.Errorf("%s has no %q; write a name with a hyphen as %s", ref.Variable, ref.Name, expr.Ref{Variable: ref.Variable, Name: name})
		}
	}
	return fmt.Errorf("%s has no %q; it has %s", ref.Variable, ref.Name, expr.Choices(names))
}

// observed is the flow of a live object. A tenant may have had a part in any of it.
const observed = expr.Observed | expr.Tenant

// objectType is the type of one live object of the resource.
func (r *resource) objectType() *expr.Type {
	if !r.hasSecret() {
		return &expr.Type{Kind: expr.Map, Flow: observed}
	}
	data := stringMap(observed | expr.Secret)
	return &expr.Type{
		Kind: expr.Map, Flow: data.Flow,
		Fields: map[string]*expr.Type{"data": data, "stringData": data},
		Elem:   &expr.Type{Flow: observed},
	}
}

func stringMap(flow expr.Flow) *expr.Type {
	return &expr.Type{Kind: expr.Map, Flow: flow, Elem: &expr.Type{Kind: expr.String, Flow: flow}}
}

func record(fields map[string]*expr.Type) *expr.Type {
	t := &expr.Type{Kind: expr.Map, Fields: fields, Closed: true}
	for _, field := range fields {
		t.Flow |= field.Flow
	}
	return t
}

// variableTypes gives the types of the variables that are the same at every site.
func variableTypes(types *Types) map[expr.Variable]*expr.Type {
	var schema *extv1.JSONSchemaProps
	if types != nil {
		schema = types.Schema
	}
	// The fields that hubsync adds to every composite.
	spec := partType(schema, "spec", expr.Tenant, "compositionRef", "compositionSelector", "compositionUpdatePolicy",
		"compositionRevisionRef", "compositionRevisionSelector", "writeConnectionSecretToRef")
	status := partType(schema, "status", observed, "conditions")
	text, texts := &expr.Type{Kind: expr.String, Flow: expr.Tenant}, stringMap(expr.Tenant)
	return map[expr.Variable]*expr.Type{
		expr.Spec: spec,
		expr.Composite: record(map[string]*expr.Type{
			"apiVersion": text, "kind": text, "spec": spec, "status": status,
			"metadata": {Kind: expr.Map, Flow: expr.Tenant, Fields: map[string]*expr.Type{"name": text, "uid": text, "labels": texts, "annotations": texts}},
		}),
		expr.Claim: record(map[string]*expr.Type{
			"apiVersion": text, "kind": text, "name": text, "namespace": text, "labels": texts, "annotations": texts,
		}),
		expr.Cluster: record(map[string]*expr.Type{"name": {Kind: expr.String}, "labels": stringMap(0), "values": {Kind: expr.Map}}),
		expr.Values:  {Kind: expr.Map},
	}
}

// partType gives the type of spec or status, with further fields of any type.
func partType(root *extv1.JSONSchemaProps, name string, flow expr.Flow, further ...string) *expr.Type {
	whole := expr.FromSchema(root, flow)
	t, ok := whole.Fields[name]
	if !ok {
		t = &expr.Type{Kind: expr.Map, Flow: flow, Closed: whole.Closed}
	}
	t.Unlisted = further
	return t
}
