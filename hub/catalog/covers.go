package catalog

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
)

// Covers reports whether the view has an entry for every definition, Composition and template that the reader shows.
// Until it has, a missing entry means nothing.
func (v *View) Covers(ctx context.Context, reader client.Reader) (bool, error) {
	var definitions v1alpha1.ClaimDefinitionList
	var compositions v1alpha1.CompositionList
	var templates v1alpha1.ClusterTemplateList
	list := func(into client.ObjectList) error { return reader.List(ctx, into, client.UnsafeDisableDeepCopy) }
	err := errors.Join(list(&definitions), list(&compositions), list(&templates))
	for i := range definitions.Items {
		if v.Definitions[definitions.Items[i].Name] == nil {
			return false, err
		}
	}
	for i := range compositions.Items {
		if v.Sources[v1alpha1.Source{Kind: v1alpha1.SourceComposition, Name: compositions.Items[i].Name}] == nil {
			return false, err
		}
	}
	for i := range templates.Items {
		if v.Sources[v1alpha1.Source{Kind: v1alpha1.SourceTemplate, Name: templates.Items[i].Name}] == nil {
			return false, err
		}
	}
	return err == nil, err
}
