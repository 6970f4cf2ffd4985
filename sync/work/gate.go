package work

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// Gate bounds the requests that many queues have under way to one server, which would otherwise time out on all of them.
// They pass in their order of arrival. Urgent work has a lane of its own.
type Gate struct{ common, urgent *semaphore.Weighted }

// NewGate returns a gate with so many places in each lane.
func NewGate(places int) Gate {
	return Gate{semaphore.NewWeighted(int64(places)), semaphore.NewWeighted(int64(places))}
}

type urgency struct{}

// Urgently marks the requests of a context as urgent.
func Urgently(ctx context.Context) context.Context { return context.WithValue(ctx, urgency{}, true) }

// Enter waits for a place.
func (g Gate) Enter(ctx context.Context) (leave func(), err error) {
	lane := g.common
	if ctx.Value(urgency{}) != nil {
		lane = g.urgent
	}
	return func() { lane.Release(1) }, lane.Acquire(ctx, 1)
}
