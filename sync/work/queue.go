// Package work runs controllers that can be started and stopped at any time, one set for each member,
// and lets status writes give way to delivery.
package work

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"hubsync.dev/hubsync/sync/problem"
)

// Priority orders the keys that wait.
type Priority int

// The priorities.
const (
	// Background is for what is probably unchanged, and for changes to many objects at once.
	Background Priority = -100
	// Normal is for new objects.
	Normal Priority = 0
	// Urgent is for a change to one object that exists.
	Urgent Priority = 100
)

// Func works on one key. It returns how long to wait before the key is due again, or zero.
type Func[K comparable] func(ctx context.Context, key K) (time.Duration, error)

// Queue is a controller: no key is worked on twice at once, and one that fails is retried with backoff.
type Queue[K comparable] struct {
	name    string
	workers int
	do      Func[K]
	limiter workqueue.TypedRateLimiter[K]
	queue   priorityqueue.PriorityQueue[K]
}

// NewQueue returns a queue that takes keys at once, and works on them when it is run. The name is for metrics.
func NewQueue[K comparable](name string, workers int, do Func[K]) *Queue[K] {
	limiter := workqueue.NewTypedItemExponentialFailureRateLimiter[K](5*time.Millisecond, 10*time.Second)
	return &Queue[K]{
		name: name, workers: workers, do: do, limiter: limiter,
		queue: priorityqueue.New(name, func(o *priorityqueue.Opts[K]) { o.RateLimiter = limiter }),
	}
}

// Add makes a key due.
func (q *Queue[K]) Add(key K, priority Priority) {
	q.queue.AddWithOpts(priorityqueue.AddOpts{Priority: new(int(priority))}, key)
}

// Wake makes a key due at normal priority.
func (q *Queue[K]) Wake(key K) { q.Add(key, Normal) }

// After makes a key due after a delay, unless it is due sooner.
func (q *Queue[K]) After(key K, delay time.Duration) { q.queue.AddAfter(key, delay) }

// Run works until ctx ends, and returns when the work under way has.
func (q *Queue[K]) Run(ctx context.Context) error {
	var working sync.RWMutex // held shared for each key, and alone at the end
	log := logr.FromContextOrDiscard(ctx).WithName(q.name)
	c, err := controller.NewTypedUnmanaged(q.name, controller.TypedOptions[K]{
		Reconciler: reconcile.TypedFunc[K](func(ctx context.Context, key K) (reconcile.Result, error) {
			if !working.TryRLock() {
				return reconcile.Result{}, nil
			}
			defer working.RUnlock()
			result, err := q.reconcile(logr.NewContext(ctx, log), key)
			if err != nil {
				log.Error(err, "Work failed, and is tried again")
			}
			return result, err
		}),
		MaxConcurrentReconciles: q.workers,
		SkipNameValidation:      new(true),
		RateLimiter:             q.limiter,
		NewQueue:                func(string, workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K] { return q.queue },
		LogConstructor: func(key *K) logr.Logger {
			if key == nil {
				return log.V(1) // starting and stopping
			}
			return logr.Discard() // or the controller derives a logger for each key, which takes longer than most passes
		},
	})
	if err != nil {
		return err
	}
	// Start may never return: a priority queue that is shut down while it hands out a key keeps a lock that its workers need.
	stopped := make(chan error, 1)
	go func() { stopped <- c.Start(ctx) }()
	select {
	case err = <-stopped:
	case <-ctx.Done():
	}
	working.Lock()
	return err
}

func (q *Queue[K]) reconcile(ctx context.Context, key K) (reconcile.Result, error) {
	after, err := q.do(ctx, key)
	switch {
	case err == nil, errors.Is(err, problem.ErrPending):
		return reconcile.Result{RequeueAfter: after}, nil
	case ctx.Err() != nil:
		return reconcile.Result{}, nil //nolint:nilerr // the queue is stopping, and so are its requests
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: 50 * time.Millisecond}, nil // the watch is about to bring the newer version
	}
	return reconcile.Result{}, fmt.Errorf("%v: %w", key, err)
}

// Task is a queue for one job, which is run again whenever it is due.
type Task struct{ queue *Queue[string] }

// NewTask returns a task that is not yet due.
func NewTask(name string, do func(context.Context) (time.Duration, error)) Task {
	return Task{NewQueue(name, 1, func(ctx context.Context, _ string) (time.Duration, error) { return do(ctx) })}
}

// After makes the task due after a delay, unless it is due sooner.
func (t Task) After(delay time.Duration) { t.queue.After(t.queue.name, delay) }

// Wake makes the task due.
func (t Task) Wake() { t.After(0) }

// Run works until ctx ends.
func (t Task) Run(ctx context.Context) error { return t.queue.Run(ctx) }
