package sandbox

import (
	"encoding/json"
	"errors"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"hubsync.dev/hubsync/sync/conversion"
)

// apply merges with the API server's own field manager.
func (b *Box) apply(c call, live *object) (*object, error) {
	applied := &object{}
	if err := utiljson.Unmarshal(c.body, &applied.Object); err != nil {
		return nil, err
	}
	gvk := applied.GroupVersionKind()
	props, err := b.schemaOf(c, gvk)
	if err != nil {
		return nil, err
	}
	types, err := typesOf(props, gvk)
	if err != nil {
		return nil, err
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
	conversion.FillDefaults(result.Object, props)
	return result, nil
}

// schemaOf returns that of a custom resource, or nil.
func (b *Box) schemaOf(c call, gvk schema.GroupVersionKind) (*extv1.JSONSchemaProps, error) {
	if c.Group == "" {
		return nil, nil
	}
	found, err := b.get(call{Request: c.Request, GroupResource: crds, name: c.String(), version: "v1"})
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
		if version.Name == gvk.Version && version.Schema != nil {
			return version.Schema.OpenAPIV3Schema, nil
		}
	}
	return nil, nil
}

// typesOf tells the field manager how a kind is merged. Without a schema that is deduced from each object.
func typesOf(props *extv1.JSONSchemaProps, gvk schema.GroupVersionKind) (managedfields.TypeConverter, error) {
	if props == nil {
		return managedfields.NewDeducedTypeConverter(), nil
	}
	shape := &spec.Schema{}
	data, err := json.Marshal(props)
	if err := errors.Join(err, json.Unmarshal(data, shape)); err != nil {
		return nil, err
	}
	shape.SetProperty("metadata", spec.Schema{})
	shape.AddExtension("x-kubernetes-group-version-kind", []any{map[string]any{"group": gvk.Group, "version": gvk.Version, "kind": gvk.Kind}})
	return managedfields.NewTypeConverter(map[string]*spec.Schema{"object": shape}, true)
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
