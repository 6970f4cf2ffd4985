package sandbox

import (
	"encoding/json"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// apply merges with the API server's own field manager.
func (b *Box) apply(c call, live *object) (*object, error) {
	applied := &object{}
	if err := utiljson.Unmarshal(c.body, &applied.Object); err != nil {
		return nil, err
	}
	gvk := applied.GroupVersionKind()
	shape, err := b.schemaOf(c, gvk)
	if err != nil {
		return nil, err
	}
	types := managedfields.NewDeducedTypeConverter()
	if shape != nil {
		if types, err = managedfields.NewTypeConverter(map[string]*spec.Schema{"object": shape}, true); err != nil {
			return nil, err
		}
	}
	manager, err := managedfields.NewDefaultCRDFieldManager(types, plain{}, plain{}, plain{}, gvk, gvk.GroupVersion(), c.subresource, nil)
	if err != nil {
		return nil, err
	}
	onto, _ := plain{}.New(gvk)
	if live != nil {
		onto = live.DeepCopy()
	}
	merged, err := manager.Apply(onto, applied, c.URL.Query().Get("fieldManager"), true)
	if err != nil {
		return nil, err
	}
	// Through JSON, the merger's own types of maps and numbers become those of a manifest.
	data, err := json.Marshal(merged)
	if err != nil {
		return nil, err
	}
	result := &object{}
	if err := utiljson.Unmarshal(data, &result.Object); err != nil {
		return nil, err
	}
	fillDefaults(result.Object, shape)
	return result, nil
}

// schemaOf returns that of a custom resource, or nil.
func (b *Box) schemaOf(c call, gvk schema.GroupVersionKind) (*spec.Schema, error) {
	if c.Group == "" {
		return nil, nil
	}
	found, err := b.get(call{Request: c.Request, key: key{GroupResource: crds, name: c.String()}, version: "v1"})
	if found == nil {
		if apierrors.IsForbidden(err) {
			err = nil
		}
		return nil, err
	}
	crd, err := asCRD(found)
	if err != nil {
		return nil, err
	}
	for _, version := range crd.Spec.Versions {
		if version.Name != gvk.Version || version.Schema == nil {
			continue
		}
		shape := &spec.Schema{}
		data, err := json.Marshal(version.Schema.OpenAPIV3Schema)
		if err := errors.Join(err, json.Unmarshal(data, shape)); err != nil {
			return nil, err
		}
		shape.SetProperty("metadata", spec.Schema{})
		shape.AddExtension("x-kubernetes-group-version-kind", []any{map[string]any{"group": gvk.Group, "version": gvk.Version, "kind": gvk.Kind}})
		return shape, nil
	}
	return nil, nil
}

func fillDefaults(value any, shape *spec.Schema) {
	if shape == nil {
		return
	}
	switch value := value.(type) {
	case map[string]any:
		for name, property := range shape.Properties {
			if _, set := value[name]; !set && property.Default != nil {
				var fresh any
				data, _ := json.Marshal(property.Default) // it was read from JSON
				_ = utiljson.Unmarshal(data, &fresh)
				value[name] = fresh
			}
		}
		for name, field := range value {
			if property, known := shape.Properties[name]; known {
				fillDefaults(field, &property)
			} else if shape.AdditionalProperties != nil {
				fillDefaults(field, shape.AdditionalProperties.Schema)
			}
		}
	case []any:
		for i := 0; i < len(value) && shape.Items != nil; i++ {
			fillDefaults(value[i], shape.Items.Schema)
		}
	}
}

// plain is the scheme of objects that have one version and no defaults.
type plain struct{ runtime.ObjectConvertor }

func (plain) Default(runtime.Object) {}

func (plain) New(gvk schema.GroupVersionKind) (runtime.Object, error) {
	o := &object{}
	o.SetGroupVersionKind(gvk)
	return o, nil
}

func (plain) ConvertToVersion(in runtime.Object, _ runtime.GroupVersioner) (runtime.Object, error) {
	return in, nil
}
