package deliver

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/manifest"
)

// removalLasts is well above the minute for which an API server works on a request.
const removalLasts = 5 * time.Minute

// Removals remembers the removals that were completed lately. A creation that got no answer, also one sent by an earlier process,
// can land after the member has said that there is nothing to remove. What it makes must go too.
type Removals struct{ recent *cache.Expiring }

type removal struct {
	mu     sync.Mutex
	bundle *Bundle // nil once it is taken back
}

// NewRemovals returns an empty memory.
func NewRemovals() Removals { return Removals{cache.NewExpiring()} }

// Begin is called before a bundle is carried out. One that applies takes back its owner's removal.
func (r Removals) Begin(b *Bundle) {
	if b.Action != v1alpha1.ActionApply {
		return
	}
	if stored, known := r.recent.Get(b.Owner); known {
		entry := stored.(*removal)
		entry.mu.Lock()
		defer entry.mu.Unlock()
		entry.bundle = nil
		r.recent.Delete(b.Owner)
	}
}

// End is called with the member's answer. It reports whether that has completed a removal.
func (r Removals) End(b *Bundle, answer Answer) bool {
	if b.Action != v1alpha1.ActionRemove || !answer.Gone {
		return false
	}
	if !r.Has(b.Owner) {
		r.recent.Set(b.Owner, &removal{bundle: b}, removalLasts)
	}
	return true
}

// Repeat calls remove with an owner's removal, if it has one. That cannot be taken back meanwhile.
func (r Removals) Repeat(owner manifest.ID, remove func(*Bundle) error) error {
	stored, known := r.recent.Get(owner)
	if !known {
		return nil
	}
	entry := stored.(*removal)
	entry.mu.Lock()
	defer entry.mu.Unlock()
	if entry.bundle == nil {
		return nil
	}
	return remove(entry.bundle)
}

// Has reports whether an owner has had a removal lately. It never blocks.
func (r Removals) Has(owner manifest.ID) bool {
	_, known := r.recent.Get(owner)
	return known
}
