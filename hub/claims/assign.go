package claims

import (
	"fmt"
	"maps"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/problem"
)

// assign gives each chosen member its composite. Under a fault they all keep what they have.
func (p *planning) assign(r *recipe, refs *references, chosen []string) {
	targets := make(map[string]*target, len(chosen))
	if p.next.fault == nil {
		base := p.baseComposite(refs)
		for _, member := range chosen {
			t, err := p.deliverable(base, r, refs, member)
			if err != nil {
				p.next.fault = problem.From(fmt.Errorf("the composite for %s: %w", member, err), v1alpha1.ReasonInvalid)
				break
			}
			targets[member] = t
		}
	}
	for _, member := range chosen {
		if targets[member] == nil || p.next.fault != nil {
			targets[member] = p.named(&target{chosen: true}, v1alpha1.ActionObserve)
		}
	}
	maps.Copy(p.next.targets, targets)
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

// deliverable returns one member's target, or nil if its MemberCluster has vanished.
func (p *planning) deliverable(m map[string]any, r *recipe, refs *references, name string) (*target, error) {
	member := p.fleet.Get(name)
	if member == nil {
		return nil, nil
	}
	t := &target{chosen: true, bundle: &deliver.Bundle{Owner: p.ID(), Order: p.order}}
	t.bundle.Action = v1alpha1.ActionApply
	var err error
	if r != nil {
		binding := r.binding
		binding.Cluster = v1alpha1.Cluster{Name: name, Labels: member.Labels, Values: member.Spec.Values}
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
