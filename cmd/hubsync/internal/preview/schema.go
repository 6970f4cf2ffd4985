package preview

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"hubsync.dev/hubsync/sync/render/expr"
)

// conform fills in a schema's defaults, drops the fields that it lacks and checks types, as an API server does.
// It warns of what else that would refuse. The server's own code for this would add 70 packages to every agent.
func conform(value any, schema *extv1.JSONSchemaProps, path string, warn func(string)) error {
	if schema == nil || value == nil {
		return nil
	}
	if got := expr.KindOf(value); !schema.XIntOrString && !(&expr.Type{Kind: got}).Fits(expr.Kind(schema.Type)) {
		return fmt.Errorf("%s: is of type %s, but the definition's schema says %s", path, got, schema.Type)
	}
	if err := checkEnum(value, schema.Enum); err != nil {
		warn(fmt.Sprintf("%s: %v, or the hub refuses it", path, err))
	}
	switch v := value.(type) {
	case map[string]any:
		return conformFields(v, schema, path, warn)
	case []any:
		for i := 0; i < len(v) && schema.Items != nil; i++ {
			if err := conform(v[i], schema.Items.Schema, fmt.Sprintf("%s[%d]", path, i), warn); err != nil {
				return err
			}
		}
	}
	return nil
}

func conformFields(m map[string]any, schema *extv1.JSONSchemaProps, path string, warn func(string)) error {
	for name, property := range schema.Properties {
		if value, set := m[name]; property.Default != nil && (!set || value == nil && !property.Nullable) {
			if err := kjson.Unmarshal(property.Default.Raw, &value); err != nil {
				return err
			}
			m[name] = value
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m)) {
		field, open := fieldSchema(schema, name)
		switch {
		case field == nil && !open:
			warn(path + "." + name + ": is not in the definition's schema, and is dropped")
			delete(m, name)
		case field != nil && m[name] == nil && !field.Nullable:
			delete(m, name)
		}
		if err := conform(m[name], field, path+"."+name, warn); err != nil {
			return err
		}
	}
	for _, name := range schema.Required {
		if _, set := m[name]; !set {
			warn(path + "." + name + ": must be set, or the hub refuses it")
		}
	}
	return nil
}

// fieldSchema returns the schema of a field. If there is none, open says whether the field is kept all the same.
func fieldSchema(schema *extv1.JSONSchemaProps, name string) (field *extv1.JSONSchemaProps, open bool) {
	if property, ok := schema.Properties[name]; ok {
		return &property, true
	}
	if schema.AdditionalProperties != nil {
		return schema.AdditionalProperties.Schema, true
	}
	return nil, schema.XPreserveUnknownFields != nil && *schema.XPreserveUnknownFields ||
		schema.XEmbeddedResource && slices.Contains([]string{"apiVersion", "kind", "metadata"}, name)
}

func checkEnum(value any, enum []extv1.JSON) error {
	var choices []string
	for _, choice := range enum {
		var allowed any
		if kjson.Unmarshal(choice.Raw, &allowed) == nil && reflect.DeepEqual(value, allowed) {
			return nil
		}
		choices = append(choices, string(choice.Raw))
	}
	if choices == nil {
		return nil
	}
	return fmt.Errorf("must be one of %s", strings.Join(choices, ", "))
}
