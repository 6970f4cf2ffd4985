package forecast

import (
	"context"
	"fmt"
	"slices"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/cmd/hubsync/internal/subject"
	"hubsync.dev/hubsync/hub/catalog"
	"hubsync.dev/hubsync/hub/definitions"
	"hubsync.dev/hubsync/hub/revisions"
	"hubsync.dev/hubsync/hub/rollouts"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
)

// loadDefinitions takes the hub's word on whether each is valid.
func (h *Hub) loadDefinitions(ctx context.Context) error {
	all, err := subject.ListTyped[v1alpha1.ClaimDefinition](ctx, h.box.Client, subject.DefinitionKind)
	if err != nil {
		return err
	}
	for _, def := range all {
		entry := &catalog.Definition{ClaimDefinition: def, Fault: faultOf(def.Status.Conditions)}
		if names := def.Spec.ClaimNames; names != nil {
			kind, served, err := h.box.Client.Served(ctx, def.CompositeKind().GroupVersion().WithKind(names.Kind))
			// The kind of one that is not Ready may be just coming or going, and its claims get nothing anyway.
			if err != nil && entry.Fault == nil {
				return err
			}
			if served {
				entry.Served = kind
			}
		}
		if entry.Fault == nil {
			if err := definitions.Check(h.Name, entry); err != nil {
				return fmt.Errorf("the ClaimDefinition %s: %w", def.Name, err)
			}
		}
		h.catalog.SetDefinition(def.Name, entry)
	}
	return nil
}

// loadSources gives each edited Composition and template the revision that the hub would make of it.
func (h *Hub) loadSources(ctx context.Context, edited []*kube.Object) error {
	var sources []v1alpha1.Source
	for _, o := range edited {
		if o.GVK.Group == v1alpha1.GroupVersion.Group {
			sources = append(sources, v1alpha1.Source{Kind: o.GVK.Kind, Name: o.Name})
		}
	}
	return Patiently(ctx, func() error {
		if err := revisions.Preview(ctx, revisions.Options{Hub: h.Name, Watches: h.watches, Catalog: h.catalog}, h.reader, sources); err != nil {
			return err
		}
		return rollouts.Preview(rollouts.Options{Hub: h.Name, Watches: h.watches, Catalog: h.catalog})
	})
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
