package shares

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/fence"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
	"hubsync.dev/hubsync/sync/work"
)

var composing = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "hubsync_member_composer",
	Help: "1 for each member that this replica composes.",
}, []string{"member", "replica"})

const (
	// leaseWorkers is how many Leases are written at once.
	leaseWorkers = 8
	// drainLimit is how long a handover waits for the answers to a composer's writes.
	drainLimit = 3 * time.Second
	// retryInterval follows a lock or a connection that was not to be had.
	retryInterval = time.Second
	// spareFor is how long a replica leaves a member that it cannot reach to the others.
	spareFor = 10 * time.Minute
)

// term is a time for which this replica's Lease is in force without a break.
type term struct {
	*Shares
	id    string
	fence *fence.Fence

	queue  *work.Queue[string]
	orders atomic.Pointer[map[string]order]
	// composers holds each *composer by the name of its lock, until it has ended.
	composers sync.Map
	running   sync.WaitGroup
}

// composer is the composing of one member under one lock.
type composer struct {
	order
	fence *fence.Fence
}

// serve composes this replica's share until the term or ctx ends, and returns when every composer has.
func (t *term) serve(ctx context.Context) error {
	log := logr.FromContextOrDiscard(ctx).WithValues("replica", t.id)
	log.Info("Taking a share of the members")
	ctx = logr.NewContext(ctx, log)
	// Composers outlast ctx, for as long as their writes need to be answered.
	lasting, release := t.fence.Bind(context.WithoutCancel(ctx))
	defer release()
	ctx, cancel := t.fence.Bind(ctx)
	defer cancel()

	t.queue = work.NewQueue("shares", leaseWorkers, func(ctx context.Context, name string) (time.Duration, error) {
		return t.carryOut(ctx, name, func(o order) { t.start(lasting, name, o) })
	})
	err := work.RunAll(ctx, t.keepPlanning, t.queue.Run)
	for _, c := range t.composers.Range {
		c.(*composer).fence.Drain(drainLimit)
	}
	t.running.Wait()
	if !t.fence.Open() {
		log.Info("Composing nothing until this replica's Lease is renewed")
	}
	return err
}

// keepPlanning wakes each Lease whose order changes.
func (t *term) keepPlanning(ctx context.Context) error {
	p, orders := planner{id: t.id}, map[string]order{}
	t.Refresh()
	var due <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-t.changed:
		case <-due:
		}
		if t.refreshed.Swap(false) {
			members, err := t.members.Pushed(ctx)
			if err != nil && ctx.Err() == nil {
				return err
			}
			p.setMembers(members)
		}
		if ctx.Err() != nil || errors.Is(t.leases.Err(), problem.ErrPending) {
			continue
		}
		next, again := p.plan(t.leases.List(), time.Now())
		t.orders.Store(&next)
		for _, either := range []map[string]order{orders, next} {
			for name := range either {
				if orders[name] != next[name] {
					t.queue.Wake(name)
				}
			}
		}
		orders, due = next, time.After(again)
	}
}

// carryOut takes the next step for one Lease. Each step changes the Lease or ends a composer, and so brings the next.
func (t *term) carryOut(ctx context.Context, name string, start func(order)) (time.Duration, error) {
	o := (*t.orders.Load())[name]
	if running, ok := t.composers.Load(name); ok {
		if c := running.(*composer); c.uid != o.uid || !o.held {
			c.fence.End()
		} else if c.member != o.member {
			c.fence.Drain(drainLimit)
		}
		return 0, nil
	}
	lease := t.leases.Get(v1alpha1.SystemNamespace, name)
	switch {
	case lease == nil && o.member != Member{}:
		t.released.Delete(name)
		return retryInterval, t.lock(ctx, name, o.member) // in case the watch never shows the lock that is there now
	case lease == nil || lease.UID != o.uid:
		t.released.Delete(name)
	case o.silentAt != "":
		return 0, t.evict(ctx, lease, o.silentAt)
	case o.stale:
		return 0, t.remove(ctx, lease)
	case o.held:
		if uid, _ := t.released.Load(name); uid == lease.UID || lease.Labels[v1alpha1.LabelMember] != o.member.Name {
			t.released.Store(name, lease.UID)
			return 0, t.remove(ctx, lease)
		}
		start(o)
	}
	return 0, nil
}

func (t *term) lock(ctx context.Context, name string, member Member) error {
	err := t.create(ctx, apply.Set(apply.Stub(leaseRef(name)), member.Name, "metadata", "labels", v1alpha1.LabelMember), sortLock, t.id)
	if apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// evict ends a Lease that has run out. If it has changed after all, its replica is alive, or another has done this.
func (t *term) evict(ctx context.Context, lease *kube.Object, version string) error {
	err := t.vacate(ctx, lease.Name, "/metadata/resourceVersion", version)
	if err == nil {
		holder, _ := read(lease)
		logr.FromContextOrDiscard(ctx).Info("Another replica's Lease has run out, so its members move", "holder", holder)
	}
	if apierrors.IsInvalid(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

func (t *term) start(ctx context.Context, name string, o order) {
	c := &composer{order: o, fence: fence.New()}
	t.composers.Store(name, c)
	t.running.Go(func() {
		ctx, cancel := c.fence.Bind(logr.NewContext(ctx, logr.FromContextOrDiscard(ctx).WithValues("member", o.member.Name)))
		defer cancel()
		t.compose(ctx, o.member)
		t.composers.Delete(name)
		t.queue.Wake(name)
	})
}

// compose composes a member until ctx ends. If it cannot connect for as long as a Lease lasts, it asks to be spared the member.
func (t *term) compose(ctx context.Context, member Member) {
	log, connected := logr.FromContextOrDiscard(ctx), time.Now()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := t.members.Connect(ctx, member, func(ctx context.Context, watches *watch.Cache) error {
			log.Info("Composing the member")
			composing.WithLabelValues(member.Name, t.id).Set(1)
			err := t.Compose(ctx, watches)
			composing.DeleteLabelValues(member.Name, t.id)
			log.Info("No longer composing the member")
			return err
		})
		if err == nil || ctx.Err() != nil || errors.Is(err, problem.ErrPending) {
			connected = time.Now()
		} else if time.Since(connected) > t.duration {
			if _, already := t.unreachable.Swap(member.Name, time.Now().Add(spareFor)); !already {
				log.Error(err, "This replica cannot reach the member, and leaves it to another")
			}
		}
	}, retryInterval)
}
