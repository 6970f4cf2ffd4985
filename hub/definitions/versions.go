package definitions

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/problem"
)

// withFormerVersions adds to a definition, unserved, the versions that it no longer lists. One that claims may be stored in
// stays whole. Of the others the name stays, as the API server refuses to apply an object whose managedFields name an unknown version.
func withFormerVersions(def, accepted *v1alpha1.ClaimDefinition, live *kube.Object) (*v1alpha1.ClaimDefinition, error) {
	if accepted == nil {
		return def, nil
	}
	state, _ := composite.ReadCRD(live)
	def = def.DeepCopy()
	for _, former := range accepted.Spec.Versions {
		if slices.ContainsFunc(def.Spec.Versions, func(v v1alpha1.DefinitionVersion) bool { return v.Name == former.Name }) {
			continue
		}
		kept := v1alpha1.DefinitionVersion{Name: former.Name}
		if slices.Contains(state.Status.StoredVersions, former.Name) {
			if former.Conversion != nil && accepted.Referenceable().Name != def.Referenceable().Name {
				return nil, problem.New(v1alpha1.ReasonWaiting, "claims are still being moved from %s to %s; this change follows then", former.Name, accepted.Referenceable().Name)
			}
			kept.Schema, kept.Conversion = former.Schema, former.Conversion
		}
		def.Spec.Versions = append(def.Spec.Versions, kept)
	}
	return def, nil
}

const (
	// settle is the time that every API server gets to learn of a new storage version.
	settle = 5 * time.Second
	// movers is how many claims are written at once.
	movers = 4
)

// sighting is when a generation of a CRD was first seen.
type sighting struct {
	uid        types.UID
	generation int64
	at         time.Time
}

// migrate has every claim stored in the referenceable version. Then reading them takes no webhook, and the former version can go.
func (s *serving) migrate(ctx context.Context) error {
	live := s.liveCRD()
	if live == nil || live.Deleting() {
		return nil
	}
	state, _ := composite.ReadCRD(live)
	if len(state.Status.StoredVersions) < 2 {
		s.sightings.Delete(s.def.Name)
		return nil
	}
	stored, _ := s.sightings.Load(s.def.Name)
	seen, _ := stored.(sighting)
	if seen.uid != live.UID || seen.generation != live.Generation {
		seen = sighting{live.UID, live.Generation, time.Now()}
		s.sightings.Store(s.def.Name, seen)
	}
	if left := settle - time.Since(seen.at); left > 0 {
		s.again = problem.Sooner(s.again, left)
		return nil
	}
	hub, kind := s.Watches.Client, state.Kind()
	patch := kube.Patch{Type: types.MergePatchType, Manager: v1alpha1.HubFieldManager, Subresource: "status"}
	claims, _, err := hub.List(ctx, kube.Selection{GVK: kind})
	if err != nil {
		return fmt.Errorf("list the claims, to store them in %s: %w", kind.Version, err)
	}
	var group errgroup.Group
	group.SetLimit(movers)
	for _, claim := range claims {
		group.Go(func() error {
			// A patch that changes nothing still rewrites an object that is stored in another version.
			if _, err := hub.Send(ctx, claim.Ref(), patch, map[string]any{}); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("store %s in %s: %w", claim.Ref(), kind.Version, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return problem.From(err, v1alpha1.ReasonApplyFailed).After(settle)
	}
	_, err = hub.Send(ctx, live.Ref(), patch, map[string]any{
		"metadata": map[string]any{"resourceVersion": live.ResourceVersion},
		"status":   map[string]any{"storedVersions": []any{kind.Version}},
	})
	return apply.Explain(live.Ref(), err)
}
