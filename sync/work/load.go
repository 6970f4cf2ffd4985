package work

import (
	"context"
	"sync"
	"time"
)

const (
	// A process is busy while its last busyWrites deliveries lie within busyWindow, which one claim alone
	// does not come to, and until there has been none for a lull. The window is long because a saturated API server is slow.
	busyWrites = 16
	busyWindow = time.Second
	lull       = 150 * time.Millisecond
	// MaxYield is the longest that a status gives way to delivery.
	MaxYield = 5 * time.Second
)

// Load measures how fast a process delivers. It counts writes that have ended, not those under way,
// so that a member which hangs holds up nobody's status. A nil Load is never busy.
type Load struct {
	mu     sync.Mutex
	writes [busyWrites]time.Time
	oldest int
	// burst is when the process was last busy.
	burst time.Time
}

// Delivered counts a write.
func (l *Load) Delivered() {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writes[l.oldest] = time.Now()
	if l.oldest = (l.oldest + 1) % busyWrites; time.Since(l.writes[l.oldest]) < busyWindow {
		l.burst = time.Now()
	}
}

// Draining reports whether a burst of deliveries was so recent that the answers to it may still be giving way, on each side of an agent's link.
func (l *Load) Draining() bool {
	if l == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(l.burst) < 2*MaxYield
}

func (l *Load) busyFor() time.Duration {
	if l == nil {
		return 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	newest := l.writes[(l.oldest+busyWrites-1)%busyWrites]
	return min(time.Until(l.writes[l.oldest].Add(busyWindow)), time.Until(newest.Add(lull)))
}

// Yield waits while the process is busy, for a status that has been due since the given time.
func (l *Load) Yield(ctx context.Context, due time.Time) {
	for ctx.Err() == nil {
		wait := min(l.busyFor(), MaxYield-time.Since(due))
		if wait <= 0 {
			return
		}
		time.Sleep(wait)
	}
}
