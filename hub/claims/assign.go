package claims

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/members"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/problem"
)

// outfit is one member's recipe, or why it has none.
type outfit struct {
	*recipe
	fault *problem.Problem
}

// recipes returns the recipe of each chosen member. Members on the same releases share one.
func (p *planning) recipes(ctx context.Context, common *recipe, chosen []string) (map[string]outfit, error) {
	outfits, made := make(map[string]outfit, len(chosen)), map[string]outfit{}
	sources := slices.SortedFunc(maps.Keys(p.view.Rollouts), func(a, b v1alpha1.Source) int { return cmp.Compare(a.RolloutName(), b.RolloutName()) })
	for _, name := range chosen {
		member := p.fleet.Get(name)
		if outfits[name] = (outfit{recipe: common}); len(common.releases) == 0 || member == nil {
			continue
		}
		var key strings.Builder
		for _, source := range sources {
			fmt.Fprint(&key, p.view.Rollouts[source].ReleaseFor(name, member.Labels))
		}
		o, known := made[key.String()]
		if !known {
			var err error
			if o.recipe, err = p.recipe(ctx, member); errors.Is(err, problem.ErrPending) || apierrors.IsConflict(err) {
				return nil, err
			}
			if o.fault = problem.From(err, v1alpha1.ReasonApplyFailed); o.fault != nil {
				p.again = problem.Sooner(p.again, o.fault.Retry)
			}
			made[key.String()] = o
		}
		outfits[name] = o
	}
	return outfits, nil
}

// assign gives each chosen member its composite. Under a fault a member keeps what it has.
func (p *planning) assign(outfits map[string]outfit, refs *references) {
	base := p.baseComposite(refs)
	for name, o := range outfits {
		var t *target
		if member := p.fleet.Get(name); member != nil && p.next.fault == nil && o.fault == nil {
			var err error
			t, err = p.deliverable(base, o.recipe, refs, member)
			o.fault = problem.From(err, v1alpha1.ReasonInvalid)
		}
		if t == nil {
			t = p.named(&target{chosen: true, fault: o.fault}, v1alpha1.ActionObserve)
		}
		// A claim that is at fault by itself says nothing about a release.
		if p.next.fault == nil && len(o.releases) > 0 {
			t.releases, t.withheld = o.releases, o.withheld
		}
		p.next.targets[name] = t
	}
}

// baseComposite is what every member's composite has.
func (p *planning) baseComposite(refs *references) map[string]any {
	content := map[string]any{"apiVersion": p.GVK.GroupVersion().String(), "kind": p.GVK.Kind, "metadata": p.Metadata()}
	if !p.isTemplate() {
		content = p.Content()
	}
	if refs != nil {
		for _, path := range refs.filled {
			path.Delete(content)
		}
	}
	base := composite.FromClaim(p.Hub, p.composite.GroupVersionKind, content)
	if p.memberComposes() && p.next.connection != "" {
		secret := map[string]any{"namespace": v1alpha1.SystemNamespace, "name": composite.ConnectionSecret(p.composite.ID())}
		base = apply.Set(base, secret, "spec", "writeConnectionSecretToRef")
	}
	return base
}

// deliverable returns one member's target.
func (p *planning) deliverable(m map[string]any, r *recipe, refs *references, member *members.Member) (*target, error) {
	t := &target{chosen: true, bundle: &deliver.Bundle{Owner: p.ID(), Order: p.order}}
	t.bundle.Action = v1alpha1.ActionApply
	var err error
	if r.prepared != nil {
		binding := r.binding
		binding.Cluster = v1alpha1.Cluster{Name: member.Name, Labels: member.Labels, Values: member.Spec.Values}
		binding.Connection = p.next.connection != ""
		if !p.isTemplate() {
			binding.Claim = &v1alpha1.ClaimRef{APIVersion: p.GVK.GroupVersion().String(), Kind: p.GVK.Kind, Namespace: p.Namespace, Name: p.Name}
		}
		if refs != nil {
			binding.References = refs.bound
		}
		if m, err = composite.Bind(m, binding); err != nil {
			return nil, err
		}
		t.revision, t.bundle.Parts = binding.Revision, r.parts
	}
	if t.bundle.Composite, err = apply.NewIntent(m, apply.Marks{Hub: p.Hub, Owner: p.ID()}); err != nil {
		return nil, err
	}
	if p.isTemplate() {
		t.bundle.Composite = t.bundle.Composite.With(r.prepared.Content, "spec", v1alpha1.CompositeField, "content")
	}
	t.key = orderKey(t.bundle.Order) + "/" + t.bundle.Composite.Digest
	for _, part := range t.bundle.Parts {
		t.key += part().Digest
	}
	return t, nil
}

// named gives a target a bundle that only names the composite.
func (p *planning) named(t *target, action v1alpha1.Action) *target {
	t.bundle = &deliver.Bundle{Owner: p.ID(), Order: p.order, Composite: apply.Restore(apply.Stub(p.composite))}
	t.bundle.Action = action
	t.key = orderKey(t.bundle.Order) + "/" + p.composite.Version
	return t
}
