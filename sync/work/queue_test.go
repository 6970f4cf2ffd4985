package work

import (
	"context"
	"sync/atomic"
	"testing"
	"time"
)

// TestRunEndsWithItsWork stops queues that are handing out keys, which can lock controller-runtime's own workers up for good.
func TestRunEndsWithItsWork(t *testing.T) {
	for round := range 2000 {
		ctx, cancel := context.WithCancel(t.Context())
		var begun, running atomic.Int64
		var q *Queue[int]
		q = NewQueue("test", 8, func(_ context.Context, key int) (time.Duration, error) {
			running.Add(1)
			defer running.Add(-1)
			if begun.Add(1) == int64(1+round%20) {
				cancel()
			}
			q.Wake(key)
			return 0, nil
		})
		for key := range 16 {
			q.Wake(key)
		}
		if err := q.Run(ctx); err != nil || running.Load() != 0 {
			t.Fatalf("Run gave %v with %d keys still being worked on", err, running.Load())
		}
		cancel()
	}
}
