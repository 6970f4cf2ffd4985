package importer

import (
	"cmp"
	"encoding/json"
	"strings"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/composite"
)

// xrdSpec is the spec of a CompositeResourceDefinition, v1 or v2.
type xrdSpec struct {
	v1alpha1.ClaimDefinitionSpec `json:",inline"`
	Scope                        string                `json:"scope"`
	RevisionSelector             *metav1.LabelSelector `json:"defaultCompositionRevisionSelector"`
	Versions                     []struct {
		v1alpha1.DefinitionVersion `json:",inline"`
		Subresources               map[string]json.RawMessage `json:"subresources"`
	} `json:"versions"`
}

// definition is a converted CompositeResourceDefinition.
type definition struct {
	v1alpha1.ClaimDefinition
	// namespaced is true if the input's composite kind has become the claim kind.
	namespaced bool
	schema     *extv1.JSONSchemaProps
}

func (r *run) definition(s site) {
	meta, spec, ok := open[xrdSpec](s)
	d := &definition{}
	if spec != nil {
		// Even a faulty definition is registered, so that its claims are not reported as well.
		d.ObjectMeta, d.Spec = meta, spec.ClaimDefinitionSpec
		r.definitions[schema.GroupKind{Group: spec.Group, Kind: spec.Names.Kind}] = d
		if spec.ClaimNames != nil {
			r.definitions[schema.GroupKind{Group: spec.Group, Kind: spec.ClaimNames.Kind}] = d
		}
	}
	if !ok {
		return
	}
	problems := len(r.problems)
	d.checkNames(s)
	d.takeVersions(s, spec)
	if spec.RevisionSelector != nil {
		s.at("spec.defaultCompositionRevisionSelector").lose(LossRevisions, "hubsync has no default for it, so set compositionRevisionSelector on each claim")
	}
	fallback := "Namespaced"
	if strings.HasPrefix(s.ref.Version, "v1") {
		fallback = "LegacyCluster"
	}
	switch scope := s.at("spec.scope"); cmp.Or(spec.Scope, fallback) {
	case "LegacyCluster", "Cluster":
	case "Namespaced":
		d.becomeClaim(scope)
	default:
		scope.fail("%q is not one of Namespaced, Cluster, LegacyCluster", spec.Scope)
	}
	if r.ComposedByMember {
		d.Spec.ComposedBy = v1alpha1.ComposedByMember
	}
	if len(r.problems) == problems {
		d.checkSchemas(s.at("spec"))
	}
	s.emit("ClaimDefinition", d.ObjectMeta, d.Spec)
}

func (d *definition) checkNames(s site) {
	check := func(field string, names *extv1.CustomResourceDefinitionNames) {
		if names != nil && (names.Kind == "" || names.Plural == "") {
			s.at("spec.%s", field).fail("kind and plural are required")
		}
	}
	check("names", &d.Spec.Names)
	check("claimNames", d.Spec.ClaimNames)
	if want := d.Spec.Names.Plural + "." + d.Spec.Group; d.Spec.Group == "" {
		s.at("spec.group").fail("a value is required")
	} else if d.Name != want {
		s.at("metadata.name").fail("must be %s, the plural and the group", want)
	}
}

func (d *definition) takeVersions(s site, spec *xrdSpec) {
	referenceable := 0
	for i, v := range spec.Versions {
		at := s.at("spec.versions[%d]", i)
		d.Spec.Versions = append(d.Spec.Versions, v.DefinitionVersion)
		if v.Name == "" {
			at.at("name").fail("a value is required")
		}
		if len(v.Subresources) > 0 {
			at.at("subresources").lose(LossFields, "a claim has no scale subresource")
		}
		if v.Referenceable {
			referenceable++
		}
	}
	if referenceable != 1 {
		s.at("spec.versions").fail("exactly one must be referenceable, not %d", referenceable)
	}
}

// checkSchemas builds the CRDs as the hub will.
func (d *definition) checkSchemas(s site) {
	_, err := composite.CRD(&d.ClaimDefinition)
	if err == nil && d.Spec.ClaimNames != nil {
		_, err = composite.ClaimCRD(&d.ClaimDefinition)
	}
	if err == nil {
		d.schema, err = composite.Schema(d.Referenceable())
	}
	if err != nil {
		s.failAt(err)
	}
}

// becomeClaim makes a namespaced composite kind the claim kind, so that its users' manifests stay as they are.
func (d *definition) becomeClaim(s site) {
	if s.run.ComposedByMember {
		s.fail("composedBy: Member needs a cluster-scoped composite kind")
		return
	}
	claim := d.Spec.Names
	d.namespaced = true
	d.Spec.ClaimNames = &claim
	d.Spec.Names = extv1.CustomResourceDefinitionNames{Kind: "X" + claim.Kind, Plural: "x" + claim.Plural}
	d.Name = d.Spec.Names.Plural + "." + d.Spec.Group
	s.note("%s is now a claim kind, and its composite kind is %s", claim.Kind, d.Spec.Names.Kind)
}
