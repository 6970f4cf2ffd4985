// Package agent runs on a member in Agent mode. It carries out the Deliveries in its namespace on the hub,
// answers them, and runs the same composer as the hub does in Push mode.
package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-logr/logr"

	"hubsync.dev/hubsync/member/composer"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
	"hubsync.dev/hubsync/sync/work"
)

// Agent is one member's agent for one hub.
type Agent struct {
	// Name is the member's, and HubName the hub's.
	Name, HubName string
	Member, Hub   *kube.Client
	Workers       int
}

// Start implements manager.Runnable. It works whenever the hub is not pushing to this member itself.
func (a *Agent) Start(ctx context.Context) error {
	facts, err := deliver.Identify(ctx, a.Member)
	if err != nil {
		return fmt.Errorf("identify the member: %w", err)
	}
	changed := work.NewSignal()
	ref := deliver.PushLease(a.HubName)
	store, _ := watch.NewCache(ctx, a.Member).Subscribe(kube.Only(ref), watch.Handler{Changed: func(_, _ *kube.Object) { changed.Poke() }, State: changed.Poke})

	var watcher deliver.LeaseWatcher
	var stop func() error
	for ctx.Err() == nil {
		held := store.Get(ref.Namespace, ref.Name)
		holder, pushing := watcher.Observe(held, deliver.PushLeaseDuration)
		var runsOut <-chan time.Time
		switch {
		case pushing > 0 && !strings.HasPrefix(holder, deliver.AgentHolder):
			runsOut = time.After(pushing)
			if stop != nil {
				logr.FromContextOrDiscard(ctx).Info("Standing by, as the hub reaches this member in Push mode")
				err, stop = stop(), nil
			}
		case stop == nil && !errors.Is(store.Err(), problem.ErrPending):
			stop = a.begin(ctx, facts, store, held)
		}
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-runsOut:
		}
	}
	if stop != nil {
		return stop()
	}
	return nil
}

// begin starts the work, and returns the function that ends it.
func (a *Agent) begin(ctx context.Context, facts deliver.Facts, lease *watch.Store, held *kube.Object) (stop func() error) {
	ctx, cancel := context.WithCancel(ctx)
	member, load := watch.NewCache(ctx, a.Member.Fresh()), &work.Load{}
	compose := composer.New(member, composer.Options{Hub: a.HubName, Workers: a.Workers, Load: load})
	courier := newCourier(a, facts, watch.NewCache(ctx, a.Hub), member, load)
	if courier.lease = lease; held != nil {
		courier.expired = held.ResourceVersion
	}
	done := make(chan error, 1)
	go func() { done <- work.RunAll(ctx, compose.Run, courier.run) }()
	return func() error {
		cancel()
		return <-done
	}
}
