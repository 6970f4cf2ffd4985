package revisions

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/catalog"
	"hubsync.dev/hubsync/hub/inputs"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/render"
	"hubsync.dev/hubsync/sync/watch"
)

// draft returns the revision of a source's present content, if that is valid. Its name comes from the content alone,
// so that a hub which is restored without its revisions arrives at the same ones.
func (r *reconciler) draft(ctx context.Context, pass *watch.Pass[string], s source) (*v1alpha1.CompositionRevision, error) {
	known, err := r.types(ctx, s)
	if err != nil {
		return nil, err
	}
	if s.Rollout != nil {
		if _, err := catalog.NewWaves(s.Rollout); err != nil {
			return nil, err
		}
	}
	labels := maps.Clone(s.GetLabels())
	maps.DeleteFunc(labels, func(key, _ string) bool { return !composite.Flows(key) })
	if len(labels) == 0 {
		labels = nil
	}
	revision := &v1alpha1.CompositionRevision{
		Labels: labels,
		Spec:   v1alpha1.CompositionRevisionSpec{Source: s.key, CompositeTypeRef: s.composes, Content: v1alpha1.Content{Blueprint: s.blueprint}},
	}
	text, err := json.Marshal(revision)
	if err != nil {
		return nil, err
	}
	identity, content := []string{string(text)}, &revision.Spec.Content
	for _, resource := range s.blueprint.Resources {
		if resource.ManifestsFrom == nil {
			continue
		}
		yaml, err := manifests(pass, *resource.ManifestsFrom)
		if err != nil {
			return nil, fmt.Errorf("resources[%s].manifestsFrom: %w", resource.Name, err)
		}
		if content.Manifests == nil {
			content.Manifests = map[string][]byte{}
		}
		if content.Manifests[resource.Name], err = render.PackManifests(yaml); err != nil {
			return nil, problem.New(v1alpha1.ReasonInvalid, "resources[%s].manifestsFrom: %v", resource.Name, err)
		}
		identity = append(identity, string(yaml))
	}
	if err := render.Check(content, known); err != nil {
		return nil, problem.New(v1alpha1.ReasonInvalid, "%v", err)
	}
	revision.Name = manifest.Name(s.key.Name, identity...)
	return revision, nil
}

// types returns what a source's expressions are checked against.
func (r *reconciler) types(ctx context.Context, s source) (render.Types, error) {
	if r.kind == v1alpha1.SourceTemplate {
		return render.Types{}, nil
	}
	gvk := s.composes.GroupVersionKind()
	def := r.Catalog.View().Definition(gvk.GroupKind())
	r.checked.Store(s.key.Name, checkedAgainst{kind: s.composes, definition: def, rollout: r.Catalog.View().Rollouts[s.key]})
	r.definitionsChanged() // in case one was published in between

	var all v1alpha1.ClaimDefinitionList
	if err := r.client.List(ctx, &all); err != nil {
		return render.Types{}, err
	}
	for _, other := range all.Items {
		if other.CompositeKind().GroupKind() == gvk.GroupKind() && (def == nil || def.Name == other.Name && def.Generation != other.Generation) {
			return render.Types{}, problem.ErrPending
		}
	}
	invalid := func(format string, args ...any) (render.Types, error) {
		return render.Types{}, problem.New(v1alpha1.ReasonInvalid, "spec.compositeTypeRef: "+format, args...)
	}
	switch {
	case def == nil:
		return invalid("no ClaimDefinition defines %s; create one, or correct the kind", gvk.GroupKind())
	case def.CompositeKind().Kind != gvk.Kind:
		return invalid("%s is the claim kind; name the composite kind, %s", gvk.Kind, def.CompositeKind().Kind)
	case def.Fault != nil:
		return invalid("the ClaimDefinition %s is not Ready; its status says why", def.Name)
	case def.CompositeKind() != gvk:
		return invalid("the referenceable version of %s is %s; write the Composition for that", gvk.Kind, def.CompositeKind().Version)
	case def.Spec.ComposedBy == v1alpha1.ComposedByMember:
		return invalid("%s has composedBy: Member, so its compositions belong on the members", gvk.Kind)
	}
	known := render.Types{Schema: def.Schema}
	for _, reference := range def.Spec.References {
		known.References = append(known.References, reference.Name)
	}
	return known, nil
}

// manifests returns the YAML that a resource takes from a ConfigMap.
func manifests(pass *watch.Pass[string], from v1alpha1.ManifestSource) ([]byte, error) {
	live, err := inputs.Get(pass, manifest.ConfigMapKind, from.ConfigMapRef)
	if err != nil {
		return nil, err
	}
	data, err := kube.Data(live)
	if err != nil {
		return nil, err
	}
	yaml, err := render.ManifestsOf(&from, data)
	if err != nil {
		return nil, problem.New(v1alpha1.ReasonInvalid, "%s: %v", live.Ref(), err)
	}
	return yaml, nil
}
