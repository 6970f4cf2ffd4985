package claims

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/catalog"
	"hubsync.dev/hubsync/hub/members"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/conversion"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/problem"
)

// recipe is how an object is composed.
type recipe struct {
	// member is whom it is for. It is nil for a member that no rollout has reached.
	member *members.Member
	// releases holds what it has of each source that is rolled out.
	releases map[v1alpha1.Source]v1alpha1.Release
	// withheld is true if one of those cannot be sent, and untried names a source whose release has been through no wave.
	withheld bool
	untried  *v1alpha1.Source
	// binding has neither cluster nor claim.
	binding  v1alpha1.Binding
	prepared *catalog.Prepared
	parts    []deliver.Part
	// seeded is true if a nested composition has generated strings.
	seeded bool
}

func fixed(in *apply.Intent) deliver.Part { return func() *apply.Intent { return in } }

// recipe chooses the revision, and gathers what it needs. It has no revision if the member composes.
// After an error it still tells which releases it came to.
func (p *planning) recipe(ctx context.Context, member *members.Member) (*recipe, error) {
	r := &recipe{member: member, releases: map[v1alpha1.Source]v1alpha1.Release{}}
	if def := p.definition; def != nil && def.Fault != nil {
		return r, problem.New(v1alpha1.ReasonInvalid, "the ClaimDefinition %s is not Ready: %s", def.Name, def.Fault.Message)
	}
	if p.Annotations[v1alpha1.AnnotationUnconverted] != "" {
		if err := conversion.Unconverted(p.Content()); err != nil {
			return r, err
		}
	}
	if p.memberComposes() {
		p.adoptChoice()
		return r, nil
	}
	source, err := p.source()
	if err != nil {
		return r, err
	}
	revision, err := p.revision(r, source)
	if err != nil {
		return r, err
	}
	if r.binding.Recipe, r.prepared, err = p.include(r, p.definition, revision); err != nil {
		return r, err
	}
	if err := p.includeNested(r, r.prepared.Kinds); err != nil {
		return r, err
	}
	return r, p.generate(ctx, r, revision.Spec.Content.Generated)
}

// source returns the template itself, or the claim's Composition.
func (p *planning) source() (*catalog.Source, error) {
	if p.isTemplate() {
		source := p.view.Sources[v1alpha1.Source{Kind: v1alpha1.SourceTemplate, Name: p.Name}]
		if source == nil || source.UID != p.UID || source.Generation < p.Generation {
			return nil, errRefreshing
		}
		return source, nil
	}
	offer := composite.NewOffer(p.definition.ClaimDefinition)
	for _, source := range p.view.Compositions(p.composite.GroupKind()) {
		offer.Labels[source.Name] = source.Labels
	}
	name, err := offer.Choose(p.spec.CompositionChoice)
	if err != nil {
		return nil, err
	}
	// Written down, the choice outlasts a new default or another Composition that matches.
	if p.spec.CompositionRef == nil && offer.Enforced == "" {
		p.filled.CompositionRef = &v1alpha1.NameRef{Name: name}
	}
	return p.view.Sources[v1alpha1.Source{Kind: v1alpha1.SourceComposition, Name: name}], nil
}

// revision chooses among a source's revisions, by the claim's update policy.
func (p *planning) revision(r *recipe, source *catalog.Source) (rolledOut, error) {
	choice, manual := p.spec.CompositionChoice, false
	if def := p.definition; def != nil {
		fallback := def.Spec.DefaultCompositionUpdatePolicy
		if choice.CompositionUpdatePolicy == "" && choice.CompositionRevisionRef != nil {
			fallback = v1alpha1.UpdateManual // naming a revision is asking for it
		} else if choice.CompositionUpdatePolicy == "" {
			p.filled.CompositionUpdatePolicy = fallback
		}
		manual = cmp.Or(choice.CompositionUpdatePolicy, fallback) == v1alpha1.UpdateManual
	}
	var revision rolledOut
	var err error
	if revision.Revision, err = p.pinned(source, manual); revision.Revision == nil && err == nil {
		revision, err = p.latest(r, source, manual)
	}
	if err != nil {
		return revision, err
	}
	if p.decision.Revision = ""; manual {
		p.decision.Revision = revision.Name
	}
	if have := revision.Spec.CompositeTypeRef.GroupVersionKind(); have != p.composite.GroupVersionKind {
		return revision, problem.New(v1alpha1.ReasonInvalidComposition, "the revision %s of the Composition %s is written for %s, and the definition's referenceable version is %s; "+
			"update the Composition's compositeTypeRef", revision.Name, source.Name, have.Version, p.composite.Version)
	}
	return revision, nil
}

// pinned returns the revision that the update policy Manual keeps, if there is one yet.
func (p *planning) pinned(source *catalog.Source, manual bool) (*catalog.Revision, error) {
	name := p.recorded.Revision
	if ref := p.spec.CompositionRevisionRef; ref != nil {
		name = ref.Name
	}
	if !manual || name == "" {
		return nil, nil
	}
	if revision := source.Find(name); revision != nil {
		return revision, nil
	}
	if p.spec.CompositionRevisionRef == nil && slices.ContainsFunc(p.view.Compositions(source.Composite), func(s *catalog.Source) bool { return s.Find(name) != nil }) {
		return nil, nil // the claim has moved to another Composition
	}
	p.next.revisions = append(p.next.revisions, name)
	return nil, problem.New(v1alpha1.ReasonNoComposition, "the Composition %s has no revision %s; restore it, or name another in spec.compositionRevisionRef", source.Name, name)
}

// latest returns the newest revision that the claim's selector and the source's rollout allow.
func (p *planning) latest(r *recipe, source *catalog.Source, manual bool) (rolledOut, error) {
	given := p.spec.CompositionRevisionSelector
	if given == nil || p.isTemplate() {
		if manual {
			r = &recipe{releases: map[v1alpha1.Source]v1alpha1.Release{}} // it takes what is stable, and then follows no rollout
		}
		revision, err := p.current(r, source)
		if err == nil && source.Fault != nil {
			if len(r.releases) == 0 && !p.mayFallBackTo(revision.Name) {
				return revision, sourceFault(source, "")
			}
			p.next.warning = sourceFault(source, "; the revision "+source.Latest().Name+" stays in use")
		}
		if manual {
			revision.inputs = nil
		}
		return revision, err
	}
	selector, err := metav1.LabelSelectorAsSelector(given)
	if err != nil {
		return rolledOut{}, problem.New(v1alpha1.ReasonInvalid, "spec.compositionRevisionSelector: %v", err)
	}
	for _, revision := range slices.Backward(source.Revisions) {
		if selector.Matches(labels.Set(revision.Labels)) {
			return rolledOut{Revision: revision}, nil
		}
	}
	return rolledOut{}, problem.New(v1alpha1.ReasonNoComposition, "spec.compositionRevisionSelector (%s) matches no revision of the Composition %s", selector, source.Name)
}

// mayFallBackTo reports whether the last good revision is safe for this object. While a hub is being
// restored, the last one that it has so far may be older than what the members run.
func (p *planning) mayFallBackTo(revision string) bool {
	return len(p.recorded.Chosen()) == 0 || slices.Contains(p.previous.revisions, revision) ||
		slices.ContainsFunc(statusOf(p.Object).Clusters, func(c v1alpha1.ClusterStatus) bool { return c.Revision == revision })
}

func sourceFault(source *catalog.Source, then string) *problem.Problem {
	reason := v1alpha1.ReasonInvalidComposition
	if source.Fault.Reason == v1alpha1.ReasonInputNotFound {
		reason = source.Fault.Reason
	}
	return problem.New(reason, "the %s %s must be corrected: %s%s", source.Kind, source.Name, source.Fault.Message, then)
}

// include adds the parts of one revision. def is nil for a template, whose revision travels inside its instance.
func (p *planning) include(r *recipe, def *catalog.Definition, revision rolledOut) (v1alpha1.Recipe, *catalog.Prepared, error) {
	p.next.revisions = append(p.next.revisions, revision.Name)
	prepared, err := revision.Prepared()
	if err != nil {
		return v1alpha1.Recipe{}, nil, problem.New(v1alpha1.ReasonInvalidComposition, "the revision %s: %v", revision.Name, err)
	}
	if def != nil {
		r.parts = append(r.parts, p.Catalog.CRD(def), fixed(prepared.Copy))
	}
	included := prepared.Recipe
	if in := revision.inputs; in != nil {
		included.Inputs = &v1alpha1.SecretVersion{Name: in.Ref.Name, Version: in.Annotation(v1alpha1.AnnotationSecretVersion)}
		r.parts = append(r.parts, fixed(in))
	} else if len(revision.Spec.Content.Inputs) > 0 {
		secret, part, err := p.inputs.resolve(p.Hub, p.watches, revision.Revision)
		if err != nil {
			return included, nil, fmt.Errorf("the %s %s: %w", revision.Spec.Source.Kind, revision.Spec.Source.Name, err)
		}
		included.Inputs, r.parts = &secret, append(r.parts, part)
	}
	return included, prepared, nil
}

// includeNested offers the member every Composition of each composite kind among kinds, and of those below them.
// Which one a nested composite takes may depend on what is rendered there.
func (p *planning) includeNested(r *recipe, kinds []schema.GroupVersionKind) error {
	for _, kind := range kinds {
		def := p.view.Definition(kind.GroupKind())
		name := kind.GroupKind().String()
		if def == nil || def.CompositeKind().Kind != kind.Kind || def.Spec.ComposedBy == v1alpha1.ComposedByMember ||
			slices.ContainsFunc(r.binding.Nested, func(n v1alpha1.NestedComposition) bool { return n.Composite == name }) {
			continue
		}
		if def.Fault != nil {
			return problem.New(v1alpha1.ReasonInvalidComposition, "the ClaimDefinition %s, of a nested composite, is not Ready: %s", def.Name, def.Fault.Message)
		}
		below, err := p.offer(r, def)
		if err == nil {
			err = p.includeNested(r, below)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// offer adds the Compositions of one nested kind, and returns the kinds that they render.
func (p *planning) offer(r *recipe, def *catalog.Definition) (kinds []schema.GroupVersionKind, err error) {
	offer, offered := composite.NewOffer(def.ClaimDefinition), len(r.binding.Nested)
	for _, source := range p.view.Compositions(def.CompositeKind().GroupKind()) {
		if offer.Enforced != "" && source.Name != offer.Enforced {
			continue
		}
		nested := v1alpha1.NestedComposition{
			Composite: source.Composite.String(), Name: source.Name, Labels: source.Labels,
			Default: source.Name == offer.Default, Enforced: source.Name == offer.Enforced,
		}
		revision, err := p.current(r, source)
		var prepared *catalog.Prepared
		if err == nil {
			nested.Labels = revision.Labels
			nested.Recipe, prepared, err = p.include(r, def, revision)
		}
		// One that is at fault stops only the composites that choose it. Leaving it out could make them choose another.
		if fault, lasting := errors.AsType[*problem.Problem](err); lasting {
			nested.Recipe, nested.Fault = v1alpha1.Recipe{}, problem.From(err, fault.Reason).Message
		} else if err != nil {
			return nil, err
		} else {
			r.seeded, kinds = r.seeded || len(revision.Spec.Content.Generated) > 0, append(kinds, prepared.Kinds...)
		}
		r.binding.Nested = append(r.binding.Nested, nested)
	}
	if len(r.binding.Nested) == offered {
		return nil, problem.New(v1alpha1.ReasonNoComposition, "the nested kind %s has no Composition; create one", def.Spec.Names.Kind)
	}
	return kinds, nil
}

// adoptChoice fills in the composition fields that the claim leaves unset and that all its members have chosen alike.
func (p *planning) adoptChoice() {
	var choices []v1alpha1.CompositionChoice
	for member, t := range p.previous.targets {
		if answer := p.answers[member]; t.chosen && (answer.Choice == nil || p.previous.generation != p.Generation) {
			return
		} else if t.chosen {
			choices = append(choices, *answer.Choice)
		}
	}
	own := p.spec.CompositionChoice
	p.filled = v1alpha1.CompositionChoice{
		CompositionRef:      agreed(own, choices, func(c v1alpha1.CompositionChoice) *v1alpha1.NameRef { return c.CompositionRef }),
		CompositionSelector: agreed(own, choices, func(c v1alpha1.CompositionChoice) *metav1.LabelSelector { return c.CompositionSelector }),
		CompositionUpdatePolicy: agreed(own, choices,
			func(c v1alpha1.CompositionChoice) v1alpha1.UpdatePolicy { return c.CompositionUpdatePolicy }),
		CompositionRevisionSelector: agreed(own, choices,
			func(c v1alpha1.CompositionChoice) *metav1.LabelSelector { return c.CompositionRevisionSelector }),
	}
}

// agreed returns the value of a field that own lacks and that all choices share, or the zero value.
func agreed[T comparable](own v1alpha1.CompositionChoice, choices []v1alpha1.CompositionChoice, field func(v1alpha1.CompositionChoice) T) T {
	var none T
	differs := func(c v1alpha1.CompositionChoice) bool {
		return !equality.Semantic.DeepEqual(field(c), field(choices[0]))
	}
	if field(own) != none || len(choices) == 0 || slices.ContainsFunc(choices, differs) {
		return none
	}
	return field(choices[0])
}
