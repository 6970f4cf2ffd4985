package composer

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
	if !equality.Semantic.DeepEqual(s.CompositeStatus, other.CompositeStatus) {
		return false
	}
	// As JSON, 2.0 and 2 are the same.
	a, errA := kube.Encode(s.fields)
	b, errB := kube.Encode(other.fields)
	return errA == nil && errB == nil && bytes.Equal(a, b)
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
	s.Hubsync = v1alpha1.Outcome{Digest: p.live.Digest(), Inventory: s.Hubsync.Inventory, Held: p.held[:min(len(p.held), maxHeld)], Wanted: p.wanted}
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

// report has the status of a finished pass written, unless the composite shows it already.
func (c *Composer) report(p *pass) {
	s, id := p.finished(), p.live.ID()
	if s.equal(statusOf(p.live, p.doc)) {
		c.unwritten.Delete(id)
		return
	}
	if s.due.IsZero() {
		s.due = time.Now()
	}
	c.unwritten.Store(id, s)
	c.statuses.Wake(id)
}

func (c *Composer) writeStatus(ctx context.Context, id manifest.ID) (time.Duration, error) {
	if s := c.loadUnwritten(id); s != nil {
		c.Load.Yield(ctx, s.due)
	}
	s, store := c.loadUnwritten(id), c.index.Store(id.GroupKind)
	if s == nil || store == nil {
		return 0, nil
	}
	live := store.Get("", id.Name)
	if live == nil || live.UID != s.uid || live.Digest() != s.Hubsync.Digest {
		return 0, nil // another pass is due, and brings a newer status
	}
	if doc, err := composite.Read(live); err != nil || !s.equal(statusOf(live, doc)) {
		own, err := kube.ToManifest(&s.CompositeStatus)
		if err != nil {
			return 0, err
		}
		whole := map[string]any{}
		maps.Copy(whole, s.fields)
		maps.Copy(whole, own)
		// The status subresource ignores a UID, so only the version keeps this off a successor.
		body := apply.Set(apply.Set(apply.Stub(live.Ref()), live.ResourceVersion, "metadata", "resourceVersion"), whole, "status")
		written, err := c.cache.Client.Send(ctx, live.Ref(), kube.Patch{Type: types.ApplyPatchType, Manager: s.manager, Subresource: "status"}, body)
		if err == nil {
			written, err = c.dropFormerStatus(ctx, written, s.manager)
		}
		if err != nil {
			return 0, client.IgnoreNotFound(err)
		}
		store.Wrote(written)
	}
	c.unwritten.CompareAndDelete(id, s)
	return 0, nil
}

// dropFormerStatus frees the status fields that a member's former name keeps alive.
func (c *Composer) dropFormerStatus(ctx context.Context, live *kube.Object, manager string) (_ *kube.Object, err error) {
	for _, former := range apply.StatusManagers(live, v1alpha1.RoleCompose) {
		if former != manager {
			nothing := apply.Set(apply.Stub(live.Ref()), live.ResourceVersion, "metadata", "resourceVersion")
			if live, err = c.cache.Client.Send(ctx, live.Ref(), kube.Patch{Type: types.ApplyPatchType, Manager: former, Subresource: "status"}, nothing); err != nil {
				return nil, err
			}
		}
	}
	return live, nil
}

func (c *Composer) loadUnwritten(id manifest.ID) *status {
	stored, _ := c.unwritten.Load(id)
	s, _ := stored.(*status)
	return s
}
