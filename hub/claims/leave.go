package claims

import (
	"fmt"
	"slices"
	"strings"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/placement"
	"hubsync.dev/hubsync/sync/problem"
)

// leave sets the targets of the members that are no longer chosen.
func (p *planning) leave(placed placement.Result) {
	for member, departure := range placed.Leaving {
		t := &target{}
		action := v1alpha1.ActionObserve
		switch was := p.previous.targets[member]; {
		case departure == placement.Hold:
			t.held = placed.Decision.Leaving[member]
			t.stay = problem.New(v1alpha1.ReasonRemovalHeld, "%s is no longer selected, and keeps what it has; undo the change, or remove it there with: %s", member, p.approveCommand())
		case departure == placement.Keep:
			t.stay = problem.New(v1alpha1.ReasonKept, "%s is no longer selected, and keeps what it has, as placement.onUnselect says", member)
		case p.order.Paused:
			t.stay = p.next.fault
		case was != nil && was.bundle.Action == v1alpha1.ActionRemove:
		default:
			if t.stay = p.holdsBack(member, departure, placed); t.stay != nil {
				p.again = problem.Sooner(p.again, 4*recheck)
			}
		}
		if t.stay == nil {
			action = v1alpha1.ActionRemove
		}
		p.next.targets[member] = p.named(t, action)
	}
}

func (p *planning) approveCommand() string {
	command := fmt.Sprintf("hubsync approve %s/%s", strings.ToLower(p.GVK.Kind), p.Name)
	if p.Namespace != "" {
		command += " -n " + p.Namespace
	}
	return command
}

// holdsBack says what a removal from one member waits for. It creates before it deletes.
func (p *planning) holdsBack(member string, departure placement.Departure, placed placement.Result) *problem.Problem {
	wait := func(format string, args ...any) *problem.Problem {
		return problem.New(v1alpha1.ReasonWaiting, "%s is left once %s", member, fmt.Sprintf(format, args...))
	}
	if users := p.referrersOn(member); len(users) > 0 {
		return wait("the claims that refer to this one have left it: %s", problem.List(users))
	}
	if p.isTemplate() && !p.otherTemplatesAnswered(member) {
		return wait("the other templates there have said which of its objects they want")
	}
	if departure == placement.Now {
		return nil
	}
	// Answers count only if they are about this very generation.
	current := func(name string) outcome {
		if t := p.previous.targets[name]; t == nil || t.bundle.Action != v1alpha1.ActionApply || p.previous.generation != p.Generation {
			return outcome{}
		}
		return p.answers[name]
	}
	if departure == placement.AfterApplied {
		for name, waiting := range placed.Waiting {
			if waiting.Reason == v1alpha1.ReasonMemberNotFound {
				return wait("placement.clusterNames has only names of members, which %s is not", name)
			}
		}
		if !slices.ContainsFunc(placed.Chosen, func(name string) bool { return current(name).Synced }) {
			return wait("a member that is still named has this")
		}
		return nil
	}
	// Nothing is lost by leaving a member where it is no healthier than on the others.
	leaving, answered := p.answers[member]
	unhealthy := answered && leaving.fault == nil && !leaving.Ready
	if len(placed.Chosen) == 0 || slices.ContainsFunc(placed.Chosen, func(name string) bool { return !current(name).Ready && (!unhealthy || !current(name).Synced) }) {
		return wait("this is Ready on the members that take its place")
	}
	return nil
}

// otherTemplatesAnswered reports whether every other template knows of the present fleet, and has been heard of on a member.
// One that takes over this template's objects there has then asked for them.
func (p *planning) otherTemplatesAnswered(member string) bool {
	for _, other := range p.kind.store.List() {
		if other.UID == p.UID || other.Deleting() {
			continue
		}
		intention, answers := p.planOf(other.ID()).snapshot()
		_, answered := answers[member]
		t := intention.targets[member]
		if intention.generation != other.Generation || intention.fleet != p.fleet || (t != nil && t.bundle.Action == v1alpha1.ActionApply && !answered) {
			return false
		}
	}
	return true
}
