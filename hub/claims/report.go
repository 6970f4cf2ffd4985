package claims

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/conditions"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
)

const (
	// grace is how long a status waits for the members' answers, so that a change costs one status write and not two.
	grace = 3 * time.Second
	// faultGrace lets a claim wait for the Composition or reference that is applied in the same breath.
	faultGrace = 500 * time.Millisecond
	// busyGrace is the same during and after a burst of deliveries, and startGrace while it is still connecting to members.
	busyGrace  = 30 * time.Second
	startGrace = 30 * time.Second
	// perMember spaces the status writes of an object on many members, so that they do not grow with the square of the fleet.
	// Working a status out is spaced too, by a fraction of that.
	perMember      = 5 * time.Millisecond
	draftsPerWrite = 10
	// maxFields bounds the members' status fields in one status.
	maxFields = 512 << 10
)

// report writes the status of one claim or template, if that has changed.
func (c *Controller) report(ctx context.Context, id manifest.ID) (time.Duration, error) {
	p := c.planOf(id)
	if p == nil {
		return 0, nil
	}
	p.mu.Lock()
	wait := time.Until(p.drafted.Add(p.spacing() / draftsPerWrite))
	p.mu.Unlock()
	if wait > 0 {
		return wait, nil
	}
	r, wait, err := c.draftReport(id, p, nil)
	if r == nil || wait > 0 {
		return wait, err
	}
	if r.unchanged() && r.intention.connection == "" && len(c.secrets.Marked(id.Encode())) == 0 {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.due = time.Time{}
		return 0, nil
	}
	p.mu.Lock()
	p.due = cmp.Or(p.due, time.Now())
	due := p.due
	p.mu.Unlock()
	c.Load.BeforeReport(ctx, due)

	// The Secret goes first, so that whoever waits for Ready finds it.
	intention, answers := p.snapshot()
	secretErr := c.writeConnection(ctx, id, intention, answers)
	if errors.Is(secretErr, problem.ErrPending) {
		return apply.RetryOf(secretErr), nil
	}
	if r, wait, err = c.draftReport(id, p, problem.From(secretErr, v1alpha1.ReasonApplyFailed)); r == nil || wait > 0 {
		return wait, err
	}
	if r.intention != intention || !maps.EqualFunc(answers, r.answers, func(a, b outcome) bool { return a.Connection == b.Connection }) {
		if intention.connection != "" {
			return time.Millisecond, nil
		}
	}
	if !r.unchanged() {
		err = c.writeStatus(ctx, r)
	}
	if err == nil {
		p.mu.Lock()
		p.due, p.written = time.Time{}, time.Now()
		p.mu.Unlock()
	}
	return apply.RetryOf(secretErr), client.IgnoreNotFound(err)
}

// draft is a status beside the one that its object has.
type draft struct {
	summary
	kind      *kind
	live      *kube.Object
	before    v1alpha1.SyncStatus
	intention *intention
	answers   map[string]outcome
}

// draftReport works out a status, and how long to wait before it is worth writing. It returns nil if the plan is behind the object.
func (c *Controller) draftReport(id manifest.ID, p *plan, extra *problem.Problem) (*draft, time.Duration, error) {
	k, live, err := c.find(id)
	r := &draft{kind: k, live: live}
	if r.intention, r.answers = p.snapshot(); live == nil || r.intention.uid != live.UID || r.intention.generation != live.Generation {
		return nil, 0, err
	}
	r.before = statusOf(live)
	r.summary = summarize(r.intention, r.answers, r.before, id.GroupKind == templateKind, extra)
	r.trimFields()

	p.mu.Lock()
	defer p.mu.Unlock()
	p.health, p.drafted = healthOf(r.SyncStatus), time.Now()
	patience := time.Duration(0)
	switch {
	case !r.settled && c.Load.Draining():
		return r, min(time.Until(p.changed.Add(busyGrace)), time.Second), nil
	case !r.settled && r.before.ObservedGeneration == live.Generation && time.Since(c.started) < startGrace && !r.hasNews():
		return r, time.Second, nil // what the last hub process wrote stands until the members have answered
	case !r.settled:
		patience = grace
	case r.intention.fault != nil || r.intention.rollout != nil || r.intention.short != nil || len(r.intention.waiting) > 0:
		patience = faultGrace
	}
	return r, max(time.Until(p.changed.Add(patience)), time.Until(p.written.Add(p.spacing()))), nil
}

func (p *plan) spacing() time.Duration { return time.Duration(len(p.targets)-1) * perMember }

// hasNews reports whether the hub wants something else of a member than the last status says.
func (r *draft) hasNews() bool {
	for _, before := range r.before.Clusters {
		if t := r.intention.targets[before.Name]; t != nil && t.revision != "" && t.revision != before.Revision {
			return true
		}
	}
	return false
}

// trimFields keeps a status within what the API server stores, by leaving out the fields of the last members.
func (r *draft) trimFields() {
	size := 0
	for i, c := range r.Clusters {
		if c.Status != nil {
			if size += len(c.Status.Raw); size > maxFields {
				r.Clusters[i].Status = nil
			}
		}
	}
}

// unchanged compares hubsync's own fields. Those at the top level follow from them.
func (r *draft) unchanged() bool {
	now, before := r.SyncStatus, r.before
	now.Clusters, before.Clusters = nil, nil
	return equality.Semantic.DeepEqual(now, before) && slices.EqualFunc(r.Clusters, r.before.Clusters, func(a, b v1alpha1.ClusterStatus) bool {
		same := sameJSON(a.Status, b.Status)
		a.Status, b.Status = nil, nil
		return same && equality.Semantic.DeepEqual(a, b)
	})
}

func sameJSON(a, b *runtime.RawExtension) bool {
	if a == nil || b == nil {
		return a == b
	}
	return bytes.Equal(a.Raw, b.Raw) || equality.Semantic.DeepEqual(fieldsOf(a), fieldsOf(b))
}

func fieldsOf(raw *runtime.RawExtension) map[string]any {
	fields := map[string]any{}
	if raw != nil {
		_ = utiljson.Unmarshal(raw.Raw, &fields) // what is no object has no fields
	}
	return fields
}

// ownFields are those of SyncStatus, which no member may set.
var ownFields = []string{"observedGeneration", "conditions", "placedClusters", "readyClusters", "clusters", "heldRemovals"}

func (c *Controller) writeStatus(ctx context.Context, r *draft) error {
	own, err := kube.ToManifest(&r.SyncStatus)
	if err != nil {
		return err
	}
	status := map[string]any{}
	if r.only != nil && r.live.GVK.GroupKind() != templateKind {
		status = fieldsOf(r.only.Status)
		maps.DeleteFunc(status, func(name string, _ any) bool { return slices.Contains(ownFields, name) })
	}
	maps.Copy(status, own)
	written, err := apply.WriteStatus(ctx, c.Watches.Client, r.live, status)
	// A field that breaks the definition's schema must not hide the rest. It still shows under clusters.
	if apierrors.IsInvalid(err) && len(status) > len(own) {
		written, err = apply.WriteStatus(ctx, c.Watches.Client, r.live, own)
	}
	if err != nil {
		return err
	}
	c.Load.Reported()
	r.kind.store.Wrote(written)
	c.reporter.Announce(conditions.Reference(r.live), v1alpha1.ConditionSynced, r.before.Conditions, r.Conditions)
	return nil
}
