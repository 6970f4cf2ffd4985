package work

import (
	"context"
	"sync/atomic"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Waker is a source by which a controller of cluster-scoped objects is woken from elsewhere. It never blocks.
// Before the controller starts it does nothing, as starting reconciles every object.
type Waker struct {
	queue atomic.Pointer[workqueue.TypedRateLimitingInterface[reconcile.Request]]
}

// Start implements source.Source.
func (w *Waker) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	w.queue.Store(&queue)
	return nil
}

// Wake has the named object reconciled.
func (w *Waker) Wake(name string) {
	if queue := w.queue.Load(); queue != nil {
		(*queue).Add(reconcile.Request{Name: name})
	}
}

func (*Waker) String() string { return "waker" }
