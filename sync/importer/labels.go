package importer

import (
	"slices"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/fieldpath"
	"hubsync.dev/hubsync/sync/manifest"
)

// identityLabels are what Crossplane puts on all that it composes, and hubsync does not.
var identityLabels = []string{"crossplane.io/composite", "crossplane.io/claim-name", "crossplane.io/claim-namespace"}

func labelPath(key string) fieldpath.Path { return fieldpath.Fields("metadata", "labels", key) }

// selector is a matchLabels into which a patch writes an identity label.
type selector struct {
	key string
	// literal holds the labels that no patch changes.
	literal map[string]string
}

// labelSelected gives the identity labels to the resources, of any composition, that another may select by them.
func labelSelected(builders []*builder) {
	var selectors []selector
	for _, b := range builders {
		for _, p := range b.parts {
			selectors = append(selectors, selectorsOf(p.base, b.inline(p.Patches))...)
		}
	}
	for _, b := range builders {
		for _, p := range b.parts {
			if p.wrapper != nil || slices.Equal(p.ManagementPolicies, observeOnly) {
				continue
			}
			patches := b.inline(p.Patches)
			// A nested composite hands on the name of the outermost.
			nested := b.site.run.definitions[manifest.RefOf(p.base).GroupKind()] != nil
			for i, key := range identityLabels {
				if slices.ContainsFunc(selectors, func(s selector) bool { return s.key == key && (nested && i == 0 || s.mayMatch(p.base, patches)) }) {
					p.Patches = append(p.Patches, v1alpha1.Patch{FromFieldPath: labelPath(key).String()})
				}
			}
		}
	}
}

func selectorsOf(base map[string]any, patches []v1alpha1.Patch) (selectors []selector) {
	for _, p := range patches {
		to := target(p)
		last := len(to) - 1
		if !isInbound(p) || last < 1 || to[last-1].Field != "matchLabels" || !slices.Contains(identityLabels, to[last].Field) {
			continue
		}
		s := selector{key: to[last].Field, literal: map[string]string{}}
		for _, label := range append(to[:last:last], fieldpath.Segment{Kind: fieldpath.Wildcard}).Expand(base) {
			if len(writers(patches, label)) == 0 {
				s.literal[label[last].Field] = text(base, label)
			}
		}
		selectors = append(selectors, s)
	}
	return selectors
}

func (s selector) mayMatch(base map[string]any, patches []v1alpha1.Patch) bool {
	for key, value := range s.literal {
		if text(base, labelPath(key)) != value && len(writers(patches, labelPath(key))) == 0 {
			return false
		}
	}
	return true
}
