package watch

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/sync/kube"
)

// linger keeps a watch that nobody holds for a while, as the next holder often follows soon.
const linger = 15 * time.Second

// Cache holds the watches on one cluster.
type Cache struct {
	// Client reaches the cluster.
	Client *kube.Client

	ctx     context.Context //nolint:containedctx // watches outlive the calls that start them
	mu      sync.Mutex
	running map[kube.Selection]*running
}

type running struct {
	store *Store
	stop  context.CancelFunc
	idle  *time.Timer
}

// NewCache returns a cache whose watches all end with ctx.
func NewCache(ctx context.Context, client *kube.Client) *Cache {
	return &Cache{Client: client, ctx: ctx, running: map[kube.Selection]*running{}}
}

// Subscribe starts watching a selection, or joins those who do. The handler hears of later changes only;
// what the store already has is the caller's to read.
func (c *Cache) Subscribe(selection kube.Selection, handler Handler) (store *Store, unsubscribe func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.running[selection]
	if r == nil {
		ctx, stop := context.WithCancel(c.ctx)
		r = &running{store: newStore(selection), stop: stop}
		c.running[selection] = r
		defer func() { go r.store.run(ctx, c.Client) }()
	}
	if r.idle != nil {
		r.idle.Stop()
	}
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	r.store.handlers = append(slices.Clone(r.store.handlers), &handler)
	return r.store, func() { c.unsubscribe(r, &handler) }
}

// Redefined starts the watches on a kind anew. For some seconds after a CRD has changed, or was deleted and made again,
// a watch that is open goes on reading objects by the old schema, and so without their new fields.
func (c *Cache) Redefined(kind schema.GroupKind) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for selection, r := range c.running {
		if selection.GVK.GroupKind() == kind {
			r.store.restart()
		}
	}
}

func (c *Cache) unsubscribe(r *running, handler *Handler) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := r.store
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers = slices.DeleteFunc(slices.Clone(s.handlers), func(h *Handler) bool { return h == handler })
	switch {
	case len(s.handlers) > 0:
	case s.err != nil:
		c.stop(r) // it would only go on asking
	default:
		r.idle = time.AfterFunc(linger, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			s.mu.RLock()
			defer s.mu.RUnlock()
			if len(s.handlers) == 0 {
				c.stop(r)
			}
		})
	}
}

func (c *Cache) stop(r *running) {
	r.stop()
	if c.running[r.store.selection] == r {
		delete(c.running, r.store.selection)
	}
}
