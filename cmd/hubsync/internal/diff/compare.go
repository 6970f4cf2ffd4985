package diff

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/cmd/hubsync/internal/forecast"
	"hubsync.dev/hubsync/cmd/hubsync/internal/subject"
	"hubsync.dev/hubsync/hub/claims"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
)

// job is one claim or template on one member.
type job struct {
	id            manifest.ID
	before, after claims.Prospect
	result        result
	part          part
}

// sideBySide is how many members are compared at once.
const sideBySide = 8

func (o *options) compare(ctx context.Context, hub *subject.Hub, edits []edit) (*report, error) {
	frozen := forecast.Freeze(hub)
	now, err := forecast.Load(ctx, frozen)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Concat(o.clusters, o.members.Given()) {
		if now.Fleet.Get(name) == nil {
			return nil, fmt.Errorf("there is no MemberCluster %q; check --cluster and --member-kubeconfig", name)
		}
	}
	r := &report{Hub: []change{}, Items: []item{}}
	var edited []*kube.Object
	for _, e := range edits {
		if served, isClaim := now.Served(e.edited.Ref()); isClaim && served != e.edited.Ref() {
			return nil, fmt.Errorf("%s is written for %s; diff takes claims at the referenceable version, %s", served, e.edited.GVK.Version, served.Version)
		}
		edited, r.Hub = append(edited, e.edited), append(r.Hub, hubChange(e)...)
	}
	then, err := forecast.Load(ctx, frozen, edited...)
	if err != nil {
		return nil, err
	}
	// Any claim or template may use a Composition, or refer to a claim, so all are planned.
	ids := make([]manifest.ID, len(then.Subjects))
	for i, s := range then.Subjects {
		ids[i] = s.ID()
	}
	before, err := now.Plan(ctx, ids)
	if err != nil {
		return nil, err
	}
	after, err := then.Plan(ctx, ids)
	if err != nil {
		return nil, err
	}
	jobs, notes := map[string][]*job{}, map[manifest.ID][]note{}
	for _, id := range ids {
		inFiles := slices.ContainsFunc(edited, func(o *kube.Object) bool { return o.ID() == id })
		// One that has come since the hub was first read is no effect of the files.
		if was, is := before[id], after[id]; is != nil && (was != nil || inFiles) {
			notes[id] = o.plan(jobs, id, was, is, inFiles)
		} else if inFiles {
			notes[id] = []note{{Reason: v1alpha1.ReasonDeleting, Message: "it is being deleted, so no edit reaches a member"}}
		}
	}
	for name, list := range jobs {
		jobs[name] = withReferences(list, name, ids, before, after)
	}
	var group errgroup.Group
	group.SetLimit(sideBySide)
	for name, list := range jobs {
		group.Go(func() error {
			o.compareMember(ctx, hub, then, name, list)
			return nil
		})
	}
	_ = group.Wait() // each job has its own result
	r.collect(ids, notes, jobs)
	// A member that ran out of time says so in its own result.
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, context.Cause(ctx)
	}
	return r, nil
}

// plan adds the jobs of an object that the files hold or affect, and returns what concerns it as a whole.
func (o *options) plan(jobs map[string][]*job, id manifest.ID, was, is *claims.Forecast, inFiles bool) (notes []note) {
	if was == nil {
		was = &claims.Forecast{}
	}
	news := func(before, after *problem.Problem) bool {
		return after != nil && (inFiles || before == nil || before.Message != after.Message)
	}
	if is.Fault != nil {
		if news(was.Fault, is.Fault) {
			notes = append(notes, note{Reason: is.Fault.Reason, Message: is.Fault.Message, Failure: is.Fault.Reason != v1alpha1.ReasonPaused})
		}
		return notes
	}
	if news(was.Short, is.Short) {
		notes = append(notes, note{Reason: is.Short.Reason, Message: is.Short.Message})
	}
	for _, name := range slices.Sorted(maps.Keys(is.Members)) {
		before, after := was.Members[name], is.Members[name]
		if (len(o.clusters) == 0 || slices.Contains(o.clusters, name)) && (inFiles || before.Key != after.Key || news(before.Why, after.Why)) {
			jobs[name] = append(jobs[name], &job{id: id, before: before, after: after})
		}
	}
	return notes
}
