package expr

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// Flow is a set of origins that had a part in a value.
type Flow uint8

// The origins.
const (
	// Tenant is what the author of a claim can change.
	Tenant Flow = 1 << iota
	// Observed is the state of a member, where a field may be missing because it is not there yet.
	Observed
	// Secret is a secret value.
	Secret
	// Digest is the sha256 of a secret value.
	Digest
)

// Kind is a type of OpenAPI.
type Kind string

// The kinds.
const (
	Any    Kind = ""
	String Kind = "string"
	Int    Kind = "integer"
	Number Kind = "number"
	Bool   Kind = "boolean"
	List   Kind = "array"
	Map    Kind = "object"
)

// Type is what is known of a value before it is evaluated.
type Type struct {
	Kind Kind
	// Flow holds the origins of the value and of all its parts.
	Flow Flow
	// Fields are the known fields of a map.
	Fields map[string]*Type
	// Elem is the type of a list's items, or of a map's other fields. With it, keys and length are not secret.
	Elem *Type
	// Closed says that a map has no other fields but Unlisted, which are of any type, and which no message offers.
	Closed   bool
	Unlisted []string

	// chosenBy holds the origins of the conditions and keys that chose this value. Its parts inherit them.
	chosenBy Flow
	optional bool
	// empty marks [] and {}, which say nothing of what else could stand in their place.
	empty bool
}

// FromSchema returns the type of the values that a structural schema allows.
func FromSchema(schema *extv1.JSONSchemaProps, flow Flow) *Type {
	t := &Type{Flow: flow}
	if schema == nil || schema.XIntOrString {
		return t
	}
	if !schema.Nullable {
		t.Kind = Kind(schema.Type)
	}
	if len(schema.Properties) > 0 {
		t.Fields = make(map[string]*Type, len(schema.Properties))
	}
	for name, property := range schema.Properties {
		t.Fields[name] = FromSchema(&property, flow)
	}
	switch {
	case schema.Items != nil:
		t.Elem = FromSchema(schema.Items.Schema, flow)
	case schema.AdditionalProperties != nil:
		t.Elem = FromSchema(schema.AdditionalProperties.Schema, flow)
	case schema.Type == string(Map):
		t.Closed = !schema.XEmbeddedResource && (schema.XPreserveUnknownFields == nil || !*schema.XPreserveUnknownFields)
	}
	return t
}

// Origins returns every origin that had a part in the value.
func (t *Type) Origins() Flow { return t.Flow | t.chosenBy }

// Field returns the type of a field, or says why there can be none.
func (t *Type) Field(name string) (*Type, error) {
	switch field, ok := t.Fields[name]; {
	case ok:
		return t.part(field), nil
	case t.Kind != Map && t.Kind != Any:
		return nil, fmt.Errorf("is of type %s, and has no field %q", t.Kind, name)
	case slices.Contains(t.Unlisted, name):
		return t.part(nil), nil
	case t.Closed && len(t.Fields) == 0:
		return nil, fmt.Errorf("has no field %q, nor any other", name)
	case t.Closed:
		return nil, fmt.Errorf("has no field %q; it has %s", name, Choices(slices.Collect(maps.Keys(t.Fields))))
	}
	return t.part(t.Elem), nil
}

// Choices lists the first few names, for a message.
func Choices(names []string) string {
	const most = 12
	names = slices.Sorted(slices.Values(names))
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// Each returns the type of item, when forEach goes over a value of this type.
func (t *Type) Each() *Type {
	value := t.element()
	switch {
	case t.Kind == Map || t.Fields != nil:
		key := &Type{Kind: String, Flow: t.outline()}
		return &Type{Kind: Map, Flow: t.Origins(), Closed: true, Fields: map[string]*Type{"key": key, "value": value}}
	case t.Kind == List:
		return value
	}
	return &Type{Flow: t.Origins()}
}

// Fits says whether a value of this type could be stored in a field of the kind.
func (t *Type) Fits(kind Kind) bool {
	return t.Kind == Any || kind == Any || t.Kind == kind || t.Kind == Int && kind == Number
}

// part returns the type of a part of t. That of an unknown part is nil.
func (t *Type) part(part *Type) *Type {
	if part == nil {
		return &Type{Flow: t.Flow, chosenBy: t.chosenBy}
	}
	return part.chosen(t.chosenBy)
}

// element returns the type of any one item or field.
func (t *Type) element() *Type {
	if t.Fields != nil {
		return t.part(nil)
	}
	return t.part(t.Elem)
}

func (t *Type) chosen(by Flow) *Type {
	if t.chosenBy|by == t.chosenBy {
		return t
	}
	c := *t
	c.chosenBy |= by
	return &c
}

func (t *Type) withOptional(optional bool) *Type {
	c := *t
	c.optional = optional
	return &c
}

// outline returns the origins of the keys and the length.
func (t *Type) outline() Flow {
	if t.Elem == nil {
		return t.Origins()
	}
	return t.Flow&^(Secret|Digest) | t.chosenBy
}

// either returns the type of a value that has one of two types.
func either(a, b *Type) *Type {
	switch {
	case a == b || b.empty:
		return a.chosen(b.chosenBy)
	case a.empty:
		return b.chosen(a.chosenBy)
	}
	return &Type{Flow: a.Origins() | b.Origins()}
}

// kindOf returns the kind that a value of a CEL type is stored as.
func kindOf(t *types.Type) Kind {
	switch t.Kind() {
	case types.StringKind, types.BytesKind, types.TimestampKind, types.DurationKind:
		return String
	case types.IntKind, types.UintKind:
		return Int
	case types.DoubleKind:
		return Number
	case types.BoolKind:
		return Bool
	case types.ListKind:
		return List
	case types.MapKind:
		return Map
	case types.OpaqueKind:
		if parameters := t.Parameters(); len(parameters) == 1 {
			return kindOf(parameters[0])
		}
	}
	return Any
}

// celType returns the type that the checker sees. An object is a map to it, so that it can be iterated,
// and can stand beside a map literal. A number is dyn, since JSON stores 2.0 as an int.
func (t *Type) celType() *types.Type {
	result := types.DynType
	switch t.Kind {
	case String:
		result = types.StringType
	case Int:
		result = types.IntType
	case Bool:
		result = types.BoolType
	case Map:
		result = types.NewMapType(types.StringType, types.DynType)
	case List:
		item := &Type{}
		if t.Elem != nil && (t.Elem.Kind == String || t.Elem.Kind == Int) {
			item.Kind = t.Elem.Kind
		}
		result = types.NewListType(item.celType())
	}
	if t.optional {
		return types.NewOptionalType(result)
	}
	return result
}

// celTypes lists all that celType returns.
func celTypes() []*types.Type {
	var all []*types.Type
	for _, t := range []*Type{
		{}, {Kind: String}, {Kind: Int}, {Kind: Bool}, {Kind: Map},
		{Kind: List}, {Kind: List, Elem: &Type{Kind: String}}, {Kind: List, Elem: &Type{Kind: Int}},
	} {
		all = append(all, t.celType(), t.withOptional(true).celType())
	}
	return all
}
