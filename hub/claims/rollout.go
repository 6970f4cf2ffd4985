package claims

import (
	"cmp"
	"maps"
	"slices"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/catalog"
	"hubsync.dev/hubsync/hub/rollouts"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/problem"
)

// rolledOut is a revision, and the inputs that a rollout has fixed for it, if any.
type rolledOut struct {
	*catalog.Revision
	inputs *apply.Intent
}

// current returns what follows a source's latest content on the recipe's member: that, or what its rollout says.
func (p *planning) current(r *recipe, source *catalog.Source) (rolledOut, error) {
	rollout := p.view.Rollouts[source.Source]
	switch {
	case source.Rollout != nil && rollout == nil:
		return rolledOut{}, errRefreshing
	case source.Rollout == nil || rollout.Phase == "":
		p.next.unrolled = append(p.next.unrolled, source.Source)
		if source.Latest() == nil {
			return rolledOut{}, sourceFault(source, "")
		}
		return rolledOut{Revision: source.Latest()}, nil
	}
	release := rollout.Stable
	if r.member != nil {
		release = rollout.ReleaseFor(r.member.Name, r.member.Labels)
	}
	r.releases[source.Source] = release
	if fault := rollout.Fault; fault != nil && source.Fault == nil {
		p.next.warning = problem.New(fault.Reason, "the %s %s cannot be rolled out: %s", source.Kind, source.Name, fault.Message)
	}
	if source.Kind == v1alpha1.SourceTemplate && (rollout.Phase != v1alpha1.RolloutComplete || rollout.Generation != source.Generation) {
		p.next.rollout = problem.New(v1alpha1.ReasonRollingOut, `the change is being rolled out; "hubsync rollout status clustertemplate/%s" shows how far`, source.Name)
		if rollout.Stopped != "" && rollout.Generation == source.Generation {
			p.next.rollout = problem.New(v1alpha1.ReasonRolloutStopped, "the rollout is %s: %s", rollout.Phase, rollout.Stopped)
		}
	}
	out := rolledOut{Revision: source.Find(release.Revision), inputs: rollout.Inputs[release.Inputs]}
	if out.Revision == nil || (out.inputs == nil && len(out.Spec.Content.Inputs) > 0) {
		return out, problem.New(v1alpha1.ReasonNoComposition, "the Rollout %s has this on the revision %s, which is gone, or whose copy of its inputs is; "+
			"restore that, or delete the Rollout", source.RolloutName(), release.Revision)
	}
	return out, nil
}

// Survey implements rollouts.Claims.
func (c *Controller) Survey(source v1alpha1.Source) (map[string][]rollouts.Observation, error) {
	survey, unplanned := map[string][]rollouts.Observation{}, false
	err := c.everySubject(func(o *kube.Object) {
		p := c.planOf(o.ID())
		if p == nil {
			unplanned = unplanned || (!o.Deleting() && len(chosenIn(decisionOf(o))) > 0)
			return
		}
		in, answers := p.snapshot()
		// A plan from before the rollout would make its members look empty, and every wave pass.
		unplanned = unplanned || slices.Contains(in.unrolled, source)
		for member, t := range in.targets {
			if release, follows := t.releases[source]; follows && !in.deleting {
				seen := rollouts.Observation{ID: o.ID(), Created: o.CreationTimestamp.Time, Release: release}
				answer, answered := answers[member]
				seen.Health, seen.Message = healthFor(rowOf(in, member, answer, answered, v1alpha1.ClusterStatus{}))
				survey[member] = append(survey[member], seen)
			}
		}
	})
	if err == nil && unplanned {
		err = problem.ErrPending
	}
	for _, seen := range survey {
		slices.SortFunc(seen, func(a, b rollouts.Observation) int { return cmp.Compare(a.ID.Encode(), b.ID.Encode()) })
	}
	return survey, err
}

func healthFor(r row) (rollouts.Health, string) {
	switch {
	case r.Ready:
		return rollouts.Healthy, ""
	case r.pending:
		return rollouts.Unknown, r.Message
	case r.Reason == v1alpha1.ReasonMemberNotReady || r.Reason == v1alpha1.ReasonMemberNotFound:
		return rollouts.Away, r.Message
	case slices.Contains(stalling, r.Reason):
		return rollouts.Failed, r.Message
	}
	return rollouts.Unhealthy, r.Message
}

// Reported implements rollouts.Claims.
func (c *Controller) Reported(source *catalog.Source) (string, error) {
	counts := map[string]int{}
	err := c.everySubject(func(o *kube.Object) {
		if decisionOf(o).Revision != "" {
			return // it is pinned
		}
		for _, cluster := range statusOf(o).Clusters {
			if source.Find(cluster.Revision) != nil {
				counts[cluster.Revision]++
			}
		}
	})
	if len(counts) == 0 {
		return "", err
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(counts)), func(a, b string) int { return cmp.Compare(counts[a], counts[b]) }), err
}
