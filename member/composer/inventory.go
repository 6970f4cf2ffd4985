package composer

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/work"
)

// entry is one object of a composite.
type entry struct {
	// resource is empty for an object that was found after a crash.
	resource string
	ref      manifest.Ref
	// uid is empty while it is unknown whether the object was created.
	uid      types.UID
	level    int32
	disposal v1alpha1.Disposal
	// place orders the entries of one level.
	place int
	// unmarked is true if the object does not name the composite as its owner. It is not stored.
	unmarked bool
}

// inventory is what a composite has. It is safe for concurrent use.
type inventory struct {
	mu      sync.Mutex
	entries map[manifest.ID]entry
}

func newInventory(stored []v1alpha1.InventoryEntry) *inventory {
	inv := &inventory{entries: make(map[manifest.ID]entry, len(stored))}
	for i, e := range stored {
		// An entry that cannot be read leads to no object; a sweep finds what it stood for.
		if ref, err := manifest.DecodeRef(e.Object); err == nil {
			inv.entries[ref.ID()] = entry{resource: e.Resource, ref: ref, uid: e.UID, level: e.Level, disposal: e.Disposal, place: i}
		}
	}
	return inv
}

func (inv *inventory) get(id manifest.ID) (entry, bool) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	e, ok := inv.entries[id]
	return e, ok
}

func (inv *inventory) put(e entry) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.entries[e.ref.ID()] = e
}

func (inv *inventory) drop(id manifest.ID) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	delete(inv.entries, id)
}

// sorted lists the entries in the order of creation.
func (inv *inventory) sorted() []entry {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return slices.SortedFunc(maps.Values(inv.entries), func(a, b entry) int {
		if order := cmp.Or(cmp.Compare(a.level, b.level), cmp.Compare(a.place, b.place)); order != 0 {
			return order
		}
		return cmp.Compare(a.ref.Encode(), b.ref.Encode())
	})
}

func (inv *inventory) stored() []v1alpha1.InventoryEntry {
	var stored []v1alpha1.InventoryEntry
	for _, e := range inv.sorted() {
		stored = append(stored, v1alpha1.InventoryEntry{Resource: e.resource, Object: e.ref.Encode(), UID: e.uid, Level: e.level, Disposal: e.disposal})
	}
	return stored
}

// strayLevel is for an object whose place in the order was lost. It keeps Namespaces and CRDs below the rest.
func strayLevel(ref manifest.Ref) int32 {
	if ref.GroupVersionKind == manifest.NamespaceKind || ref.GroupVersionKind == manifest.CRDKind {
		return 0
	}
	return 1
}

// sweepable reports whether a sweep would find every entry again, and in this order.
func (inv *inventory) sweepable() bool {
	entries := inv.sorted()
	for i, e := range entries {
		if e.unmarked || (i > 0 && e.level > entries[i-1].level && strayLevel(e.ref) <= strayLevel(entries[i-1].ref)) {
			return false
		}
	}
	return true
}

// sweep watches the kinds that the composite may have created, and adds to the inventory what it made
// without living to record it. current lists the kinds that are still rendered.
func (p *pass) sweep(ctx context.Context, current []schema.GroupVersionKind) error {
	kinds := slices.Clone(current)
	if p.binding.Connection && !slices.Contains(kinds, manifest.SecretKind) {
		kinds = append(kinds, manifest.SecretKind)
	}
	err := p.sweepKinds(ctx, kinds)
	// Once a status has echoed this digest, former kinds have been swept and need no watch.
	needed := p.live.Deleting() || p.doc.Status.Hubsync.Digest != p.live.Digest()
	if !needed && p.checked.swept {
		return err
	}
	var former []schema.GroupVersionKind
	for _, text := range p.binding.Kinds {
		if gvk, err := manifest.DecodeKind(text); err == nil && !slices.Contains(kinds, gvk) {
			former, p.sweptFormer = append(former, gvk), true
		}
	}
	// But while an earlier composer ran, an edit may have been composed and undone with no status between.
	// So each composer sweeps them once, and holds nothing up for that.
	switch formerErr := p.sweepKinds(ctx, former); {
	case needed:
		p.checked.swept = formerErr == nil
		return cmp.Or(err, formerErr)
	case formerErr != nil:
		p.retry = problem.Sooner(p.retry, sweepRetry)
	default:
		if p.checked.swept = true; p.sweptFormer {
			p.queue.Add(p.live.ID(), work.Background) // the next pass lets go of their watches
		}
	}
	return err
}

const sweepRetry = time.Minute

func (p *pass) sweepKinds(ctx context.Context, kinds []schema.GroupVersionKind) (first error) {
	for _, gvk := range kinds {
		first = cmp.Or(first, p.sweepKind(ctx, gvk)) // all are called, so that their watches start together
	}
	return first
}

func (p *pass) sweepKind(ctx context.Context, gvk schema.GroupVersionKind) error {
	if p.cache.Client.KnownAbsent(gvk) {
		return nil
	}
	_, err := p.cache.Client.Resource(ctx, gvk)
	if err != nil {
		return ignoreAbsent(err)
	}
	store, err := p.watches.Store(composite.Managed(gvk, p.Hub))
	if err != nil {
		return ignoreAbsent(err)
	}
	for _, o := range store.Marked(p.owner) {
		if _, known := p.inventory.get(o.ID()); !known && p.own.Owns(o, p.owner, "") && !apply.Copied(o) {
			p.inventory.put(entry{ref: o.Ref(), uid: o.UID, level: strayLevel(o.Ref())})
		}
	}
	return nil
}

// ignoreAbsent drops the error of a kind that is not served, and so has no objects.
func ignoreAbsent(err error) error {
	if meta.IsNoMatchError(err) {
		return nil
	}
	return err
}
