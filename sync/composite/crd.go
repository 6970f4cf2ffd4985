package composite

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/crds"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
)

type props = extv1.JSONSchemaProps

// Schema returns a version's schema as its author wrote it, with spec and status present.
func Schema(version v1alpha1.DefinitionVersion) (*extv1.JSONSchemaProps, error) {
	schema := &props{}
	if version.Schema != nil && len(version.Schema.OpenAPIV3Schema.Raw) > 0 {
		if err := json.Unmarshal(version.Schema.OpenAPIV3Schema.Raw, schema); err != nil {
			return nil, fmt.Errorf("versions[%s].schema.openAPIV3Schema: %w", version.Name, err)
		}
	}
	schema.Type = "object"
	for _, part := range []string{"spec", "status"} {
		edit(schema, part, func(p *props) { p.Type = cmp.Or(p.Type, "object") })
	}
	return schema, nil
}

// edit changes a property, which it adds if need be.
func edit(schema *props, name string, change func(*props)) {
	if schema.Properties == nil {
		schema.Properties = map[string]props{}
	}
	property := schema.Properties[name]
	change(&property)
	schema.Properties[name] = property
}

// visit calls change on a schema and on all that it holds.
func visit(schema *props, change func(*props)) {
	change(schema)
	for name := range schema.Properties {
		edit(schema, name, func(p *props) { visit(p, change) })
	}
	if schema.Items != nil && schema.Items.Schema != nil {
		visit(schema.Items.Schema, change)
	}
	if schema.AdditionalProperties != nil && schema.AdditionalProperties.Schema != nil {
		visit(schema.AdditionalProperties.Schema, change)
	}
}

// templateSchema is where claims get the schemas of placement and status from, so that each is written once.
var templateSchema = sync.OnceValues(func() (*props, error) {
	data, err := crds.Files.ReadFile("hubsync.dev_clustertemplates.yaml")
	if err != nil {
		return nil, err
	}
	var crd extv1.CustomResourceDefinition
	if err := yaml.Unmarshal(data, &crd); err != nil {
		return nil, err
	}
	return crd.Spec.Versions[0].Schema.OpenAPIV3Schema, nil
})

func nameRef(description string) props {
	return props{Type: "object", Description: description, Required: []string{"name"}, Properties: map[string]props{
		"name": {Type: "string", MinLength: new(int64(1)), MaxLength: new(int64(253))},
	}}
}

// claimFields are the fields that hubsync adds to a claim's spec.
func claimFields(template *props) map[string]props {
	placement := template.Properties["spec"].Properties["placement"]
	placement.Description = "Placement chooses the members. Unset uses the definition's defaultPlacement, or else one member."
	selector := func(description string) props {
		s := placement.Properties["clusterSelector"]
		s.Description = description
		return s
	}
	return map[string]props{
		"placement":                   placement,
		"compositionRef":              nameRef("CompositionRef names the Composition. Left unset, it is filled in with the one that was chosen."),
		"compositionSelector":         selector("CompositionSelector chooses a Composition by its labels, while compositionRef is unset."),
		"compositionRevisionRef":      nameRef("CompositionRevisionRef names the revision to use under the update policy Manual."),
		"compositionRevisionSelector": selector("CompositionRevisionSelector follows the latest revision that has these labels."),
		"writeConnectionSecretToRef":  nameRef("WriteConnectionSecretToRef names the Secret, beside the claim, that gets its connection details."),
		"compositionUpdatePolicy": {
			Type: "string", Enum: []extv1.JSON{{Raw: []byte(`"Automatic"`)}, {Raw: []byte(`"Manual"`)}},
			Description: "CompositionUpdatePolicy is Automatic, to follow new revisions, or Manual, to keep the one in use.",
		},
	}
}

// reserved are the names that a definition cannot give a meaning of its own.
var reserved = map[string][]string{
	"spec":   {"placement", v1alpha1.CompositeField},
	"status": {"clusters", "placedClusters", "readyClusters", "heldRemovals", v1alpha1.CompositeField},
}

// ClaimFields names the fields that hubsync adds to a claim, by "spec" and "status". They are the same in every version.
func ClaimFields() (map[string][]string, error) {
	template, err := templateSchema()
	if err != nil {
		return nil, err
	}
	return map[string][]string{
		"spec":   slices.Collect(maps.Keys(claimFields(template))),
		"status": slices.Collect(maps.Keys(template.Properties["status"].Properties)),
	}, nil
}

// ClaimCRD returns the CRD of a definition's claims.
func ClaimCRD(def *v1alpha1.ClaimDefinition) (*extv1.CustomResourceDefinition, error) {
	template, err := templateSchema()
	if err != nil {
		return nil, err
	}
	crd := newCRD(def, *def.Spec.ClaimNames, extv1.NamespaceScoped, "claim")
	crd.Spec.Conversion = def.Spec.Conversion
	for _, version := range def.Spec.Versions {
		schema, err := Schema(version)
		if err != nil {
			return nil, err
		}
		for _, part := range []string{"spec", "status"} {
			for _, name := range reserved[part] {
				if _, taken := schema.Properties[part].Properties[name]; taken {
					return nil, fmt.Errorf("versions[%s].schema: %s.%s is hubsync's own field; give yours another name", version.Name, part, name)
				}
			}
		}
		if !version.Served && version.Schema == nil {
			// Fields that were set through a former version are still looked up in it.
			visit(schema, func(p *props) { p.XPreserveUnknownFields = new(true) })
		}
		edit(schema, "spec", func(spec *props) {
			addProperties(spec, claimFields(template))
			// So that the spec's defaults and required fields hold for a claim that has no spec at all.
			if len(spec.Required) > 0 {
				schema.Required = append(slices.DeleteFunc(schema.Required, func(s string) bool { return s == "spec" }), "spec")
			} else if spec.Default == nil && len(spec.XValidations)+len(spec.OneOf)+len(spec.AnyOf)+len(spec.AllOf) == 0 && spec.MinProperties == nil {
				spec.Default = &extv1.JSON{Raw: []byte("{}")}
			}
		})
		edit(schema, "status", func(status *props) {
			// The definition's own fields stand here only while there is one member, and only as that reports them.
			for name := range status.Properties {
				edit(status, name, func(p *props) { p.Default = nil })
			}
			status.Required, status.XValidations, status.Default = nil, nil, template.Properties["status"].Default
			addProperties(status, template.Properties["status"].Properties)
		})
		crd.Spec.Versions = append(crd.Spec.Versions, newVersion(version, schema,
			extv1.CustomResourceColumnDefinition{Name: "Clusters", Type: "integer", JSONPath: ".status.placedClusters"}))
	}
	return crd, nil
}

// CRD returns the CRD of a definition's composites.
func CRD(def *v1alpha1.ClaimDefinition) (*extv1.CustomResourceDefinition, error) {
	version := def.Referenceable()
	schema, err := Schema(version)
	if err != nil {
		return nil, err
	}
	// A value that is owned and stored whole costs the API server least, and cannot be refused halfway.
	whole := props{Type: "object", XPreserveUnknownFields: new(true), XMapType: new("atomic")}
	delete(schema.Properties, "metadata") // its rules are for the claim's name
	schema.XValidations, schema.Properties["status"] = nil, whole
	edit(schema, "spec", func(spec *props) {
		// A composite can skip some of its claim's edits, so the step that it makes may be one that no claim may.
		visit(spec, func(p *props) {
			p.XValidations = slices.DeleteFunc(p.XValidations, func(r extv1.ValidationRule) bool { return strings.Contains(r.Rule, "oldSelf") })
		})
		addProperties(spec, map[string]props{
			v1alpha1.CompositeField: whole, "compositionRef": whole, "compositionSelector": whole, "compositionRevisionRef": whole,
			"compositionRevisionSelector": whole, "writeConnectionSecretToRef": whole, "compositionUpdatePolicy": {Type: "string"},
		})
	})
	for _, reference := range def.Spec.References {
		if err := openForReference(schema, reference); err != nil {
			return nil, fmt.Errorf("references[%s]: %w", reference.Name, err)
		}
	}
	crd := newCRD(def, def.Spec.Names, extv1.ClusterScoped, "composite")
	version.Served, version.Deprecated, version.DeprecationWarning = true, false, nil
	crd.Spec.Versions = []extv1.CustomResourceDefinitionVersion{newVersion(version, schema,
		extv1.CustomResourceColumnDefinition{Name: "Revision", Type: "string", JSONPath: ".spec.hubsync.revision"})}
	return crd, nil
}

func addProperties(schema *props, added map[string]props) {
	if schema.Properties == nil {
		schema.Properties = map[string]props{}
	}
	maps.Copy(schema.Properties, added)
}

func newCRD(def *v1alpha1.ClaimDefinition, names extv1.CustomResourceDefinitionNames, scope extv1.ResourceScope, category string) *extv1.CustomResourceDefinition {
	if !slices.Contains(names.Categories, category) {
		names.Categories = append(slices.Clone(names.Categories), category)
	}
	crd := &extv1.CustomResourceDefinition{
		APIVersion: manifest.CRDKind.GroupVersion().String(), Kind: manifest.CRDKind.Kind,
		Name: names.Plural + "." + def.Spec.Group,
		Spec: extv1.CustomResourceDefinitionSpec{Group: def.Spec.Group, Names: names, Scope: scope},
	}
	if m := def.Spec.Metadata; m != nil {
		crd.Labels, crd.Annotations = m.Labels, m.Annotations
	}
	return crd
}

func newVersion(version v1alpha1.DefinitionVersion, schema *props, own extv1.CustomResourceColumnDefinition) extv1.CustomResourceDefinitionVersion {
	condition := func(name, kind, field string) extv1.CustomResourceColumnDefinition {
		return extv1.CustomResourceColumnDefinition{Name: name, Type: "string", JSONPath: fmt.Sprintf(".status.conditions[?(@.type=='%s')].%s", kind, field)}
	}
	return extv1.CustomResourceDefinitionVersion{
		Name: version.Name, Served: version.Served, Storage: version.Referenceable,
		Deprecated: version.Deprecated, DeprecationWarning: version.DeprecationWarning,
		Schema:       &extv1.CustomResourceValidation{OpenAPIV3Schema: schema},
		Subresources: &extv1.CustomResourceSubresources{Status: &extv1.CustomResourceSubresourceStatus{}},
		AdditionalPrinterColumns: slices.Concat(
			[]extv1.CustomResourceColumnDefinition{condition("Synced", "Synced", "status"), condition("Ready", "Ready", "status"), own, condition("Reason", "Ready", "reason")},
			version.AdditionalPrinterColumns,
			[]extv1.CustomResourceColumnDefinition{{Name: "Age", Type: "date", JSONPath: ".metadata.creationTimestamp"}},
		),
	}
}

// CRDManifest returns a CRD as a manifest to apply.
func CRDManifest(crd *extv1.CustomResourceDefinition) (map[string]any, error) {
	m, err := kube.ToManifest(crd)
	delete(m, "status")
	return m, err
}
