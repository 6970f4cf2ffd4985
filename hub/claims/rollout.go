package claims

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/catalog"
	"hubsync.dev/hubsync/hub/members"
	"hubsync.dev/hubsync/hub/rollouts"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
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
	case source.Rollout != nil && rollout.Missing:
		r.releases[source.Source], r.withheld = v1alpha1.Release{}, true
		return rolledOut{}, rollout.Fault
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
	if r.releases[source.Source] = release; rollout.Untried && release == rollout.Stable {
		r.untried = &source.Source
	}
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
	switch {
	case out.Revision != nil && (out.inputs != nil || len(out.Spec.Content.Inputs) == 0):
		return out, nil
	case release.Revision == "":
		r.withheld = true
		return out, problem.New(v1alpha1.ReasonRollingOut, "the member keeps what it has until the Rollout %s comes to it", source.RolloutName())
	}
	r.withheld = true
	return out, catalog.ReleaseUnknown(source.Source, "the Rollout "+source.RolloutName()+" has this on the revision "+release.Revision+", which is gone, or whose copy of its inputs is")
}

// check records the members that may have a composite from before this hub knew the object, as after a restore from Git, for as long
// as a release that has been through no wave could replace something else there. It returns what those are told meanwhile.
func (p *planning) check(outfits map[string]outfit, refs *references) map[string]*target {
	var held map[string]*target
	p.decision.Unchecked = nil
	for name, o := range outfits {
		if records(p.recorded, name) && !slices.Contains(p.recorded.Unchecked, name) {
			continue
		}
		if member := p.fleet.Get(name); member != nil && p.next.fault == nil && o.fault == nil {
			if o.untried == nil {
				continue
			}
			t := p.ask(o.recipe, refs, member)
			if t == nil {
				continue
			}
			if held == nil {
				held = map[string]*target{}
			}
			held[name] = t
		}
		p.decision.Unchecked = append(p.decision.Unchecked, name)
	}
	slices.Sort(p.decision.Unchecked)
	return held
}

// ask returns the target that only looks at a member, or nil once that has shown nothing that the recipe would change.
func (p *planning) ask(r *recipe, refs *references, member *members.Member) *target {
	answer, answered := p.answers[member.Name]
	if answered = answered && answer.fault == nil; answered {
		sameRevision := answer.Revision == r.binding.Revision && r.binding.Inputs == nil && len(r.binding.Nested) == 0
		if t, err := p.deliverable(p.baseComposite(refs), r, refs, member); answer.Gone || sameRevision || (err == nil && t.bundle.Answered(answer.Answer)) {
			return nil
		}
	}
	t := p.named(&target{chosen: true, releases: r.releases, withheld: true}, v1alpha1.ActionObserve)
	if p.next.departing = true; answered { // so that an answer has it planned again
		t.fault = catalog.ReleaseUnknown(*r.untried, "the member has this from before, on the revision "+answer.Revision+
			", and the Rollout that knew whether the present content may replace that is gone")
	} else if member.Fault == nil && answer.fault == nil {
		t.stay = problem.New(v1alpha1.ReasonPending, "%s has not answered yet", member.Name)
	}
	return t
}

// noteEdit tells when the author of a claim last changed what its composite gets.
func (p *planning) noteEdit() {
	if p.isTemplate() {
		return
	}
	flowing := composite.FromClaim(p.Hub, p.composite.GroupVersionKind, map[string]any{"metadata": p.Metadata()})["metadata"]
	p.next.authored, p.next.edited = manifest.Hash(fmt.Sprint(p.Generation, flowing)), p.previous.edited
	edited := p.next.authored != p.previous.authored
	if p.previous.authored == "" {
		observed := statusOf(p.Object).ObservedGeneration
		edited = observed > 0 && observed < p.Generation
	}
	if edited {
		p.next.edited = time.Now()
	}
}

// Survey implements rollouts.Claims.
func (c *Controller) Survey(source v1alpha1.Source) (map[string][]rollouts.Observation, error) {
	survey, unplanned := map[string][]rollouts.Observation{}, false
	err := c.everySubject(func(o *kube.Object) {
		p := c.planOf(o.ID())
		if p == nil {
			unplanned = unplanned || (!o.Deleting() && len(decisionOf(o).Chosen()) > 0)
			return
		}
		in, answers := p.snapshot()
		// A plan from before the rollout would make its members look empty, and every wave pass.
		unplanned = unplanned || slices.Contains(in.unrolled, source)
		for member, t := range in.targets {
			if release, follows := t.releases[source]; follows && !in.deleting {
				seen := rollouts.Observation{ID: o.ID(), Created: o.CreationTimestamp.Time, Edited: in.edited, Withheld: t.withheld, Release: release}
				answer, answered := answers[member]
				seen.Health, seen.Message = healthFor(rowOf(in, member, answer, answered, v1alpha1.ClusterStatus{}))
				if m := in.fleet.Get(member); t.withheld && (m == nil || m.Fault != nil) {
					seen.Health = rollouts.Away
				}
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
