package claims

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/members"
	"hubsync.dev/hubsync/hub/placement"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
)

// place decides on the members. An invalid placement is a fault, under which the recorded ones stay.
func (p *planning) place(ctx context.Context, references *references) (placement.Result, error) {
	closed, err := p.closed(ctx)
	if err != nil {
		return placement.Result{}, err
	}
	request := placement.Request{
		Identity: p.ID().Encode(), Fleet: p.fleet, Recorded: p.withoutClean(closed), Frozen: p.next.fault != nil,
		Abandoned: p.abandoned(), Approved: composite.SplitList(p.order.Approved), Epoch: string(p.UID) + p.ResourceVersion, Now: time.Now(),
		Barred: p.barred,
		Excluded: func(m *members.Member) (string, bool) {
			if closed(m) {
				return "does not take claims from the namespace " + p.Namespace, false
			}
			return references.excludes(m.Name)
		},
	}
	request.Placement, request.Own = p.placement(references)
	var listed bool
	request.Shown, listed = p.shown()
	placed, err := placement.Decide(request)
	if err != nil {
		p.next.fault = cmp.Or(p.next.fault, problem.From(err, ""))
		request.Placement, request.Own, request.Frozen = v1alpha1.Placement{ClusterSelector: &metav1.LabelSelector{}}, false, true
		request.Placement.ClusterNames = request.Recorded.Chosen()
		if placed, err = placement.Decide(request); err != nil {
			return placed, err
		}
		placed.Decision.Named, placed.Decision.Selected = intersect(p.recorded.Named, placed.Chosen), subtract(placed.Chosen, p.recorded.Named)
	}
	// A count must not take a new member while one that has not been heard may hold the composite already.
	counted := request.Placement.Count > 0 || (request.Placement.ClusterSelector == nil && len(request.Placement.ClusterNames) == 0)
	if counted && (placed.Unsure || !listed) && len(subtract(placed.Chosen, append(p.recorded.Chosen(), request.Shown...))) > 0 {
		if time.Since(p.CreationTimestamp.Time) < patience || time.Since(p.started) < patience {
			return placed, p.later()
		}
	}
	p.decision.Named, p.decision.Selected, p.decision.Leaving = placed.Decision.Named, placed.Decision.Selected, placed.Decision.Leaving
	p.next.waiting, p.again = placed.Waiting, problem.Sooner(p.again, placed.Recheck)
	if p.next.fault == nil {
		p.next.short = placed.Short
	}
	return placed, nil
}

// patience bounds how long a new placement waits for members that are slow to show what they hold.
const patience = 15 * time.Second

// later gives up this round, which is tried again soon with a look at every member.
func (p *planning) later() error {
	if old := p.planOf(p.ID()); old != nil {
		old.mu.Lock()
		defer old.mu.Unlock()
		old.rescan = true
	}
	p.again = recheck
	return problem.ErrPending
}

func intersect(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(s string) bool { return !slices.Contains(b, s) })
}

func subtract(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(s string) bool { return slices.Contains(b, s) })
}

// placement returns the placement in force, and whether it is the object's own.
func (p *planning) placement(references *references) (v1alpha1.Placement, bool) {
	var given v1alpha1.Placement
	own := p.spec.Placement != nil
	if own {
		given = *p.spec.Placement
	} else if !p.isTemplate() && p.definition.Spec.DefaultPlacement != nil {
		given = *p.definition.Spec.DefaultPlacement
	}
	if given.ClusterSelector == nil && len(given.ClusterNames) == 0 && (p.isTemplate() || references.any() || p.unresolved) {
		given.ClusterSelector = &metav1.LabelSelector{}
	}
	return given, own
}

// closed returns the test of whether a member is closed to the claim's namespace.
func (p *planning) closed(ctx context.Context) (func(*members.Member) bool, error) {
	selective := func(m *members.Member) bool { return m.Spec.NamespaceSelector != nil }
	if p.isTemplate() || !slices.ContainsFunc(p.fleet.Members, selective) {
		return func(*members.Member) bool { return false }, nil
	}
	namespace := namespaceObject()
	if err := p.mgr.GetCache().Get(ctx, types.NamespacedName{Name: p.Namespace}, namespace); err != nil {
		return nil, errors.Join(err, p.later()) // the cache lags behind the claim
	}
	return func(m *members.Member) bool { return !m.Takes(namespace.GetLabels()) }, nil
}

// withoutClean returns the recorded decision without the members that are known to hold nothing and are to get nothing.
func (p *planning) withoutClean(closed func(*members.Member) bool) v1alpha1.Decision {
	// The claim's author can write any member into the record. One that is closed to the claim is not even asked.
	foreign := func(name string) bool {
		m, l := p.fleet.Get(name), p.linkTo(name)
		if m == nil || l == nil || !closed(m) || p.previous.targets[name] != nil {
			return false
		}
		has, err := l.transport.Has(p.ID(), p.composite.ID())
		return err == nil && !has
	}
	d := p.recorded
	d.Named, d.Selected, d.Leaving = slices.DeleteFunc(slices.Clone(d.Named), foreign), slices.DeleteFunc(slices.Clone(d.Selected), foreign), maps.Clone(d.Leaving)
	maps.DeleteFunc(d.Leaving, func(name, _ string) bool {
		t := p.previous.targets[name]
		return foreign(name) || (t != nil && !t.chosen && p.answers[name].Gone)
	})
	return d
}

// shown lists the members that hold the composite without being recorded. listed is false if one could not say.
func (p *planning) shown() (names []string, listed bool) {
	if !p.unscanned {
		return nil, true
	}
	listed = true
	for _, m := range p.fleet.Members {
		l := p.linkTo(m.Name)
		if l == nil || records(p.recorded, m.Name) {
			continue
		}
		has, err := l.transport.Has(p.ID(), p.composite.ID())
		if has {
			names = append(names, m.Name)
		}
		listed = listed && (!errors.Is(err, problem.ErrPending) || !m.Ready())
	}
	return names, listed
}

// barred says which required template keeps new claims off a member.
func (p *planning) barred(m *members.Member) string {
	if p.isTemplate() {
		return ""
	}
	for _, name := range p.view.Required() {
		template := p.planOf(manifest.ID{GroupKind: templateKind, Name: name})
		if template == nil || !template.clears(m.Name, p.fleet) {
			return fmt.Sprintf("waits for the ClusterTemplate %s to be Ready there", name)
		}
	}
	return ""
}

// clears reports whether a required template is Ready on a member, or is not for it.
func (p *plan) clears(member string, fleet *members.Fleet) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if t := p.targets[member]; t != nil && t.chosen {
		answer, answered := p.answer(member)
		return answered && answer.Ready
	}
	return p.fleet == fleet && p.fault == nil && p.waiting[member] == nil
}
