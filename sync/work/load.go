package work

import (
	"context"
	"sync"
	"time"
)

const (
	// A process is busy while its last busyWrites deliveries lie within busyWindow. One claim alone stays below that.
	busyWrites = 12
	busyWindow = 100 * time.Millisecond
	// MaxYield is the longest that a status gives way to delivery.
	MaxYield = 5 * time.Second
)

// Load measures how fast a process delivers. It counts writes that have ended, not those under way,
// so that a member which hangs holds up nobody's status. A nil Load is never busy.
type Load struct {
	mu     sync.Mutex
	writes [busyWrites]time.Time
	oldest int
}

// Delivered counts a write.
func (l *Load) Delivered() {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writes[l.oldest] = time.Now()
	l.oldest = (l.oldest + 1) % busyWrites
}

// Busy reports whether deliveries follow each other closely.
func (l *Load) Busy() bool { return l.busyFor() > 0 }

func (l *Load) busyFor() time.Duration {
	if l == nil {
		return 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Until(l.writes[l.oldest].Add(busyWindow))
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
