// Package placement decides which members a claim or template is on. It is pure: it makes no request and reads no clock.
package placement

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/members"
	"hubsync.dev/hubsync/sync/problem"
)

// Request is all that one decision depends on.
type Request struct {
	// Identity seeds the ranking of members.
	Identity  string
	Placement v1alpha1.Placement
	// Own is true if the object has this placement itself, rather than by default. Only then can an edit of it mean a removal.
	Own   bool
	Fleet *members.Fleet
	// Recorded is the last decision. Its author may have changed it, so it never opens a member.
	Recorded v1alpha1.Decision
	// Shown are members that hold the composite, whatever is recorded.
	Shown     []string
	Abandoned []string
	Approved  []string
	// Frozen allows no new member.
	Frozen bool
	// Epoch is new each time the object changes. It makes a removal's id that of this very removal.
	Epoch string
	Now   time.Time

	// Excluded says why the object may not be on a member at all, or nothing. Following is true
	// if that is because something which it must stay with is moving on.
	Excluded func(*members.Member) (why string, following bool)
	// Barred says why the object may not newly come to a member, or nothing.
	Barred func(*members.Member) string
}

// Departure is how an object leaves a member.
type Departure int

// The departures.
const (
	// Hold waits for approval, and Keep for the object's deletion.
	Hold Departure = iota
	Keep
	// AfterReady leaves once the chosen members are Ready, and AfterApplied once one of them has the object.
	AfterReady
	AfterApplied
	Now
)

// Result is a decision and its reasons.
type Result struct {
	// Decision has only its members set.
	Decision v1alpha1.Decision
	// Chosen are the members to deliver to, by name.
	Chosen []string
	// Waiting are the members that the placement asks for and that cannot take the object now.
	Waiting map[string]*problem.Problem
	Leaving map[string]Departure
	// Short is set if there are fewer members than were asked for, or none.
	Short *problem.Problem
	// Unsure is true if a member that might be chosen has not been probed yet.
	Unsure bool
	// Recheck is when time alone may change the decision, or zero.
	Recheck time.Duration
}

type decider struct {
	Request
	selector labels.Selector
	count    int
	result   Result
	// current holds the members that were chosen, and passed why others are not.
	current map[string]bool
	passed  map[string]string
}

// Decide works out where an object belongs now.
func Decide(r Request) (Result, error) {
	d := &decider{
		Request: r, selector: labels.Everything(), count: int(r.Placement.Count), current: map[string]bool{}, passed: map[string]string{},
		result: Result{Waiting: map[string]*problem.Problem{}, Leaving: map[string]Departure{}},
	}
	if given := r.Placement.ClusterSelector; given != nil {
		var err error
		if d.selector, err = metav1.LabelSelectorAsSelector(given); err != nil {
			return Result{}, problem.New(v1alpha1.ReasonInvalid, "placement.clusterSelector: %v", err)
		}
	} else if !d.byName() && d.count == 0 {
		d.count = 1
	}
	for _, name := range slices.Concat(r.Recorded.Named, r.Recorded.Selected, r.Shown) {
		if _, leaving := r.Recorded.Leaving[name]; !leaving && !d.forgotten(name) {
			d.current[name] = true
		}
	}
	candidates := d.candidates()
	if d.count > 0 {
		candidates = d.pick(candidates)
	}
	for _, c := range candidates {
		d.result.Chosen = append(d.result.Chosen, c.name)
	}
	slices.Sort(d.result.Chosen)
	if d.byName() && d.Own {
		d.result.Decision.Named = d.result.Chosen
	} else {
		d.result.Decision.Selected = d.result.Chosen
	}
	d.depart()
	d.explain()
	return d.result, nil
}

func (d *decider) byName() bool { return len(d.Placement.ClusterNames) > 0 }

// asks reports whether the placement has a member's name, or goes by no names.
func (d *decider) asks(name string) bool {
	return !d.byName() || slices.Contains(d.Placement.ClusterNames, name)
}

func (d *decider) forgotten(name string) bool {
	return Forgotten(d.Fleet, d.Recorded, d.Abandoned, name)
}

// Forgotten reports whether a member is to be left as it is: because someone has said so,
// or because it is a former name of a cluster that has the object under its new one.
func Forgotten(fleet *members.Fleet, recorded v1alpha1.Decision, abandoned []string, name string) bool {
	m := fleet.Get(name)
	if m == nil || slices.Contains(abandoned, name) || m.Spec.Leave == v1alpha1.LeaveKeep {
		return m != nil || slices.Contains(abandoned, name)
	}
	return m.Fault != nil && m.Fault.Reason == v1alpha1.ReasonDuplicateCluster && m.ClusterID() != "" &&
		slices.ContainsFunc(recorded.Chosen(), func(other string) bool {
			o := fleet.Get(other)
			return other != name && o != nil && o.Ready() && o.ClusterID() == m.ClusterID()
		})
}

// names lists every member that could matter.
func (d *decider) names() []string {
	if d.byName() {
		return slices.Compact(slices.Sorted(slices.Values(d.Placement.ClusterNames)))
	}
	names := make([]string, 0, len(d.Fleet.Members))
	for _, m := range d.Fleet.Members {
		names = append(names, m.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(d.current)) {
		if d.Fleet.Get(name) == nil {
			names = append(names, name)
		}
	}
	return names
}

func (d *decider) candidates() []candidate {
	var found []candidate
	for _, name := range d.names() {
		m := d.Fleet.Get(name)
		departure, leaving := d.Recorded.Leaving[name]
		why := d.unfit(name, m)
		switch {
		case why != "":
			if d.passed[name] = why; d.byName() && d.count == 0 && !d.forgotten(name) && !d.current[name] && !leaving {
				d.result.Waiting[name] = problem.New(reasonFor(m), "placement.clusterNames has %s, which %s", name, why)
			}
		case d.current[name] && d.evicted(m):
			found = append(found, candidate{name: name, member: m, tier: tierEvicted})
		case d.current[name]:
			found = append(found, candidate{name: name, member: m, tier: tierCurrent})
		case leaving && d.evicted(m):
			found = append(found, candidate{name: name, member: m, tier: tierEvicted})
		case leaving && slipped(departure):
			found = append(found, candidate{name: name, member: m, tier: tierReturning})
		case leaving:
			found = append(found, candidate{name: name, member: m, tier: tierMoving})
		default:
			if c, ok := d.newcomer(m); ok {
				found = append(found, c)
			}
		}
	}
	return found
}

func isHeld(departure string) bool {
	return departure != v1alpha1.DepartRemove && departure != v1alpha1.DepartMove
}

// spare ends the id of a held removal from a member that is fit, and only not needed.
const spare = "-spare"

// slipped reports whether a member is held because it was unselected. Only such a one comes first when it is fit again.
func slipped(departure string) bool { return isHeld(departure) && !strings.HasSuffix(departure, spare) }

func reasonFor(m *members.Member) string {
	if m == nil {
		return v1alpha1.ReasonMemberNotFound
	}
	return v1alpha1.ReasonUnplaced
}

// unfit says why a member is not for this object, whether or not it has it. A MemberCluster
// that has vanished keeps what it has: nothing is known against it.
func (d *decider) unfit(name string, m *members.Member) string {
	switch {
	case slices.Contains(d.Abandoned, name):
		return "is abandoned by the annotation " + v1alpha1.AnnotationAbandon
	case m == nil && d.current[name]:
		return ""
	case m == nil:
		return `is no MemberCluster; correct the name, or run "hubsync join"`
	case m.Spec.Leave == "" && d.forgotten(name):
		return "is registered under another name"
	case m.Spec.Leave != "":
		return "is leaving the fleet"
	case !d.selector.Matches(labels.Set(m.Labels)):
		return "does not match the clusterSelector"
	}
	why, _ := d.Excluded(m)
	return why
}

// newcomer admits a member that does not have the object yet.
func (d *decider) newcomer(m *members.Member) (candidate, bool) {
	var wait *problem.Problem
	switch taint, barred := d.untolerated(m, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute), d.Barred(m); {
	case taint != nil:
		d.passed[m.Name] = fmt.Sprintf("has the taint %s, which placement.tolerations lacks", taint.ToString())
		if !d.byName() {
			return candidate{}, false
		}
		wait = problem.New(v1alpha1.ReasonUnplaced, "%s %s", m.Name, d.passed[m.Name])
	case !m.Probed:
		d.result.Unsure, d.passed[m.Name] = true, "has not answered yet"
		wait = problem.New(v1alpha1.ReasonPending, "the hub is connecting to %s", m.Name)
	case m.Fault != nil:
		d.passed[m.Name] = "is not Ready"
		wait = NotReady(m)
	case barred != "":
		d.passed[m.Name] = barred
		wait = problem.New(v1alpha1.ReasonWaiting, "%s %s", m.Name, barred)
	case d.Frozen:
		return candidate{}, false
	case d.untolerated(m, corev1.TaintEffectPreferNoSchedule) != nil:
		return candidate{name: m.Name, member: m, tier: tierReluctant}, true
	default:
		return candidate{name: m.Name, member: m, tier: tierNew}, true
	}
	if d.count == 0 {
		d.result.Waiting[m.Name] = wait
	}
	return candidate{}, false
}

// NotReady explains a member's fault to those who can read only their claim.
func NotReady(m *members.Member) *problem.Problem {
	return problem.New(v1alpha1.ReasonMemberNotReady, "the MemberCluster %s is not Ready (%s): %s", m.Name, m.Fault.Reason, m.Fault.Message)
}

func (d *decider) untolerated(m *members.Member, effects ...corev1.TaintEffect) *corev1.Taint {
	for i := range m.Spec.Taints {
		taint := &m.Spec.Taints[i]
		tolerates := func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), taint, false) }
		if slices.Contains(effects, taint.Effect) && !slices.ContainsFunc(d.Placement.Tolerations, tolerates) {
			return taint
		}
	}
	return nil
}

// evicted reports whether a member should be replaced, if another can be found.
func (d *decider) evicted(m *members.Member) bool {
	if m == nil || d.count == 0 {
		return false
	}
	if after := d.Placement.FailoverAfter; after != nil && !m.Since.IsZero() {
		left := after.Duration - d.Now.Sub(m.Since)
		if left <= 0 {
			return true
		}
		d.result.Recheck = problem.Sooner(d.result.Recheck, left)
	}
	return d.untolerated(m, corev1.TaintEffectNoExecute) != nil
}

func (d *decider) explain() {
	have := len(d.result.Chosen)
	if d.count > 0 && have >= d.count || d.count == 0 && have+len(d.result.Waiting) > 0 {
		return
	}
	message := "no member can take this"
	if have > 0 {
		message = fmt.Sprintf("placement.count is %d, and only %d can be had", d.count, have)
	}
	var reasons []string
	for _, name := range slices.Sorted(maps.Keys(d.passed)) {
		reasons = append(reasons, name+" "+d.passed[name])
	}
	if len(reasons) == 0 && have > 0 {
		reasons = []string{"there is no further member; lower the count, or join one"}
	} else if len(reasons) == 0 {
		reasons = []string{`there is no MemberCluster; run "hubsync join"`}
	}
	d.result.Short = problem.New(v1alpha1.ReasonUnplaced, "%s: %s", message, summarize(reasons))
}
