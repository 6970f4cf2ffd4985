package composite

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/problem"
)

// Offer is the Compositions of one composite kind, and its definition's preferences.
type Offer struct {
	Kind string
	// Labels has an entry for each Composition, by its name.
	Labels            map[string]map[string]string
	Default, Enforced string
}

// NewOffer returns a definition's offer, with no Composition in it yet.
func NewOffer(def *v1alpha1.ClaimDefinition) Offer {
	offer := Offer{Kind: def.Spec.Names.Kind, Labels: map[string]map[string]string{}}
	if ref := def.Spec.DefaultCompositionRef; ref != nil {
		offer.Default = ref.Name
	}
	if ref := def.Spec.EnforcedCompositionRef; ref != nil {
		offer.Enforced = ref.Name
	}
	return offer
}

// Choose names a Composition: the enforced one, else the one named, selected or the default, else the only one.
// Of several that a selector matches, the default wins, and then the first by name.
func (o Offer) Choose(choice v1alpha1.CompositionChoice) (string, error) {
	switch {
	case o.Enforced != "":
		return o.named(o.Enforced, "the definition's enforcedCompositionRef")
	case choice.CompositionRef != nil:
		return o.named(choice.CompositionRef.Name, "spec.compositionRef")
	case choice.CompositionSelector != nil:
		return o.selected(choice.CompositionSelector)
	case o.Default != "":
		return o.named(o.Default, "the definition's defaultCompositionRef")
	}
	switch names := o.matching(labels.Everything()); len(names) {
	case 0:
		return "", problem.New(v1alpha1.ReasonNoComposition, "there is no Composition for %s; create one", o.Kind)
	case 1:
		return names[0], nil
	default:
		return "", problem.New(v1alpha1.ReasonNoComposition, "%s has the Compositions %s and no default; set spec.compositionRef or spec.compositionSelector",
			o.Kind, problem.List(names))
	}
}

func (o Offer) named(name, field string) (string, error) {
	if _, ok := o.Labels[name]; !ok {
		return "", problem.New(v1alpha1.ReasonNoComposition, "%s names the Composition %q, but %s has none of that name; create it, or correct the name", field, name, o.Kind)
	}
	return name, nil
}

func (o Offer) selected(given *metav1.LabelSelector) (string, error) {
	selector, err := metav1.LabelSelectorAsSelector(given)
	if err != nil {
		return "", problem.New(v1alpha1.ReasonInvalid, "spec.compositionSelector: %v", err)
	}
	names := o.matching(selector)
	switch {
	case len(names) == 0:
		return "", problem.New(v1alpha1.ReasonNoComposition, "spec.compositionSelector (%s) matches no Composition for %s; label one, or correct the selector", selector, o.Kind)
	case slices.Contains(names, o.Default):
		return o.Default, nil
	}
	return names[0], nil
}

func (o Offer) matching(selector labels.Selector) []string {
	var names []string
	for name, set := range o.Labels {
		if selector.Matches(labels.Set(set)) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
