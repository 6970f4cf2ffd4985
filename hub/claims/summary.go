package claims

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/conditions"
	"hubsync.dev/hubsync/hub/placement"
	"hubsync.dev/hubsync/sync/problem"
)

// summary is a status, worked out without a client.
type summary struct {
	v1alpha1.SyncStatus
	// settled is false while an answer that is on its way may change it.
	settled bool
	// only is the entry of the one member that it is placed on, if there is just one.
	only *v1alpha1.ClusterStatus
}

// row is one member's part in a summary.
type row struct {
	v1alpha1.ClusterStatus
	placed, synced, pending bool
}

func (r *row) set(fault *problem.Problem) { r.Reason, r.Message = fault.Reason, fault.Message }

// stalling are the reasons that only an edit can mend.
var stalling = []string{
	v1alpha1.ReasonRolloutStopped, v1alpha1.ReasonInvalid, v1alpha1.ReasonInvalidComposition, v1alpha1.ReasonRenderFailed, v1alpha1.ReasonImmutable, v1alpha1.ReasonNamespaceNotAllowed,
}

// summarize works out a status from the one before. extra is a fault of the hub's own writes for the object.
func summarize(in *intention, answers map[string]outcome, before v1alpha1.SyncStatus, template bool, extra *problem.Problem) summary {
	s := summary{settled: true, ObservedGeneration: in.generation, Conditions: slices.Clone(before.Conditions)}
	earlier := make(map[string]v1alpha1.ClusterStatus, len(before.Clusters))
	for _, c := range before.Clusters {
		earlier[c.Name] = c
	}
	var rows []row
	for _, member := range slices.Sorted(maps.Keys(in.targets)) {
		t := in.targets[member]
		answer, answered := answers[member]
		if t.held != "" {
			s.HeldRemovals = append(s.HeldRemovals, v1alpha1.HeldRemoval{ID: t.held, Cluster: member})
		}
		for _, held := range answer.Held {
			held.Cluster = member
			s.HeldRemovals = append(s.HeldRemovals, held)
		}
		if t.chosen || !answer.Gone {
			rows = append(rows, rowOf(in, member, answer, answered, earlier[member]))
		} else {
			s.settled = false // the plan is about to forget it
		}
	}
	for member, waiting := range in.waiting {
		r := row{Name: member, placed: true, pending: waiting.Reason == v1alpha1.ReasonPending}
		r.set(waiting)
		rows = append(rows, r)
	}
	slices.SortFunc(rows, func(a, b row) int { return cmp.Or(cmp.Compare(urgency(a), urgency(b)), cmp.Compare(a.Name, b.Name)) })

	for i, r := range rows {
		s.settled = s.settled && !r.pending
		if i < v1alpha1.MaxReportedClusters {
			s.Clusters = append(s.Clusters, r.ClusterStatus)
		}
		if r.placed {
			s.PlacedClusters, s.only = s.PlacedClusters+1, &r.ClusterStatus
		}
		if r.placed && r.Ready {
			s.ReadyClusters++
		}
	}
	if s.PlacedClusters != 1 {
		s.only = nil
	}
	s.HeldRemovals = s.HeldRemovals[:min(len(s.HeldRemovals), v1alpha1.MaxReportedClusters)]
	s.setConditions(in, rows, template, extra)
	return s
}

// urgency puts failures first, then what is unhealthy or under way.
func urgency(r row) int {
	switch {
	case r.Ready:
		return 4
	case r.pending:
		return 3
	case !r.placed:
		return 2
	case r.synced:
		return 1
	}
	return 0
}

func rowOf(in *intention, member string, answer outcome, answered bool, earlier v1alpha1.ClusterStatus) row {
	t, m := in.targets[member], in.fleet.Get(member)
	r := row{placed: t.chosen, Name: member, Revision: cmp.Or(t.revision, answer.Revision, earlier.Revision), Status: earlier.Status}
	usable := answered && answer.fault == nil && m != nil && m.Fault == nil
	if usable {
		r.Status, r.Resources = answer.Status, answer.Blocking
	}
	giveUp := ""
	if t.bundle.Action == v1alpha1.ActionRemove {
		giveUp = fmt.Sprintf(`; to give up on what is there, add %s to the annotation %s, or run "hubsync unjoin %[1]s --abandon"`, member, v1alpha1.AnnotationAbandon)
	}
	switch {
	case t.stay != nil:
		r.set(t.stay)
		r.synced, r.pending = t.held == "", !answered && m != nil && m.Fault == nil
	case t.fault != nil:
		r.set(t.fault)
	case m == nil:
		r.set(problem.New(v1alpha1.ReasonMemberNotFound, `the MemberCluster %s is gone, and nothing was removed from it; bring it back, or run "hubsync unjoin %[1]s --abandon"`, member))
	case m.Fault != nil:
		r.set(problem.New(v1alpha1.ReasonMemberNotReady, "%s%s", placement.NotReady(m).Message, giveUp))
	case !answered && t.bundle.Action == v1alpha1.ActionRemove:
		r.set(problem.New(v1alpha1.ReasonDeleting, "being removed from %s%s", member, giveUp))
		r.synced, r.pending = true, true
	case !answered:
		r.set(problem.New(v1alpha1.ReasonPending, "%s has not answered yet", member))
		r.pending = true
	case answer.fault != nil:
		r.set(answer.fault)
		r.synced = answer.fault.Reason == v1alpha1.ReasonWaiting
	case in.fault != nil:
		r.set(in.fault)
	default:
		r.Ready, r.synced, r.Reason, r.Message = answer.Ready && t.chosen, answer.Synced, answer.Reason, problem.Clip(answer.Message)
		if !r.Ready && r.Reason == "" {
			r.Reason = v1alpha1.ReasonNotReady
		}
	}
	return r
}

func (s *summary) setConditions(in *intention, rows []row, template bool, extra *problem.Problem) {
	first := func(match func(row) bool) *problem.Problem {
		at := slices.IndexFunc(rows, match)
		if at < 0 {
			return nil
		}
		fault, more := problem.New(conditionReason(rows[at].Reason), "%s: %s", rows[at].Name, rows[at].Message), 0
		for _, r := range rows[at+1:] {
			if match(r) {
				more++
			}
		}
		if more > 0 {
			fault.Message += fmt.Sprintf(" (and %d more members)", more)
		}
		return fault
	}
	held := first(func(r row) bool { return r.Reason == v1alpha1.ReasonRemovalHeld })
	notSynced := cmp.Or(in.fault, in.warning, extra, first(func(r row) bool { return !r.synced && !r.pending }), in.short)
	notReady := cmp.Or(in.fault, extra, first(func(r row) bool { return r.placed && !r.Ready }))
	if in.short != nil {
		notReady = cmp.Or(notReady, held, in.short)
	}
	if template {
		notReady = cmp.Or(in.fault, in.warning, in.rollout, notReady) // its own generation is what is not applied
	}
	if in.deleting {
		notReady = cmp.Or(in.fault, held, first(func(row) bool { return true }), problem.New(v1alpha1.ReasonDeleting, "being deleted"))
	}

	if underWay := first(func(r row) bool { return r.pending && !r.synced }); notSynced == nil && underWay != nil {
		meta.SetStatusCondition(&s.Conditions, metav1.Condition{
			Type: v1alpha1.ConditionSynced, Status: metav1.ConditionUnknown, Reason: underWay.Reason, Message: underWay.Message, ObservedGeneration: in.generation,
		})
	} else {
		conditions.Set(&s.Conditions, v1alpha1.ConditionSynced, in.generation, notSynced)
	}
	conditions.Set(&s.Conditions, v1alpha1.ConditionReady, in.generation, notReady)
	if notReady == nil || !slices.Contains(stalling, notReady.Reason) {
		meta.RemoveStatusCondition(&s.Conditions, v1alpha1.ConditionStalled)
		return
	}
	meta.SetStatusCondition(&s.Conditions, metav1.Condition{
		Type: v1alpha1.ConditionStalled, Status: metav1.ConditionTrue, Reason: notReady.Reason, Message: notReady.Message, ObservedGeneration: in.generation,
	})
}

// conditionReason keeps a member's word out of a condition that the API server would refuse for it.
func conditionReason(reason string) string {
	if len(validation.ValidateCondition(metav1.Condition{Type: "T", Status: metav1.ConditionTrue, Reason: reason, LastTransitionTime: metav1.Now()}, nil)) > 0 {
		return v1alpha1.ReasonNotReady
	}
	return reason
}
