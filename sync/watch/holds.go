package watch

import (
	"maps"
	"slices"
	"sync"

	"hubsync.dev/hubsync/sync/kube"
)

// Holds keeps the watches that a controller's keys need, and wakes the keys. A key takes its holds anew
// in each pass; those that it no longer takes are let go.
type Holds[K comparable] struct {
	cache   *Cache
	wake    func(K)
	changed func(before, after *kube.Object)

	mu      sync.Mutex
	watches map[kube.Selection]*held[K]
	taken   map[K]map[hold[K]]struct{}
}

type held[K comparable] struct {
	selection   kube.Selection
	store       *Store
	unsubscribe func()
	// holders are by the object that they follow; the zero key is for those who follow none.
	holders map[key]map[K]struct{}
}

type hold[K comparable] struct {
	watch  *held[K]
	object key
}

// NewHolds returns holds on cache. wake is called for a key when one of its stores is filled or fails, and when
// an object that it follows changes. changed, if not nil, hears of every change in every held store.
func NewHolds[K comparable](cache *Cache, wake func(K), changed func(before, after *kube.Object)) *Holds[K] {
	return &Holds[K]{
		cache: cache, wake: wake, changed: changed,
		watches: map[kube.Selection]*held[K]{},
		taken:   map[K]map[hold[K]]struct{}{},
	}
}

// Pass is one round of work on a key. Passes of one key must not overlap.
type Pass[K comparable] struct {
	holds *Holds[K]
	key   K
	taken map[hold[K]]struct{}
}

// Begin starts a pass.
func (h *Holds[K]) Begin(k K) *Pass[K] {
	return &Pass[K]{holds: h, key: k, taken: map[hold[K]]struct{}{}}
}

// Release lets go of all that a key holds.
func (h *Holds[K]) Release(k K) { h.Begin(k).End() }

// Followers returns the keys that follow an object by its name.
func (h *Holds[K]) Followers(selection kube.Selection, namespace, name string) []K {
	h.mu.Lock()
	defer h.mu.Unlock()
	if w := h.watches[selection]; w != nil {
		return slices.Collect(maps.Keys(w.holders[key{Namespace: namespace, Name: name}]))
	}
	return nil
}

// Followed reports whether there are any.
func (h *Holds[K]) Followed(selection kube.Selection, namespace, name string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	w := h.watches[selection]
	return w != nil && len(w.holders[key{Namespace: namespace, Name: name}]) > 0
}

// Store holds a selection. The error is the store's.
func (p *Pass[K]) Store(selection kube.Selection) (*Store, error) {
	return p.Follow(selection, "", "")
}

// Get holds a selection, follows one object in it and returns that, or nil.
func (p *Pass[K]) Get(selection kube.Selection, namespace, name string) (*kube.Object, error) {
	store, err := p.Follow(selection, namespace, name)
	return store.Get(namespace, name), err
}

// Follow holds a selection, and has the key woken when the named object in it changes;
// with no name, when any in the namespace does. The error is the store's.
func (p *Pass[K]) Follow(selection kube.Selection, namespace, name string) (*Store, error) {
	h, object := p.holds, key{Namespace: namespace, Name: name}
	h.mu.Lock()
	w := h.watches[selection]
	if w == nil {
		w = h.subscribe(selection)
	}
	if w.holders[object] == nil {
		w.holders[object] = map[K]struct{}{}
	}
	w.holders[object][p.key] = struct{}{}
	p.taken[hold[K]{w, object}] = struct{}{}
	h.mu.Unlock()
	return w.store, w.store.Err()
}

// End lets go of what the key held before and did not take in this pass.
func (p *Pass[K]) End() {
	h := p.holds
	h.mu.Lock()
	defer h.mu.Unlock()
	for old := range h.taken[p.key] {
		if _, kept := p.taken[old]; kept {
			continue
		}
		w := old.watch
		if delete(w.holders[old.object], p.key); len(w.holders[old.object]) == 0 {
			delete(w.holders, old.object)
		}
		if len(w.holders) == 0 {
			w.unsubscribe()
			delete(h.watches, w.selection)
		}
	}
	if h.taken[p.key] = p.taken; len(p.taken) == 0 {
		delete(h.taken, p.key)
	}
}

// Keep ends a pass that was cut short: the key keeps what it held before, too.
func (p *Pass[K]) Keep() {
	p.holds.mu.Lock()
	for old := range p.holds.taken[p.key] {
		p.taken[old] = struct{}{}
	}
	p.holds.mu.Unlock()
	p.End()
}

func (h *Holds[K]) subscribe(selection kube.Selection) *held[K] {
	w := &held[K]{selection: selection, holders: map[key]map[K]struct{}{}}
	h.watches[selection] = w
	w.store, w.unsubscribe = h.cache.Subscribe(selection, Handler{
		Changed: func(before, after *kube.Object) {
			if h.changed != nil {
				h.changed(before, after)
			}
			h.mu.Lock()
			defer h.mu.Unlock()
			object := keyOf(Latest(before, after))
			for k := range w.holders[object] {
				h.wake(k)
			}
			if object.Namespace != "" {
				for k := range w.holders[key{Namespace: object.Namespace}] {
					h.wake(k)
				}
			}
		},
		State: func() {
			h.mu.Lock()
			defer h.mu.Unlock()
			for _, holders := range w.holders {
				for k := range holders {
					h.wake(k)
				}
			}
		},
	})
	return w
}

// Latest returns the last state of an object that a change tells of.
func Latest(before, after *kube.Object) *kube.Object {
	if after != nil {
		return after
	}
	return before
}
