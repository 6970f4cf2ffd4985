package preview

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/conversion"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/render"
)

// placeholderUID stands for the uid that an API server would give.
const placeholderUID = "00000000-0000-0000-0000-000000000000"

// subject is a claim, composite or template, as a member would have it.
type subject struct {
	manifest.Document
	composite map[string]any
	claim     *v1alpha1.ClaimRef
	// definition is nil for a template, and for a composite that came without one. types is nil for the latter.
	definition *v1alpha1.ClaimDefinition
	types      *render.Types
	// blueprint is that of source, a Composition or the template.
	blueprint v1alpha1.Blueprint
	source    manifest.Document
}

func (w *world) subjects() ([]*subject, error) {
	var all []*subject
	var unknown []manifest.Document
	for _, d := range w.others.all {
		s, err := w.subject(d)
		switch ref := manifest.RefOf(d.Object); {
		case err != nil:
			return nil, err
		case s != nil:
			all = append(all, s)
		case ref.Group != "" && ref.GroupVersionKind != manifest.CRDKind:
			unknown = append(unknown, d)
		}
	}
	const unknownKind = "no ClaimDefinition in the files defines this kind"
	if len(all) == 0 && len(unknown) > 0 {
		return nil, fault(unknown[0], errors.New(unknownKind+"; add it with -f, or correct apiVersion and kind"))
	}
	if len(all) == 0 {
		return nil, errors.New("the files hold no claim, composite or ClusterTemplate; add one with -f")
	}
	for _, d := range unknown {
		w.note("warning", d, "skipped, since "+unknownKind)
	}
	return all, nil
}

// subject returns nil for a document that is none.
func (w *world) subject(d manifest.Document) (*subject, error) {
	ref := manifest.RefOf(d.Object)
	s := &subject{Document: d, source: d}
	definition, isClaim := w.definitionOf(ref.GroupKind())
	var err error
	switch {
	case ref.GroupVersionKind == v1alpha1.ClusterTemplateKind:
		var template v1alpha1.ClusterTemplate
		err = decode(d.Object, &template, kjson.DisallowUnknownFields)
		s.composite, s.types, s.blueprint = composite.FromClaim(w.hub, v1alpha1.TemplateInstanceKind, d.Object), &render.Types{}, template.Spec.Blueprint
	case definition != nil:
		s.types, err = w.types.get(definition.value, func() (*render.Types, error) { return typesOf(definition.value) })
		if err != nil {
			return nil, fault(definition.Document, err)
		}
		s.definition = definition.value
		err = w.instantiate(s, isClaim)
	case slices.ContainsFunc(w.compositions, func(c typed[v1alpha1.Composition]) bool {
		return c.value.Spec.CompositeTypeRef.GroupVersionKind().GroupKind() == ref.GroupKind()
	}):
		err = w.instantiate(s, false)
	default:
		return nil, nil
	}
	if err == nil && ref.Name == "" {
		err = errors.New("metadata.name: is required, and must be a string")
	}
	if err != nil {
		return nil, fault(d, err)
	}
	w.addServerFields(s.composite)
	return s, nil
}

func (w *world) definitionOf(kind schema.GroupKind) (_ *typed[v1alpha1.ClaimDefinition], isClaim bool) {
	for i, d := range w.definitions {
		if isClaim = d.value.ClaimKind().GroupKind() == kind; isClaim || d.value.CompositeKind().GroupKind() == kind {
			return &w.definitions[i], isClaim
		}
	}
	return nil, false
}

func typesOf(definition *v1alpha1.ClaimDefinition) (types *render.Types, err error) {
	if definition.Referenceable().Name == "" {
		return nil, errors.New("spec.versions: exactly one must be referenceable")
	}
	types = &render.Types{}
	for _, reference := range definition.Spec.References {
		types.References = append(types.References, reference.Name)
	}
	types.Schema, err = composite.Schema(definition.Referenceable())
	return types, err
}

// instantiate gives a claim or composite its composite and its composition.
func (w *world) instantiate(s *subject, isClaim bool) error {
	if _, err := manifest.Tidy(s.Object); err != nil {
		return err
	}
	object := runtime.DeepCopyJSON(s.Object)
	kind := manifest.RefOf(object).GroupVersionKind
	offer := composite.Offer{Kind: kind.Kind, Labels: map[string]map[string]string{}}
	if s.definition != nil {
		if s.definition.Spec.ComposedBy == v1alpha1.ComposedByMember {
			return fmt.Errorf("the ClaimDefinition %s has composedBy: Member, so hubsync renders nothing for it", s.definition.Name)
		}
		if err := w.admit(s, object, isClaim); err != nil {
			return err
		}
		kind, offer = s.definition.CompositeKind(), composite.NewOffer(s.definition)
	}
	var spec struct {
		v1alpha1.CompositionChoice `json:",inline"`
		ClaimRef                   *v1alpha1.ClaimRef `json:"claimRef"`
		Hubsync                    v1alpha1.Binding   `json:"hubsync"`
	}
	if err := decode(object["spec"], &spec, kjson.DisallowDuplicateFields); err != nil {
		return fmt.Errorf("spec: %w", err)
	}
	if isClaim {
		claim := unstructured.Unstructured{Object: object}
		claim.SetNamespace(cmp.Or(claim.GetNamespace(), w.namespace))
		s.claim = &v1alpha1.ClaimRef{APIVersion: kind.GroupVersion().String(), Kind: claim.GetKind(), Namespace: claim.GetNamespace(), Name: claim.GetName()}
		s.composite = composite.FromClaim(w.hub, kind, object)
	} else {
		s.claim, s.composite = cmp.Or(spec.Hubsync.Claim, spec.ClaimRef), object
		object["apiVersion"] = kind.GroupVersion().String()
		unstructured.RemoveNestedField(object, "spec", v1alpha1.CompositeField)
	}
	return w.choose(s, kind, offer, spec.CompositionChoice)
}

func (w *world) choose(s *subject, kind schema.GroupVersionKind, offer composite.Offer, choice v1alpha1.CompositionChoice) error {
	offered := map[string]typed[v1alpha1.Composition]{}
	for _, c := range w.compositions {
		switch composes := c.value.Spec.CompositeTypeRef.GroupVersionKind(); {
		case composes == kind:
			offer.Labels[c.value.Name], offered[c.value.Name] = c.value.Labels, c
		case composes.GroupKind() == kind.GroupKind():
			w.note("warning", c.Document, fmt.Sprintf("skipped, since it is written for %s and the composite is of %s", composes.Version, kind.Version))
		}
	}
	name, err := offer.Choose(choice)
	if err == nil {
		s.source, s.blueprint = offered[name].Document, offered[name].value.Spec.Blueprint
	}
	return err
}

// admit does to a claim or composite what an API server would.
func (w *world) admit(s *subject, object map[string]any, isClaim bool) error {
	version := manifest.RefOf(object).Version
	if !slices.ContainsFunc(s.definition.Spec.Versions, func(v v1alpha1.DefinitionVersion) bool { return v.Name == version }) {
		return fmt.Errorf("apiVersion: the ClaimDefinition %s has no version %q", s.definition.Name, version)
	}
	stored := s.definition.Referenceable().Name
	if own := s.definition.Spec.Conversion; version != stored && own != nil && own.Strategy == extv1.WebhookConverter {
		return fmt.Errorf("apiVersion: only the definition's webhook can convert %s; write the object in %s", version, stored)
	}
	if object["spec"] == nil {
		object["spec"] = map[string]any{}
	}
	switch {
	case version == stored:
	case isClaim:
		if err := w.conformTo(s, object, version, true); err != nil {
			return err
		}
		if err := w.convert(s, object, version); err != nil {
			return err
		}
	case slices.ContainsFunc(s.definition.Spec.Versions, func(v v1alpha1.DefinitionVersion) bool { return v.Name == version && v.Conversion != nil }):
		return fmt.Errorf("apiVersion: only claims are converted from %s; write the composite in %s", version, stored)
	}
	return w.conformTo(s, object, stored, isClaim)
}

// convert turns a claim, in place, into the referenceable version.
func (w *world) convert(s *subject, claim map[string]any, version string) error {
	converter, err := conversion.New(s.definition)
	if err != nil {
		return fmt.Errorf("ClaimDefinition %s: spec.%w", s.definition.Name, err)
	} else if !converter.Needed() {
		return nil
	}
	stored := s.definition.Referenceable().Name
	converted, err := converter.Convert(claim, stored)
	if err != nil {
		return err
	}
	if err := conversion.Unconverted(converted); err != nil {
		return err
	}
	for _, field := range conversion.Kept(converted, version) {
		w.note("warning", s.Document, fmt.Sprintf("%s: has no counterpart in %s, so the composition does not see it", field, stored))
	}
	clear(claim)
	maps.Copy(claim, converted)
	return nil
}

// conformTo gives an object's spec the defaults of a version, and checks it.
func (w *world) conformTo(s *subject, object map[string]any, version string, isClaim bool) error {
	key := schemaKey{s.definition, version, isClaim}
	spec, err := w.schemas.get(key, key.spec)
	if err != nil {
		return err
	}
	return conform(object["spec"], spec, "spec", func(message string) { w.note("warning", s.Document, message) })
}

type schemaKey struct {
	definition *v1alpha1.ClaimDefinition
	version    string
	isClaim    bool
}

func (k schemaKey) spec() (*extv1.JSONSchemaProps, error) {
	build := composite.CRD
	if k.isClaim {
		build = composite.ClaimCRD
	}
	crd, err := build(k.definition)
	if err != nil {
		return nil, fmt.Errorf("ClaimDefinition %s: %w", k.definition.Name, err)
	}
	i := slices.IndexFunc(crd.Spec.Versions, func(v extv1.CustomResourceDefinitionVersion) bool { return v.Name == k.version })
	spec := crd.Spec.Versions[i].Schema.OpenAPIV3Schema.Properties["spec"]
	if !k.isClaim {
		// A composite that Crossplane made has fields of Crossplane's, which patches read.
		spec.XPreserveUnknownFields = new(true)
	}
	return &spec, nil
}

// addServerFields gives a composite the uid and the status of its observed copy, or else a placeholder for the uid.
func (w *world) addServerFields(m map[string]any) {
	object := unstructured.Unstructured{Object: m}
	if live := w.live.find(manifest.RefOf(m).ID()); live != nil {
		m["status"] = live["status"]
		object.SetUID((&unstructured.Unstructured{Object: live}).GetUID())
	}
	object.SetUID(cmp.Or(object.GetUID(), placeholderUID))
	unstructured.RemoveNestedField(m, "status", v1alpha1.CompositeField)
}
