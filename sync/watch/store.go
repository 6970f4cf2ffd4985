// Package watch keeps selections of objects in memory. Watches start without blocking, are shared,
// stop when nobody holds them, and show their holder's own writes at once.
package watch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/problem"
)

type key = types.NamespacedName

func keyOf(o *kube.Object) key { return key{Namespace: o.Namespace, Name: o.Name} }

// Handler hears of a store's changes. Its functions must not block, and may be called concurrently.
type Handler struct {
	// Changed gets nil for before if the object is new, and nil for after if it is gone.
	Changed func(before, after *kube.Object)
	// State is called when the store has been filled, and when that fails.
	State func()
	// Draft returns, as JSON, the status that this subscriber is about to write to an object, or nil. Drafted hears of those of others.
	Draft   func(o *kube.Object) []byte
	Drafted func(o *kube.Object)
}

// Store holds the objects of one selection.
type Store struct {
	selection kube.Selection

	mu       sync.RWMutex
	objects  map[key]*kube.Object
	byOwner  map[string]map[key]struct{}
	deleted  map[key]grave // what we deleted, until the watch says so too
	seen     uint64        // how far the watch has come
	size     int64
	err      error
	abort    context.CancelCauseFunc // ends the present list and watch
	handlers []*Handler              // replaced, never changed
}

// grave is the last that was known of an object which we deleted.
type grave struct {
	uid     types.UID
	version uint64
}

// hides reports whether o is that object, or one that had its name before it.
func (g grave) hides(o *kube.Object) bool {
	return g.uid != "" && (o.UID == g.uid || o.Version() < g.version)
}

type change struct{ before, after *kube.Object }

func newStore(selection kube.Selection) *Store {
	return &Store{
		selection: selection,
		objects:   map[key]*kube.Object{},
		byOwner:   map[string]map[key]struct{}{},
		deleted:   map[key]grave{},
		err:       problem.ErrPending,
	}
}

// Err is nil while the store can be trusted to be complete. Before its first list it is problem.ErrPending.
func (s *Store) Err() error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.err
}

// Version is the resourceVersion that the watch has come to.
func (s *Store) Version() uint64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.seen
}

// Get returns an object, or nil.
func (s *Store) Get(namespace, name string) *kube.Object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.objects[key{Namespace: namespace, Name: name}]
}

// List returns every object, in no order.
func (s *Store) List() []*kube.Object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.objects))
}

// Marked returns the objects whose owner annotation is owner.
func (s *Store) Marked(owner string) []*kube.Object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	objects := make([]*kube.Object, 0, len(s.byOwner[owner]))
	for k := range s.byOwner[owner] {
		objects = append(objects, s.objects[k])
	}
	return objects
}

// Wrote records the reply to a write, unless the watch is already past it.
func (s *Store) Wrote(o *kube.Object) {
	s.update(func() []change {
		k := keyOf(o)
		if current := s.objects[k]; o.Version() <= max(s.seen, s.deleted[k].version) || (current != nil && current.Version() >= o.Version()) {
			return nil
		}
		delete(s.deleted, k)
		return []change{s.put(k, o)}
	})
}

// Deleted records that an object has left the selection by our doing.
func (s *Store) Deleted(o *kube.Object) {
	s.update(func() []change {
		k := keyOf(o)
		current := s.objects[k]
		if current == nil || current.UID != o.UID {
			return nil
		}
		s.deleted[k] = grave{o.UID, current.Version()}
		return []change{s.put(k, nil)}
	})
}

func (s *Store) observe(event watch.EventType, o *kube.Object) {
	s.update(func() []change {
		k, version := keyOf(o), o.Version()
		s.seen = version
		current := s.objects[k]
		switch {
		case event == watch.Bookmark:
			return nil
		case current != nil && version != 0 && current.Version() > version:
			return nil
		case event == watch.Deleted:
			if s.deleted[k].uid == o.UID {
				delete(s.deleted, k)
			}
			if current == nil {
				return nil
			}
			return []change{s.put(k, nil)}
		case s.deleted[k].hides(o), current != nil && current.ResourceVersion == o.ResourceVersion:
			return nil
		}
		delete(s.deleted, k)
		return []change{s.put(k, o)}
	})
}

// replace takes a fresh list. What we wrote after the list was made stays.
func (s *Store) replace(objects []*kube.Object, version uint64) {
	s.update(func() (changes []change) {
		rewound := version < s.seen || version == 0 // as after a restore of etcd
		s.seen = version
		listed := make(map[key]*kube.Object, len(objects))
		for _, o := range objects {
			listed[keyOf(o)] = o
		}
		maps.DeleteFunc(s.deleted, func(k key, g grave) bool {
			return rewound || (g.version <= version && (listed[k] == nil || listed[k].UID != g.uid))
		})
		for k, current := range s.objects {
			if _, ok := listed[k]; !ok && (rewound || current.Version() <= version) {
				changes = append(changes, s.put(k, nil))
			}
		}
		for k, o := range listed {
			_, deleted := s.deleted[k]
			if current := s.objects[k]; !deleted && (current == nil || rewound || supersedes(o, current)) {
				changes = append(changes, s.put(k, o))
			}
		}
		return changes
	})
}

// supersedes is also true at the same version: a new default or conversion in a CRD changes how its objects read.
func supersedes(o, current *kube.Object) bool {
	return o.Version() > current.Version() || (o.Version() == current.Version() && !o.SameBody(current))
}

func (s *Store) put(k key, o *kube.Object) change {
	before := s.objects[k]
	if before != nil {
		s.size -= before.Size()
	}
	if before != nil && (o == nil || o.Owner() != before.Owner()) {
		if delete(s.byOwner[before.Owner()], k); len(s.byOwner[before.Owner()]) == 0 {
			delete(s.byOwner, before.Owner())
		}
	}
	if o == nil {
		delete(s.objects, k)
		return change{before, nil}
	}
	s.objects[k], s.size = o, s.size+o.Size()
	if owner := o.Owner(); owner != "" {
		if s.byOwner[owner] == nil {
			s.byOwner[owner] = map[key]struct{}{}
		}
		s.byOwner[owner][k] = struct{}{}
	}
	return change{before, o}
}

// update runs edit under the lock, and then tells the handlers.
func (s *Store) update(edit func() []change) {
	s.mu.Lock()
	changes, handlers := edit(), s.handlers
	s.mu.Unlock()
	for _, h := range handlers {
		for _, c := range changes {
			if h.Changed != nil {
				h.Changed(c.before, c.after)
			}
		}
	}
}

func (s *Store) setErr(err error) {
	s.mu.Lock()
	same, handlers := fmt.Sprint(s.err) == fmt.Sprint(err), s.handlers
	s.err = err
	s.mu.Unlock()
	for _, h := range handlers {
		if !same && h.State != nil {
			h.State()
		}
	}
}

// run lists and watches until ctx ends.
func (s *Store) run(ctx context.Context, client *kube.Client) {
	backoff := wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 20, Cap: 5 * time.Second}
	delay := backoff
	for ctx.Err() == nil {
		started := time.Now()
		attempt, abort := context.WithCancelCause(ctx)
		s.mu.Lock()
		s.abort = abort
		s.mu.Unlock()
		err := s.follow(attempt, client)
		if abort(nil); errors.Is(context.Cause(attempt), errRedefined) {
			s.setErr(problem.ErrPending)
			delay = backoff
			delay.Step() // the longer wait leaves the API server time to take up the new CRD
		}
		logr.FromContextOrDiscard(ctx).V(1).Info("A watch ended", "kind", s.selection.GVK.Kind, "cause", err)
		if s.Err() == nil && time.Since(started) > backoff.Cap {
			delay = backoff
		}
		select {
		case <-ctx.Done():
		case <-time.After(delay.Step()):
		}
	}
}

var errRedefined = errors.New("the kind's CRD has changed")

// restart drops the watch, and has the store filled again.
func (s *Store) restart() {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.abort != nil {
		s.abort(errRedefined)
	}
}

func (s *Store) follow(ctx context.Context, client *kube.Client) error {
	objects, from, err := client.List(ctx, s.selection)
	if err != nil {
		if ctx.Err() == nil {
			s.setErr(fmt.Errorf("list %s: %w", s.selection.GVK.GroupKind(), err))
		}
		return err
	}
	s.replace(objects, kube.ParseVersion(from))
	s.setErr(nil)
	for {
		started := time.Now()
		err := client.Watch(ctx, s.selection, from, func(event watch.EventType, o *kube.Object) error {
			from = o.ResourceVersion
			s.observe(event, o)
			s.mu.RLock()
			defer s.mu.RUnlock()
			return client.Limits.Check(len(s.objects), s.size)
		})
		// A server that ends a watch early has restarted, or has a new CRD for the kind.
		if err != nil || time.Since(started) < kube.WatchPeriod {
			return err
		}
	}
}
