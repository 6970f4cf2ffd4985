package conversion

import (
	"math"
	"slices"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"

	"hubsync.dev/hubsync/sync/fieldpath"
	"hubsync.dev/hubsync/sync/render/expr"
)

// props is a schema. A nil one allows anything.
type props = extv1.JSONSchemaProps

// fieldOf returns the schema of an object's field, and whether the API server keeps that field.
func fieldOf(schema *props, name string) (*props, bool) {
	if schema == nil {
		return nil, true
	}
	if property, ok := schema.Properties[name]; ok {
		return &property, true
	}
	if schema.AdditionalProperties != nil {
		return schema.AdditionalProperties.Schema, true
	}
	return nil, ptr.Deref(schema.XPreserveUnknownFields, false)
}

func itemsOf(schema *props) *props {
	if schema == nil || schema.Items == nil {
		return nil
	}
	return schema.Items.Schema
}

func schemaAt(schema *props, path fieldpath.Path) (*props, bool) {
	for _, segment := range path {
		var ok bool
		if schema != nil && schema.Type == "array" {
			schema, ok = itemsOf(schema), segment.Kind != fieldpath.Field
		} else {
			schema, ok = fieldOf(schema, segment.Field)
		}
		if !ok {
			return nil, false
		}
	}
	return schema, true
}

// conform removes from a value, in place, the fields that a schema lacks or gives another type; misfit hears of the latter.
// It returns why the value itself does not fit, if it does not.
func conform(value any, schema *props, path fieldpath.Path, misfit func(fieldpath.Path, string)) string {
	if schema == nil || value == nil && schema.Nullable {
		return ""
	}
	if !fits(value, schema) {
		return "is of another type"
	}
	switch v := value.(type) {
	case map[string]any:
		for name, child := range v {
			if schema.XEmbeddedResource && slices.Contains(envelope, name) {
				continue
			}
			field, known := fieldOf(schema, name)
			below := append(path, fieldpath.Segment{Field: name}) //nolint:gocritic // misfit does not keep the path
			if !known {
				delete(v, name)
			} else if why := conform(child, field, below, misfit); why != "" {
				if delete(v, name); misfit != nil && child != nil {
					misfit(below, why)
				}
			}
		}
	case []any:
		for i, item := range v {
			if conform(item, itemsOf(schema), append(path, fieldpath.Segment{Kind: fieldpath.Index, Index: i}), misfit) != "" {
				return "has items of another type"
			}
			// Server-side apply cannot read an object that has such an item.
			fields, _ := item.(map[string]any)
			for _, key := range schema.XListMapKeys {
				if field, _ := fieldOf(itemsOf(schema), key); fields[key] == nil && (field == nil || field.Default == nil) {
					return "needs " + key + " in each item"
				}
			}
		}
	}
	return ""
}

func fits(value any, schema *props) bool {
	kind := expr.KindOf(value)
	if number, ok := value.(float64); ok && number == math.Trunc(number) {
		kind = expr.Int
	}
	if schema.XIntOrString {
		return kind == expr.Int || kind == expr.String
	}
	return value != nil && (&expr.Type{Kind: kind}).Fits(expr.Kind(schema.Type))
}

// FillDefaults gives a value, in place, the defaults of its schema.
func FillDefaults(value any, schema *extv1.JSONSchemaProps) {
	if schema == nil {
		return
	}
	switch v := value.(type) {
	case map[string]any:
		for name, property := range schema.Properties {
			var preset any
			if _, set := v[name]; !set && property.Default != nil && json.Unmarshal(property.Default.Raw, &preset) == nil {
				v[name] = preset
			}
		}
		for name, child := range v {
			field, _ := fieldOf(schema, name)
			FillDefaults(child, field)
		}
	case []any:
		for _, item := range v {
			FillDefaults(item, itemsOf(schema))
		}
	}
}

// shape is the part of a schema that decides what is stored.
type shape struct {
	kind                                  string
	open, nullable, intOrString, embedded bool
	keys                                  []string
	fields                                map[string]*shape
	items, others                         *shape
}

func shapeOf(schema *props) *shape {
	if schema == nil {
		return nil
	}
	s := &shape{
		kind: schema.Type, nullable: schema.Nullable, intOrString: schema.XIntOrString, embedded: schema.XEmbeddedResource,
		keys: schema.XListMapKeys, fields: map[string]*shape{}, items: shapeOf(itemsOf(schema)),
	}
	others, open := fieldOf(schema, "")
	s.others, s.open = shapeOf(others), open
	for name, property := range schema.Properties {
		s.fields[name] = shapeOf(&property)
	}
	return s
}
