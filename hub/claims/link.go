package claims

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/work"
)

// link is the hub's work on one engaged member.
type link struct {
	*Controller
	member    string
	transport deliver.Transport
	queue     *work.Queue[manifest.ID]
	lister    work.Task
	// served holds the owners that the transport cares for.
	served sync.Map
}

// listDelay lets one count of orphans serve a burst of changes.
const listDelay = 2 * time.Second

// Engage implements multicluster.Aware. It never blocks.
func (c *Controller) Engage(ctx context.Context, name multicluster.ClusterName, cl cluster.Cluster) error {
	member, ok := cl.(deliver.Member)
	if !ok {
		return fmt.Errorf("the cluster %s has no transport", name)
	}
	l := &link{Controller: c, member: string(name)}
	l.queue = work.NewQueue("deliver", c.Workers, l.sync)
	l.lister = work.NewTask("orphans", func(context.Context) (time.Duration, error) {
		c.Members.Wake(l.member)
		return 0, nil
	})
	l.transport = member.Transport(deliver.Listener{Changed: l.queue.Wake, Listed: l.listed, Defined: c.defined})

	c.mu.Lock()
	c.links[l.member] = l
	for id := range c.plans {
		l.queue.Add(id, work.Background)
	}
	c.mu.Unlock()
	go func() {
		if err := work.RunAll(ctx, l.transport.Run, l.queue.Run, l.lister.Run); err != nil {
			logr.FromContextOrDiscard(ctx).Error(err, "Delivery stopped")
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.links[l.member] == l {
			delete(c.links, l.member)
		}
	}()
	return nil
}

func (l *link) listed() { l.lister.After(listDelay) }

// defined reports whether a composite kind's definition, which has its CRD's name, may still exist.
func (c *Controller) defined(crd string) bool {
	return !c.loaded.Load() || c.Catalog.View().Definitions[crd] != nil
}

// sync brings this member in line with one plan.
func (l *link) sync(ctx context.Context, id manifest.ID) (time.Duration, error) {
	p := l.planOf(id)
	t := p.target(l.member)
	if t == nil {
		return l.forget(ctx, id, p)
	}
	l.served.Store(id, true)
	if p.isUrgent() {
		ctx = work.Urgently(ctx)
	}
	answer, err := l.transport.Sync(ctx, t.bundle)
	if ctx.Err() != nil || errors.Is(err, problem.ErrPending) {
		return apply.RetryOf(err), err
	}
	o := outcome{key: t.key, Answer: answer, fault: problem.From(err, v1alpha1.ReasonApplyFailed)}
	if o.fault == nil && !t.bundle.Answered(answer) {
		o.key = "" // the member is still at work
	}
	l.hear(id, p, t, o)
	return apply.RetryOf(err), nil
}

// hear records an answer, and wakes what depends on it.
func (l *link) hear(id manifest.ID, p *plan, t *target, o outcome) {
	p.mu.Lock()
	old := p.answers[l.member]
	if now := p.targets[l.member]; now == nil || now.key != t.key || equality.Semantic.DeepEqual(old.Answer, o.Answer) && old.key == o.key && equality.Semantic.DeepEqual(old.fault, o.fault) {
		p.mu.Unlock()
		return
	}
	if p.answers[l.member] = o; o.key != "" {
		p.due = cmp.Or(p.due, time.Now()) // from now, and not from when a worker is free
	}
	intention, waited := p.intention, time.Since(p.changed)
	p.mu.Unlock()

	if o.key != "" && old.key != o.key && t.bundle.Action == v1alpha1.ActionApply && waited < time.Since(l.started)-settling {
		syncLatency.Observe(waited.Seconds())
	}
	if o.key != "" && (intention.departing || o.Choice != nil) {
		l.planner.Wake(id)
	}
	if intention.required && (old.Ready != o.Ready || old.key != o.key) {
		l.Refresh()
	}
	if o.key != "" || old.key != "" {
		l.statuses.Wake(id)
	}
}

// settling leaves the answers that a start-up asks for out of the latency.
const settling = 5 * time.Second

// forget lets go of an owner that has no target here, and has its plan look again if the member holds its composite after all.
func (l *link) forget(ctx context.Context, id manifest.ID, p *plan) (time.Duration, error) {
	if _, served := l.served.Load(id); served {
		if err := l.transport.Forget(ctx, id); err != nil {
			return apply.RetryOf(err), err
		}
		l.served.Delete(id)
		l.listed()
	}
	if p == nil {
		return 0, nil
	}
	intention, _ := p.snapshot()
	if has, _ := l.transport.Has(id, intention.composite); has {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.rescan = true
		l.planner.Wake(id)
	}
	return 0, nil
}
