package work

import (
	"context"
	"sync"
	"time"
)

const (
	// A process is busy while its last busyWrites writes lie within busyWindow, which one claim alone
	// does not come to, and until there has been none for a lull. The window is long because a saturated API server is slow.
	busyWrites = 16
	busyWindow = time.Second
	// A report waits for a lull in deliveries, and a record for a longer one in reports too. Neither waits beyond its limit.
	reportLull, reportLimit = 100 * time.Millisecond, 5 * time.Second
	recordLull, recordLimit = 500 * time.Millisecond, 30 * time.Second
	// recordDelay lets the report of the same news go first.
	recordDelay = 50 * time.Millisecond
)

// Load orders the writes of a process: deliveries first, then reports, which are statuses that someone waits for,
// then records, which are statuses whose content is known already. It counts writes that have ended, not those under way,
// so that a member which hangs holds up nobody's status. A nil Load is never busy.
type Load struct{ deliveries, all meter }

// meter keeps the times of the last writes.
type meter struct {
	mu     sync.Mutex
	writes [busyWrites]time.Time
	oldest int
	// burst is when it was last busy.
	burst time.Time
}

func (m *meter) count() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.writes[m.oldest] = time.Now()
	if m.oldest = (m.oldest + 1) % busyWrites; time.Since(m.writes[m.oldest]) < busyWindow {
		m.burst = time.Now()
	}
}

func (m *meter) busyFor(lull time.Duration) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	newest := m.writes[(m.oldest+busyWrites-1)%busyWrites]
	return min(time.Until(m.writes[m.oldest].Add(busyWindow)), time.Until(newest.Add(lull)))
}

func (m *meter) yield(ctx context.Context, lull time.Duration, until time.Time) {
	for ctx.Err() == nil {
		wait := min(m.busyFor(lull), time.Until(until))
		if wait <= 0 {
			return
		}
		time.Sleep(wait)
	}
}

// Delivered counts a delivery.
func (l *Load) Delivered() {
	if l != nil {
		l.deliveries.count()
		l.all.count()
	}
}

// Reported counts a report.
func (l *Load) Reported() {
	if l != nil {
		l.all.count()
	}
}

// Busy reports whether a record would have to wait now.
func (l *Load) Busy() bool { return l != nil && l.all.busyFor(recordLull) > 0 }

// Draining reports whether a burst of deliveries was so recent that the answers to it may still be giving way, on each side of an agent's link.
func (l *Load) Draining() bool {
	if l == nil {
		return false
	}
	l.deliveries.mu.Lock()
	defer l.deliveries.mu.Unlock()
	return time.Since(l.deliveries.burst) < 2*reportLimit
}

// BeforeReport waits for the turn of a report that has been due since the given time.
func (l *Load) BeforeReport(ctx context.Context, due time.Time) {
	if l != nil {
		l.deliveries.yield(ctx, reportLull, due.Add(reportLimit))
	}
}

// BeforeRecord does the same for a record.
func (l *Load) BeforeRecord(ctx context.Context, due time.Time) {
	if l != nil {
		time.Sleep(time.Until(due.Add(recordDelay)))
		l.all.yield(ctx, recordLull, due.Add(recordLimit))
	}
}
