package importer

import (
	"k8s.io/apimachinery/pkg/runtime"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/kube"
)

// instance converts a claim or a composite.
func (r *run) instance(s site) {
	object := runtime.DeepCopyJSON(s.doc.Object)
	spec, isMap := object["spec"].(map[string]any)
	if !isMap && object["spec"] != nil {
		s.at("spec").fail("expected a map")
		return
	}
	meta, ok := s.metadata()
	if !ok {
		return
	}
	d := r.definitions[s.ref.GroupKind()]
	if !r.ComposedByMember && !d.hasSpecField("crossplane") {
		flattenSettings(spec)
	}
	if d == nil || d.Spec.ClaimNames == nil || d.Spec.ClaimNames.Kind != s.ref.Kind {
		s.note("a composite can be rendered, but the hub takes only claims, whose kind is a definition's claimNames")
		r.objects = append(r.objects, object)
		return
	}

	r.claimSpec(s.at("spec"), spec, d)
	meta.Namespace = s.ref.Namespace
	metadata, err := kube.ToManifest(&meta)
	if err != nil {
		s.fail("%v", err)
		return
	}
	object["metadata"] = metadata
	delete(object, "status")
	r.objects = append(r.objects, object)
}

func (d *definition) hasSpecField(name string) bool {
	if d == nil || d.schema == nil {
		return false
	}
	_, ok := d.schema.Properties["spec"].Properties[name]
	return ok
}

// claimSpec removes the fields that only Crossplane's claims have.
func (r *run) claimSpec(s site, spec map[string]any, d *definition) {
	for _, field := range []string{"resourceRef", "resourceRefs", "compositeDeletePolicy"} {
		if !d.hasSpecField(field) {
			delete(spec, field)
		}
	}
	if spec["publishConnectionDetailsTo"] != nil && !d.hasSpecField("publishConnectionDetailsTo") {
		publishBeside(s.at("publishConnectionDetailsTo"), spec)
	}
	if spec["compositionRevisionRef"] != nil && !r.ComposedByMember {
		policy, _ := spec["compositionUpdatePolicy"].(string)
		if manual := v1alpha1.UpdateManual; policy == string(manual) || policy == "" && d.Spec.DefaultCompositionUpdatePolicy == manual {
			s.at("compositionRevisionRef").lose(LossRevisions, "Crossplane's revisions are not imported, so the claim would start at the latest")
		}
		delete(spec, "compositionRevisionRef")
	}
	if ref, ok := spec["writeConnectionSecretToRef"].(map[string]any); ok && !d.hasSpecField("writeConnectionSecretToRef") {
		delete(ref, "namespace") // A claim's Secret is always beside it, in Crossplane too.
	}
}

// publishBeside turns publishConnectionDetailsTo into writeConnectionSecretToRef.
func publishBeside(s site, spec map[string]any) {
	to, _ := spec["publishConnectionDetailsTo"].(map[string]any)
	delete(spec, "publishConnectionDetailsTo")
	store, _ := to["configRef"].(map[string]any)
	switch {
	case store != nil && store["name"] != "default":
		s.lose(LossConnection, "hubsync writes connection details to a Secret beside the claim, not to the store %v", store["name"])
	case to["metadata"] != nil:
		s.at("metadata").lose(LossConnection, "hubsync sets no labels, annotations or type of your own on a connection Secret")
	case spec["writeConnectionSecretToRef"] != nil:
		s.lose(LossConnection, "hubsync writes only the Secret of writeConnectionSecretToRef")
	}
	if spec["writeConnectionSecretToRef"] == nil && to["name"] != nil {
		spec["writeConnectionSecretToRef"] = map[string]any{"name": to["name"]}
	}
}
