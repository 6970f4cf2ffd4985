// Package composer turns the composites on one member into resources. It needs nothing but that member.
package composer

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/utils/lru"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
	"hubsync.dev/hubsync/sync/work"
)

// Options are the same for every member.
type Options struct {
	Hub     string
	Workers int
	Load    *work.Load
}

// Composer composes one hub's composites on one member.
type Composer struct {
	Options
	cache   *watch.Cache
	history *apply.History
	// recipes spares reading a revision again. Its key is a specVersion.
	recipes *lru.Cache
	// secretVersions holds each v1alpha1.SecretVersion that the watch on Secrets is known to have reached.
	secretVersions *lru.Cache
	index          *composite.Index
	holds          *watch.Holds[manifest.ID]

	queue *work.Queue[manifest.ID]
	// passing holds the echoes of each pass that is under way.
	passing sync.Map // of manifest.ID to *echoes
	checks  sync.Map // of manifest.ID to *checks

	// A status is written at once if a composite waits for it, as a report if the hub does, and else as a record.
	prompt, reports, records *work.Queue[manifest.ID]
	// unwritten holds each status that differs from its composite's. It is the newer of the two.
	unwritten sync.Map // of manifest.ID to *status
	// overwriting holds the version that a status is being written over, if its echo needs no pass.
	overwriting sync.Map // of manifest.ID to string
}

// checks is what this composer has made sure of about a composite.
type checks struct {
	// swept is true once it has looked through every kind that the composite may have created.
	swept bool

	mu sync.Mutex
	// confirmed is the last spec that was read from the API server.
	confirmed specVersion
}

// New returns the composer for the member that cache watches.
func New(cache *watch.Cache, options Options) *Composer {
	c := &Composer{Options: options, cache: cache, history: apply.NewHistory(), recipes: lru.New(cachedRecipes), secretVersions: lru.New(cachedRecipes)}
	c.queue = work.NewQueue("compose", options.Workers, c.reconcile)
	few := (options.Workers + 3) / 4
	c.prompt = work.NewQueue("composite-status", few, c.writeStatus)
	c.reports = work.NewQueue("composite-status", options.Workers, c.inTurn(options.Load.BeforeReport))
	c.records = work.NewQueue("composite-status", few, c.inTurn(options.Load.BeforeRecord))
	c.index = composite.NewIndex(cache, options.Hub, watch.Handler{Changed: c.compositeChanged, Draft: c.draft})
	c.holds = watch.NewHolds(cache, c.queue.Wake, c.resourceChanged)
	return c
}

// Run composes until ctx ends.
func (c *Composer) Run(ctx context.Context) error {
	c.index.Start()
	defer c.unwritten.Clear()
	return work.RunAll(ctx, c.queue.Run, c.prompt.Run, c.reports.Run, c.records.Run)
}

func (c *Composer) compositeChanged(before, after *kube.Object) {
	priority := work.Normal
	switch {
	case after == nil:
	case before != nil && c.isEcho(before, after):
		return
	case before != nil && before.Generation != after.Generation && !after.Deleting():
		priority = work.Urgent
	case before == nil && len(after.ManagedFields) > 1: // it has a status, so it was there before this process
		priority = work.Background
	}
	c.queue.Add(watch.Latest(before, after).ID(), priority)
}

func (c *Composer) resourceChanged(before, after *kube.Object) {
	priority := work.Urgent
	if before == nil {
		priority = work.Background
	}
	for _, o := range []*kube.Object{before, after} {
		if o == nil {
			continue
		}
		owner, ok := manifest.DecodeID(o.Owner())
		if !ok || c.index.Store(owner.GroupKind) == nil {
			continue
		}
		if e, passing := c.passing.Load(owner); !passing || after == nil || !e.(*echoes).hear(after) {
			c.queue.Add(owner, priority)
		}
	}
}

func (c *Composer) reconcile(ctx context.Context, id manifest.ID) (time.Duration, error) {
	// Read before the composite: the status writer drops it only after the composite shows it.
	unwritten := c.loadUnwritten(id)
	store := c.index.Store(id.GroupKind)
	var live *kube.Object
	if store != nil {
		live = store.Get("", id.Name)
	}
	if live == nil || len(live.Finalizers) == 0 && live.Deleting() {
		c.holds.Release(id)
		c.unwritten.Delete(id)
		c.checks.Delete(id)
		return 0, nil
	}
	p, err := c.newPass(store, live, unwritten)
	if err != nil {
		return 0, err
	}
	c.passing.Store(id, p.echoes)
	defer func() {
		c.passing.Delete(id)
		if heard, foreign := p.echoes.end(); foreign {
			c.queue.Add(id, work.Urgent)
		} else if heard && (err != nil || len(p.findings) > 0) {
			c.queue.Add(id, work.Background)
		}
	}()

	switch {
	case p.order.Paused:
		err = p.pause(ctx)
	case live.Deleting():
		err = p.tearDown(ctx)
	default:
		err = p.compose(ctx)
	}
	if p.released {
		p.watches.End()
		return 0, nil
	}
	if err != nil {
		p.watches.Keep()
	} else {
		p.watches.End()
	}
	if errors.Is(err, problem.ErrPending) {
		c.keep(id, p.unfinished(), nil)
		return apply.RetryOf(err), nil
	}
	p.fail("", manifest.Ref{}, err)
	c.report(p)
	return p.retry, nil
}

func (c *Composer) applier(binding v1alpha1.Binding) apply.Applier {
	return apply.Applier{
		Client: c.cache.Client, Hub: c.Hub, Member: binding.Cluster.Name, Role: v1alpha1.RoleCompose,
		History: c.history, Load: c.Load,
	}
}
