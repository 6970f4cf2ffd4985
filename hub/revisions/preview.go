package revisions

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/catalog"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
)

// Preview publishes every source that reader shows, and writes nothing. The edited ones get the revision that the hub
// would make of them; of the others it takes the hub's word. One with new content loses its rollout policy,
// so that a preview shows where its rollout ends. After problem.ErrPending it is to be called again.
func Preview(ctx context.Context, options Options, reader client.Client, edited []v1alpha1.Source) error {
	var stored v1alpha1.CompositionRevisionList
	var compositions v1alpha1.CompositionList
	var templates v1alpha1.ClusterTemplateList
	if err := errors.Join(reader.List(ctx, &stored), reader.List(ctx, &compositions), reader.List(ctx, &templates)); err != nil {
		return err
	}
	var sources []source
	for i := range compositions.Items {
		sources = append(sources, fromComposition(&compositions.Items[i]))
	}
	for i := range templates.Items {
		sources = append(sources, fromTemplate(&templates.Items[i]))
	}
	holds := watch.NewHolds(options.Watches, func(string) {}, nil)
	for _, s := range sources {
		r := &reconciler{Options: options, kind: s.key.Kind, client: reader}
		entry := s.entry(r.historyIn(stored.Items, s.key, &catalog.Source{}), reportedFault(s))
		if slices.Contains(edited, s.key) {
			draft, err := r.draft(ctx, holds.Begin(s.key.RolloutName()), s)
			if err != nil {
				return fmt.Errorf("%s %s: %w", s.key.Kind, s.key.Name, err)
			}
			if latest := entry.Latest(); latest == nil || latest.Name != draft.Name {
				entry.Rollout = nil
			}
			entry.Revisions, entry.Fault = r.endingWith(entry.Revisions, draft), nil
		} else if entry.Latest() == nil && entry.Fault == nil {
			entry.Fault = problem.New(v1alpha1.ReasonPending, "the hub has made no revision of it")
		}
		options.Catalog.SetSource(s.key, entry)
	}
	return nil
}

// reportedFault is what a Composition's status says of its content. A rollout that has stopped is no fault of that.
func reportedFault(s source) *problem.Problem {
	c, ok := s.Object.(*v1alpha1.Composition)
	if !ok || meta.IsStatusConditionTrue(c.Status.Conditions, v1alpha1.ConditionReady) {
		return nil
	}
	ready := meta.FindStatusCondition(c.Status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || ready.Reason == v1alpha1.ReasonRolloutStopped || ready.Reason == v1alpha1.ReasonReleaseUnknown {
		return nil
	}
	return problem.New(ready.Reason, "%s", ready.Message)
}
