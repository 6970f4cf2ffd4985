package forecast

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/cmd/hubsync/internal/subject"
	"hubsync.dev/hubsync/hub/catalog"
	"hubsync.dev/hubsync/hub/revisions"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
)

// loadDefinitions takes the hub's word on whether each is valid.
func (h *Hub) loadDefinitions(ctx context.Context) error {
	definitions, err := subject.ListTyped[v1alpha1.ClaimDefinition](ctx, h.box.Client, subject.DefinitionKind)
	if err != nil {
		return err
	}
	for _, def := range definitions {
		entry := &catalog.Definition{ClaimDefinition: def, Fault: faultOf(def.Status.Conditions)}
		if names := def.Spec.ClaimNames; names != nil {
			kind, served, err := h.box.Client.Served(ctx, def.CompositeKind().GroupVersion().WithKind(names.Kind))
			if err != nil {
				return err
			}
			if served {
				entry.Served = kind
			}
		}
		if entry.Fault == nil {
			if err := h.complete(entry); err != nil {
				return fmt.Errorf("the ClaimDefinition %s: %w", def.Name, err)
			}
		}
		h.catalog.SetDefinition(def.Name, entry)
	}
	return nil
}

func (h *Hub) complete(def *catalog.Definition) (err error) {
	if def.Schema, err = composite.Schema(def.Referenceable()); err != nil || def.Spec.ComposedBy == v1alpha1.ComposedByMember {
		return err
	}
	crd, err := composite.CRD(def.ClaimDefinition)
	if err != nil {
		return err
	}
	m, err := composite.CRDManifest(crd)
	if err == nil {
		def.CRD, err = deliver.NewPart(m, h.Name, manifest.ID{GroupKind: subject.DefinitionKind.GroupKind(), Name: def.Name})
	}
	return err
}

// loadSources gives none a rollout policy, so that a forecast shows where a rollout ends.
func (h *Hub) loadSources(ctx context.Context) error {
	stored, err := subject.ListTyped[v1alpha1.CompositionRevision](ctx, h.box.Client, v1alpha1.CompositionRevisionKind)
	if err != nil {
		return err
	}
	slices.SortFunc(stored, func(a, b *v1alpha1.CompositionRevision) int { return cmp.Compare(a.Spec.Revision, b.Spec.Revision) })
	history := map[v1alpha1.Source][]*catalog.Revision{}
	for _, revision := range stored {
		if revision.Labels[v1alpha1.LabelPart] == "" {
			history[revision.Spec.Source] = append(history[revision.Spec.Source], catalog.NewRevision(h.Name, revision))
		}
	}
	add := func(source *catalog.Source) {
		if source.Revisions = history[source.Source]; len(source.Revisions) == 0 && source.Fault == nil {
			source.Fault = faultOf(nil)
		}
		h.catalog.SetSource(source.Source, source)
	}
	compositions, err := subject.ListTyped[v1alpha1.Composition](ctx, h.box.Client, subject.CompositionKind)
	if err != nil {
		return err
	}
	for _, c := range compositions {
		add(&catalog.Source{
			Source: v1alpha1.Source{Kind: v1alpha1.SourceComposition, Name: c.Name}, UID: c.UID, Generation: c.Generation, Labels: c.Labels,
			Composite: c.Spec.CompositeTypeRef.GroupVersionKind().GroupKind(), Fault: faultOf(c.Status.Conditions),
		})
	}
	templates, err := subject.ListTyped[v1alpha1.ClusterTemplate](ctx, h.box.Client, v1alpha1.ClusterTemplateKind)
	for _, t := range templates {
		add(&catalog.Source{
			Source: v1alpha1.Source{Kind: v1alpha1.SourceTemplate, Name: t.Name}, UID: t.UID, Generation: t.Generation, Labels: t.Labels,
			Composite: v1alpha1.TemplateInstanceKind.GroupKind(), Required: t.Spec.RequiredForPlacement && t.DeletionTimestamp == nil,
		})
	}
	return err
}

// revise gives each edited Composition and template the revision that the hub would make of it.
func (h *Hub) revise(ctx context.Context, edited []*kube.Object) error {
	for _, o := range edited {
		source := h.catalog.View().Sources[v1alpha1.Source{Kind: o.GVK.Kind, Name: o.Name}]
		if source == nil || o.GVK.Group != v1alpha1.GroupVersion.Group {
			continue
		}
		var draft *v1alpha1.CompositionRevision
		if err := Patiently(ctx, func() (err error) {
			draft, err = revisions.Draft(ctx, revisions.Options{Hub: h.Name, Watches: h.watches, Catalog: h.catalog}, h.reader, source.Source)
			return err
		}); err != nil {
			return fmt.Errorf("%s: %w", o.Ref(), err)
		}
		revised := *source
		revised.Revisions = slices.DeleteFunc(slices.Clone(source.Revisions), func(r *catalog.Revision) bool { return r.Name == draft.Name })
		revised.Revisions, revised.Fault = append(revised.Revisions, catalog.NewRevision(h.Name, draft)), nil
		h.catalog.SetSource(source.Source, &revised)
	}
	return nil
}

// Served returns a claim kind at the version that the hub plans with, and false if no definition serves it.
func (h *Hub) Served(ref manifest.Ref) (manifest.Ref, bool) {
	def := h.catalog.View().Definition(ref.GroupKind())
	if def == nil || def.Served.GroupKind() != ref.GroupKind() {
		return ref, false
	}
	ref.GroupVersionKind = def.Served
	return ref, true
}

// Protected names the protected resources of the revision that an object last reported from a member.
func (h *Hub) Protected(o *kube.Object, member string) (names []string) {
	status, _ := subject.Status(o) // one that cannot be read names no revision
	if len(status.Clusters) == 0 {
		return nil
	}
	// A status that has no room for the member has another that is as healthy.
	i := slices.IndexFunc(status.Clusters, func(c v1alpha1.ClusterStatus) bool { return c.Name == member })
	if i < 0 {
		i = len(status.Clusters) - 1
	}
	for _, source := range h.catalog.View().Sources {
		if revision := source.Find(status.Clusters[i].Revision); revision != nil {
			for _, resource := range revision.Spec.Content.Resources {
				if resource.Protect && resource.When != "" {
					names = append(names, resource.Name+" (if it exists)")
				} else if resource.Protect {
					names = append(names, resource.Name)
				}
			}
		}
	}
	return names
}
