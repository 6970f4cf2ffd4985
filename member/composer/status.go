package composer

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
)

const (
	// maxBlocking is how many resources a status names, and maxHeld how many removals.
	maxBlocking = 5
	maxHeld     = 100
)

// status is a composite's whole status. It is never changed once made.
type status struct {
	v1alpha1.CompositeStatus
	fields map[string]any

	uid     types.UID
	manager string
	// due is since when the composite has been waiting for a status write.
	due time.Time
	// draft is what the hub may be told before that write, and refused is true once the API server has turned one down.
	draft   []byte
	refused bool
	// echoless is true if the write changes nothing for the next pass.
	echoless bool
}

func statusOf(live *kube.Object, doc composite.Document) *status {
	s := &status{CompositeStatus: doc.Status.CompositeStatus, uid: live.UID}
	if len(doc.Status.Fields) > 0 {
		_ = utiljson.Unmarshal(doc.Status.Fields, &s.fields) // it has been read as an object already
	}
	if generation := doc.Status.ObservedGeneration; generation != nil {
		s.fields = apply.Set(s.fields, *generation, "observedGeneration")
	}
	return s
}

func (s *status) equal(other *status) bool {
	return equality.Semantic.DeepEqual(s.CompositeStatus, other.CompositeStatus) && s.sameFields(other)
}

func (s *status) sameFields(other *status) bool {
	// As JSON, 2.0 and 2 are the same.
	a, errA := kube.Encode(s.fields)
	b, errB := kube.Encode(other.fields)
	return errA == nil && errB == nil && bytes.Equal(a, b)
}

// whole is the status as a part of a manifest.
func (s *status) whole() (map[string]any, error) {
	own, err := kube.ToManifest(&s.CompositeStatus)
	whole := map[string]any{}
	maps.Copy(whole, s.fields)
	maps.Copy(whole, own)
	return whole, err
}

// begun reports whether the composite has got as far as making its resources.
func (s *status) begun() bool {
	return len(s.Hubsync.Inventory) > 0 || meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionReady)
}

func (s *status) conflicts(ref manifest.Ref) bool {
	return len(s.Hubsync.Wanted) > 0 && slices.Contains(s.Hubsync.Wanted, ref.ID().Encode())
}

// unfinished is the status after a pass that was cut short: as before, but for what it has made or removed.
func (p *pass) unfinished() *status {
	s := *p.previous
	s.Hubsync.Inventory, s.manager = p.inventory.stored(), p.own.Manager()
	return &s
}

// finished is the status that a whole pass has found.
func (p *pass) finished() *status {
	s := p.unfinished()
	s.fields, s.Conditions = p.fields, slices.Clone(s.Conditions)
	// Failures go first. The rest is ordered only so that concurrent work gives one status.
	slices.SortStableFunc(p.findings, func(a, b finding) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Object, b.Object))
	})
	slices.SortFunc(p.held, func(a, b v1alpha1.HeldRemoval) int { return cmp.Compare(a.Object, b.Object) })
	slices.Sort(p.wanted)
	s.Hubsync = v1alpha1.Outcome{
		Digest: p.live.Digest(), Inventory: s.Hubsync.Inventory, Held: p.held[:min(len(p.held), maxHeld)], Wanted: p.wanted, ConnectionVersion: p.published,
	}
	for _, f := range p.findings {
		if (f.Name != "" || f.Object != "") && len(s.Hubsync.Blocking) < maxBlocking {
			s.Hubsync.Blocking = append(s.Hubsync.Blocking, f.BlockingResource)
		}
	}

	synced := metav1.Condition{Type: v1alpha1.ConditionSynced, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonApplied}
	ready := metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonAvailable}
	if len(p.findings) > 0 {
		first := p.findings[0]
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, first.Reason, first.Message
		if first.Name != "" {
			ready.Message = problem.Clip(fmt.Sprintf("resources[%s]: %s", first.Name, first.Message))
		}
		if more := len(p.findings) - 1; more > 0 {
			ready.Message += fmt.Sprintf(" (and %d more)", more)
		}
		if first.failure {
			synced.Status, synced.Reason, synced.Message = ready.Status, ready.Reason, ready.Message
		}
	}
	// A stored time has whole seconds, and a finer one would make this status differ from it.
	now := metav1.Now().Rfc3339Copy()
	synced.LastTransitionTime, ready.LastTransitionTime = now, now
	meta.SetStatusCondition(&s.Conditions, synced)
	meta.SetStatusCondition(&s.Conditions, ready)
	return s
}

// rank puts a cause before its effects: a failure, then what is unhealthy, then what only waits.
func rank(f finding) int {
	switch {
	case f.failure && f.Reason != v1alpha1.ReasonNamespaceNotAllowed && f.Reason != v1alpha1.ReasonNamespaceNotFound:
		return 0
	case f.failure:
		return 1
	case f.Reason != v1alpha1.ReasonWaiting:
		return 2
	}
	return 3
}
