package members

import (
	"context"
	"errors"
	"fmt"
	"time"

	"hubsync.dev/hubsync/hub/shares"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/fence"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/watch"
	"hubsync.dev/hubsync/sync/work"
)

// guestMargin is how long before the hub's Lease on a member runs out a guest stops writing.
const guestMargin = 2 * time.Second

// guest is the connection of a replica that composes a member and does not lead. It writes only while the leader renews the hub's Lease
// on that member, for when that has run out an agent or a namesake of this hub may take over. It reads the Lease, as "hubsync join" gives no right to watch it.
type guest struct {
	client *kube.Client
	lease  manifest.Ref
	hubID  string
	fence  *fence.Fence

	// held is the Lease as it was last read, by a request sent at asked. Writing may go on for as long as until says.
	held         *kube.Object
	asked, until time.Time
}

var errNotHeld = errors.New("the cluster behind this name lacks the Lease that the leader renews")

func (g *guest) run(ctx context.Context, clusterID string, compose shares.Compose) error {
	defer g.fence.End()
	if err := g.enter(ctx, clusterID); err != nil {
		return err
	}
	ctx, cancel := g.fence.Bind(ctx)
	defer cancel()
	return work.RunAll(ctx, g.keepLooking, func(ctx context.Context) error { return compose(ctx, watch.NewCache(ctx, g.client)) })
}

// enter waits for the leader to hold the member, and checks that this connection leads to the cluster that the leader has admitted.
func (g *guest) enter(ctx context.Context, clusterID string) error {
	for {
		if err := g.look(ctx); err != nil {
			return err
		}
		if time.Until(g.until) > guestMargin {
			break
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(retryInterval):
		}
	}
	g.fence.Extend(g.until)
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	facts, err := deliver.Identify(ctx, g.client)
	if err == nil && facts.ID != clusterID {
		err = fmt.Errorf("the cluster behind this name has the id %s, and the leader has admitted %s", facts.ID, clusterID)
	}
	return err
}

func (g *guest) keepLooking(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(min(max(time.Until(g.until)/3, retryInterval), probeInterval)):
		}
		// After any other error the fence ends in its own time.
		if err := g.look(ctx); errors.Is(err, errNotHeld) {
			return err
		}
		g.fence.Extend(g.until)
	}
}

// look reads the Lease. One with another UID is not held, as it may be on another cluster.
func (g *guest) look(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	asked := time.Now()
	lease, err := g.client.Get(ctx, g.lease)
	if err != nil {
		return err
	}
	holder, left := new(deliver.LeaseWatcher).Observe(lease, deliver.PushLeaseDuration-guestMargin)
	switch {
	case holder != g.hubID, g.held != nil && g.held.UID != lease.UID:
		return errNotHeld
	case g.held == nil:
		g.until = asked.Add(left)
	case g.held.ResourceVersion != lease.ResourceVersion:
		g.until = g.asked.Add(deliver.PushLeaseDuration - guestMargin) // it was renewed no earlier than that
	}
	g.held, g.asked = lease, asked
	return nil
}
