// Package shares divides the composing of Push members among the hub's replicas, through two sorts of Lease on the hub.
//
// Each replica renews one Lease, and writes to members only for a part of its duration after each renewal. Whoever has seen it
// unchanged for the whole duration takes its holder out, after which it cannot be renewed. No clocks are compared.
//
// Each cluster that is composed has a lock: a Lease that names the replica, and is never renewed. A lock is only created if absent,
// and deleted by its UID, either by a replica whose composer has ended or once that replica's own Lease has no holder.
// So replicas whose views differ can delay a member, and cannot both compose it.
package shares

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/fence"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/watch"
	"hubsync.dev/hubsync/sync/work"
)

// Member is a member in Push mode.
type Member struct {
	Name, ClusterID string
	// Route stands for this replica's way to the member, and changes with it. It is empty while the member must not be composed.
	Route string
}

// Compose composes the member that the watches are on, and returns when ctx has ended and its passes have.
type Compose func(ctx context.Context, watches *watch.Cache) error

// Members are those that there are to share.
type Members interface {
	// Follow returns once Pushed is complete. From then on it calls Refresh when that has changed.
	Follow(ctx context.Context) error
	// Pushed lists them all, healthy or not.
	Pushed(ctx context.Context) ([]Member, error)
	// Connect runs compose until ctx ends or the connection is lost. Its error is problem.ErrPending unless this replica is at fault.
	Connect(ctx context.Context, member Member, compose Compose) error
}

// Shares is one replica's part in the sharing. Compose must be set before it starts.
type Shares struct {
	Compose Compose

	members  Members
	client   *kube.Client
	leases   *watch.Store
	duration time.Duration

	// term is the latest, and begun tells of a new one.
	term  atomic.Pointer[term]
	begun work.Signal
	// changed asks for a new plan, and refreshed says that the members are the reason.
	changed   work.Signal
	refreshed atomic.Bool

	// released holds, by its name, the UID of a lock whose deletion was sent and may yet land.
	released sync.Map
	// unreachable holds the time until which this replica asks to be spared a member.
	unreachable sync.Map
}

// New returns the shares of the hub that watches are on. Its Leases last for duration.
func New(watches *watch.Cache, members Members, duration time.Duration) *Shares {
	s := &Shares{members: members, client: watches.Client, duration: duration, begun: work.NewSignal(), changed: work.NewSignal()}
	// One watch has both sorts, so a replica's Lease is always seen before its locks.
	s.leases, _ = watches.Subscribe(kube.Selection{GVK: manifest.LeaseKind, Namespace: v1alpha1.SystemNamespace, Labels: v1alpha1.LabelShare}, watch.Handler{
		Changed: func(_, _ *kube.Object) { s.changed.Poke() },
		State:   s.changed.Poke,
	})
	return s
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (*Shares) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable. When ctx ends it stops the composers, and then frees their members.
func (s *Shares) Start(ctx context.Context) error {
	// A replica that cannot see the members must not draw a share of them.
	if err := s.members.Follow(ctx); err != nil && ctx.Err() == nil {
		return err
	}
	p := &presence{Shares: s}
	defer p.resign(ctx)
	return work.RunAll(ctx, p.run, func(ctx context.Context) error {
		for {
			select {
			case <-ctx.Done():
				return nil
			case <-s.begun:
			}
			if err := s.term.Load().serve(ctx); err != nil {
				return err
			}
		}
	})
}

// Refresh says that the members have changed. It never blocks, and does nothing on nil.
func (s *Shares) Refresh() {
	if s != nil {
		s.refreshed.Store(true)
		s.changed.Poke()
	}
}

// lookInterval is how often what is awaited is looked for. That takes no request.
const lookInterval = 20 * time.Millisecond

// Fence waits until this replica's Lease is in force, and returns the fence that ends when it first is not.
func (s *Shares) Fence(ctx context.Context) (f *fence.Fence, err error) {
	err = wait.PollUntilContextCancel(ctx, lookInterval, true, func(context.Context) (bool, error) {
		if t := s.term.Load(); t != nil {
			f = t.fence
		}
		return f != nil && f.Open(), nil
	})
	return f, err
}

// AwaitFree waits until no replica composes a cluster. On nil it returns at once.
func (s *Shares) AwaitFree(ctx context.Context, clusterID string) error {
	return wait.PollUntilContextCancel(ctx, lookInterval, true, func(context.Context) (bool, error) {
		return s == nil || s.leases.Err() == nil && s.leases.Get(v1alpha1.SystemNamespace, lockName(clusterID)) == nil, nil
	})
}
