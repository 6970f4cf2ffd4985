package watch

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/watch"

	"hubsync.dev/hubsync/sync/kube"
)

func objectAt(t *testing.T, name string, uid, version int, body string) *kube.Object {
	t.Helper()
	o, err := kube.Parse(fmt.Appendf(nil, `{"metadata":{"name":%q,"uid":"u%d","resourceVersion":"%d","annotations":{"hubsync.dev/owner":"o%d"}},"data":%q}`,
		name, uid, version, version%2, body))
	if err != nil {
		t.Fatal(err)
	}
	return o
}

type event struct {
	kind   watch.EventType
	object *kube.Object
}

// history is a server's objects, and what its watch and its replies have yet to bring.
type history struct {
	version int
	live    map[string]*kube.Object
	events  []event
	replies []*kube.Object
}

func (h *history) write(t *testing.T, name string) *kube.Object {
	h.version++
	o, kind := objectAt(t, name, h.version, h.version, ""), watch.Added
	if old := h.live[name]; old != nil {
		o.UID, kind = old.UID, watch.Modified
	}
	h.live[name], h.events = o, append(h.events, event{kind, o})
	return o
}

func (h *history) delete(t *testing.T, name string) {
	h.version++
	o := objectAt(t, name, 0, h.version, "")
	o.UID = h.live[name].UID
	delete(h.live, name)
	h.events = append(h.events, event{watch.Deleted, o})
}

// TestOwnWritesAgainstTheWatch mixes our writes and others' with their replies, the watch's events and fresh lists, in any order.
func TestOwnWritesAgainstTheWatch(t *testing.T) {
	for seed := range uint64(1500) {
		rng, h, s := rand.New(rand.NewPCG(seed, 0)), &history{version: 1, live: map[string]*kube.Object{}}, newStore(kube.Selection{})
		heard, newest := map[string]*kube.Object{}, map[string]uint64{}
		s.handlers = []*Handler{{Changed: func(before, after *kube.Object) {
			name := Latest(before, after).Name
			if heard[name] != before {
				t.Fatalf("seed %d: a change of %s does not start from the last", seed, name)
			}
			if heard[name] = after; after != nil {
				if after.Version() <= newest[name] {
					t.Fatalf("seed %d: %s goes from version %d back to %d", seed, name, newest[name], after.Version())
				}
				newest[name] = after.Version()
			}
		}}}
		deliver := func() {
			s.observe(h.events[0].kind, h.events[0].object)
			h.events = h.events[1:]
		}
		reply := func() {
			i := rng.IntN(len(h.replies))
			s.Wrote(h.replies[i])
			h.replies = slices.Delete(h.replies, i, i+1)
		}
		var list func()
		for range 40 {
			name := fmt.Sprint("n", rng.IntN(2))
			switch live, known := h.live[name], s.Get("", name); {
			case rng.IntN(8) == 0 && list != nil:
				list()
				list = nil
			case rng.IntN(12) == 0 && list == nil:
				// The list is made now, and arrives later. The watch goes on from it.
				var objects []*kube.Object
				for _, o := range h.live {
					objects = append(objects, o)
				}
				version := h.version
				h.events, list = nil, func() { s.replace(objects, uint64(version)) }
			case rng.IntN(4) == 0 && len(h.events) > 0 && list == nil:
				deliver()
			case rng.IntN(4) == 0 && len(h.replies) > 0:
				reply()
			case rng.IntN(4) == 0 && live != nil:
				if h.delete(t, name); known != nil && known.UID == live.UID && rng.IntN(3) > 0 {
					if s.Deleted(known); s.Get("", name) != nil {
						t.Fatalf("seed %d: our deletion of %s does not show", seed, name)
					}
				}
			case rng.IntN(2) == 0:
				o := h.write(t, name)
				if s.Wrote(o); s.Get("", name) != o {
					t.Fatalf("seed %d: our write of %s does not show", seed, name)
				}
			default:
				h.replies = append(h.replies, h.write(t, name))
			}
		}
		if list != nil {
			list()
		}
		for len(h.events)+len(h.replies) > 0 {
			if len(h.replies) == 0 || (len(h.events) > 0 && rng.IntN(2) == 0) {
				deliver()
			} else {
				reply()
			}
		}
		var size int64
		for name, o := range h.live {
			if size += o.Size(); s.Get("", name) != o || !slices.Contains(s.Marked(o.Owner()), o) {
				t.Fatalf("seed %d: the store has %v for %s, and the server version %d", seed, s.Get("", name), name, o.Version())
			}
		}
		if len(s.List()) != len(h.live) || len(s.Marked("o0"))+len(s.Marked("o1")) != len(h.live) || len(s.deleted) > 0 || s.size != size {
			t.Fatalf("seed %d: the store keeps %d objects of %d, %d graves and %d bytes of %d", seed, len(s.List()), len(h.live), len(s.deleted), s.size, size)
		}
	}
}

func TestListReplacesWhatNoEventTellsOf(t *testing.T) {
	for name, c := range map[string]struct{ version, listVersion int }{"etcd was restored": {3, 4}, "the CRD has a new default": {9, 11}} {
		s := newStore(kube.Selection{})
		s.replace([]*kube.Object{objectAt(t, "a", 1, 9, "old"), objectAt(t, "b", 2, 10, "old")}, 10)
		listed := objectAt(t, "a", 1, c.version, "new")
		if s.replace([]*kube.Object{listed}, uint64(c.listVersion)); !slices.Equal(s.List(), []*kube.Object{listed}) {
			t.Errorf("%s: the store has %v", name, s.List())
		}
	}
}
