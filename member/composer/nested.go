package composer

import (
	"fmt"
	"math/bits"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
)

const (
	// MaxDepth is how deep composites may be nested below a claim's own.
	MaxDepth = 6
	// MaxBreadth bounds the product, down any path, of how many composites each nests, each rounded up to a power of two.
	MaxBreadth = 4096
)

// nests reports whether a kind is a composite kind that hubsync composes.
func (p *pass) nests(kind schema.GroupKind) bool {
	return len(p.binding.Nested) > 0 && slices.ContainsFunc(p.binding.Nested, func(n v1alpha1.NestedComposition) bool { return n.Composite == kind.String() })
}

// above returns the identities of the composites that this one is nested in.
func (p *pass) above() []string {
	var owners []string
	for o := p.live; o != nil && len(owners) < int(min(p.binding.Depth, MaxDepth)); {
		id, ok := manifest.DecodeID(o.Owner())
		if !ok {
			break
		}
		owners, o = append(owners, id.Encode()), nil
		if store := p.index.Store(id.GroupKind); store != nil {
			o = store.Get("", id.Name)
		}
	}
	return owners
}

// bindNested does for a nested composite what the hub does for a claim's: it chooses a composition, and says where it is.
func (r *round) bindNested(m map[string]any) (map[string]any, error) {
	ref, parent := manifest.RefOf(m), r.binding
	child := v1alpha1.Binding{
		Cluster: parent.Cluster, Claim: parent.Claim, Generated: parent.Generated, Nested: parent.Nested, Connection: true,
		// Rounding keeps one more sibling from changing all the others.
		Depth: parent.Depth + 1, Breadth: max(parent.Breadth, 1) << bits.Len(uint(r.nested-1)),
	}
	if child.Depth > MaxDepth || child.Breadth > MaxBreadth {
		return nil, problem.New(v1alpha1.ReasonRenderFailed, "%s would nest composites more than %d deep or about %d wide; does a composition include itself?", ref, MaxDepth, MaxBreadth)
	}
	offer, offered := composite.Offer{Kind: ref.Kind, Labels: map[string]map[string]string{}}, map[string]v1alpha1.NestedComposition{}
	for _, n := range parent.Nested {
		if n.Composite != ref.GroupKind().String() {
			continue
		}
		offer.Labels[n.Name], offered[n.Name] = n.Labels, n
		if n.Default {
			offer.Default = n.Name
		}
		if n.Enforced {
			offer.Enforced = n.Name
		}
	}
	var choice v1alpha1.CompositionChoice
	spec, _ := m["spec"].(map[string]any)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(spec, &choice); err != nil {
		return nil, fmt.Errorf("the composition fields of %s: %w", ref, err)
	}
	name, err := offer.Choose(choice)
	if err != nil {
		return nil, err
	}
	if fault := offered[name].Fault; fault != "" {
		return nil, problem.New(v1alpha1.ReasonInvalidComposition, "%s", fault)
	}
	child.Recipe = offered[name].Recipe
	if field := pinning(choice, child.Revision, offer.Labels[name]); field != "" {
		return nil, problem.New(v1alpha1.ReasonRenderFailed, "%s is nested, and so follows the latest revision of the Composition %s; remove its spec.%s", ref, name, field)
	}
	if child.User == "" {
		child.User = parent.User // nesting is no way out of a service account
	}
	return composite.Bind(m, child)
}

// pinning names the field, if any, by which a nested composite asks for another revision than the latest.
func pinning(choice v1alpha1.CompositionChoice, latest string, latestLabels labels.Set) string {
	switch ref := choice.CompositionRevisionRef; {
	case choice.CompositionUpdatePolicy == v1alpha1.UpdateManual:
		return "compositionUpdatePolicy"
	case choice.CompositionUpdatePolicy == "" && ref != nil && ref.Name != latest:
		return "compositionRevisionRef"
	case choice.CompositionRevisionSelector != nil:
		if selector, err := metav1.LabelSelectorAsSelector(choice.CompositionRevisionSelector); err != nil || !selector.Matches(latestLabels) {
			return "compositionRevisionSelector"
		}
	}
	return ""
}
