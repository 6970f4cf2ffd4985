package claims

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/catalog"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/fieldpath"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
)

// maxReferences bounds the claims that one claim refers to.
const maxReferences = 256

// references are the claims that one claim refers to. A nil value has none, and excludes no member.
type references struct {
	bound []v1alpha1.BoundReference
	// filled are the fields of the composite that the resolver writes, and sync therefore must not.
	filled []fieldpath.Path
	// placed holds each target's decision, by its name for people.
	placed map[string]v1alpha1.Decision
}

func (r *references) any() bool { return r != nil && len(r.bound) > 0 }

// excludes says which target is not on a member, and whether that is because it is moving on.
func (r *references) excludes(member string) (why string, following bool) {
	if r == nil {
		return "", false
	}
	for _, claim := range slices.Sorted(maps.Keys(r.placed)) {
		if d := r.placed[claim]; !slices.Contains(d.Chosen(), member) {
			return "does not have " + claim + ", which this claim refers to", d.Leaving[member] == v1alpha1.DepartMove || d.Leaving[member] == v1alpha1.DepartRemove
		}
	}
	return "", false
}

// references finds the claims that this one names or selects, and follows them. They are of its own namespace only.
func (p *planning) references() (*references, error) {
	if p.isTemplate() || len(p.definition.Spec.References) == 0 {
		p.decision.References = nil
		return nil, nil
	}
	found, content := &references{placed: map[string]v1alpha1.Decision{}}, p.Content()
	selected := map[string]string{}
	var first error // the others are still followed, so that none is deleted under this claim
	for _, r := range p.definition.Spec.References {
		for _, use := range composite.UsesOf(r, content) {
			if len(found.bound) >= maxReferences {
				p.unresolved = true
				return nil, problem.New(v1alpha1.ReasonInvalid, "the claim has more than %d references", maxReferences)
			}
			if err := p.bind(found, use, content, selected); err != nil && first == nil {
				first = fmt.Errorf("%s: %w", use.Field, err)
			}
		}
	}
	if p.unresolved = first != nil; p.unresolved {
		return nil, first
	}
	p.decision.References = selected
	return found, nil
}

func (p *planning) bind(found *references, u composite.Use, content map[string]any, selected map[string]string) error {
	kind := composite.ReferenceKind(p.definition.Spec.Group, u.Reference)
	def := p.view.Definition(kind)
	if def == nil || def.Served.GroupKind() != kind {
		return problem.New(v1alpha1.ReasonUnresolvedReference, "the hub serves no claim kind %s; create its ClaimDefinition", kind)
	}
	bound := v1alpha1.BoundReference{Name: u.ID(), FromFieldPath: u.FromFieldPath}
	target, err := p.target(def, u, p.recorded.References[bound.Name])
	if err != nil {
		return err
	}
	if u.BySelector {
		selected[bound.Name] = target.Name
	}
	if target.UID == p.UID {
		return problem.New(v1alpha1.ReasonUnresolvedReference, "a claim cannot refer to itself")
	}
	bound.Claim, bound.Composite = kind.Kind+" "+target.Name, manifest.CompositeName(p.Hub, target.ID())
	bound.Type.APIVersion, bound.Type.Kind = def.CompositeKind().ToAPIVersionAndKind()
	if found.placed[bound.Claim] = decisionOf(target); len(found.placed[bound.Claim].Chosen()) == 0 {
		return problem.New(v1alpha1.ReasonUnresolvedReference, "%s is not placed on any member yet; its status says why", bound.Claim)
	}
	if u.ToFieldPath != "" && p.definition.Schema != nil {
		to, err := u.To()
		if err != nil {
			return err
		}
		if bound.To, err = composite.Steps(p.definition.Schema, content, to); err != nil {
			return problem.New(v1alpha1.ReasonInvalid, "%v", err)
		}
		found.filled = append(found.filled, to)
	}
	found.bound = append(found.bound, bound)
	return nil
}

// target finds and follows the claim of one use. A selector keeps the claim that it chose for as long as that matches.
func (p *planning) target(def *catalog.Definition, u composite.Use, kept string) (*kube.Object, error) {
	selection := kube.Selection{GVK: def.Served}
	if !u.BySelector {
		name, err := u.Target(p.Namespace)
		if err != nil {
			return nil, err
		}
		target, err := p.watches.Get(selection, p.Namespace, name)
		if err == nil && target == nil {
			err = problem.New(v1alpha1.ReasonUnresolvedReference, "there is no %s %s in this namespace; create it, or correct the name", def.Served.Kind, name)
		}
		return target, err
	}
	selector, err := u.Selector()
	if err != nil {
		return nil, err
	}
	matches := func(o *kube.Object) bool {
		return o != nil && o.Namespace == p.Namespace && o.UID != p.UID && selector.Matches(labels.Set(o.Labels))
	}
	if kept != "" {
		// One that has vanished is waited for: another that matches is not the same database.
		if target, err := p.watches.Get(selection, p.Namespace, kept); err != nil || matches(target) {
			return target, err
		} else if target == nil {
			return nil, problem.New(v1alpha1.ReasonUnresolvedReference, "%s %s, which the selector chose, is gone; bring it back, or name another", def.Served.Kind, kept)
		}
	}
	store, err := p.watches.Follow(selection, p.Namespace, "")
	if err != nil {
		return nil, err
	}
	candidates := slices.DeleteFunc(store.List(), func(o *kube.Object) bool { return !matches(o) || o.Deleting() })
	if len(candidates) == 0 {
		return nil, problem.New(v1alpha1.ReasonUnresolvedReference, "no %s in this namespace matches %s; create or label one", def.Served.Kind, selector)
	}
	return p.watches.Get(selection, p.Namespace, slices.MinFunc(candidates, func(a, b *kube.Object) int { return cmp.Compare(a.Name, b.Name) }).Name)
}

// referrers returns the claims that refer to one. Each follows its targets, so the watches know.
func (c *Controller) referrers(o *kube.Object) []*kube.Object {
	var found []*kube.Object
	for _, id := range c.holds.Followers(kube.Selection{GVK: o.GVK}, o.Namespace, o.Name) {
		if _, referrer, _ := c.find(id); referrer != nil && referrer.UID != o.UID {
			found = append(found, referrer)
		}
	}
	return found
}

// unplannedReferrers names the claims that might refer to this one and have not been planned, as after a restart.
func (p *planning) unplannedReferrers() []string {
	var names []string
	for _, def := range p.view.Definitions {
		refers := func(r v1alpha1.Reference) bool {
			return composite.ReferenceKind(def.Spec.Group, r) == p.GVK.GroupKind()
		}
		if def.Served.Empty() || !slices.ContainsFunc(def.Spec.References, refers) {
			continue
		}
		k, _, err := p.find(manifest.ID{GroupKind: def.Served.GroupKind()})
		if k == nil || err != nil {
			return []string{"any " + def.Served.Kind}
		}
		for _, o := range k.store.List() {
			if o.Namespace == p.Namespace && o.UID != p.UID && p.planOf(o.ID()) == nil && (!o.Deleting() || slices.Contains(o.Finalizers, v1alpha1.FinalizerSync)) {
				names = append(names, o.GVK.Kind+" "+o.Name)
			}
		}
	}
	return names
}

// referrersOn names the claims that need this one on a member, or on any if member is empty.
// Claims that refer to each other in a ring, and are all deleted, do not wait for each other.
func (p *planning) referrersOn(member string) []string {
	if p.isTemplate() {
		return nil
	}
	names := p.unplannedReferrers()
	for _, o := range p.referrers(p.Object) {
		inRing := (o.Deleting() || member != "") && p.reaches(o, map[manifest.ID]bool{})
		if (member == "" || records(decisionOf(o), member)) && !inRing {
			names = append(names, o.GVK.Kind+" "+o.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// reaches reports whether this claim refers, directly or not, to o.
func (p *planning) reaches(o *kube.Object, visited map[manifest.ID]bool) bool {
	visited[o.ID()] = true
	return slices.ContainsFunc(p.referrers(o), func(r *kube.Object) bool { return r.UID == p.UID || (!visited[r.ID()] && p.reaches(r, visited)) })
}
