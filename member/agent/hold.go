package agent

import (
	"context"
	"strings"
	"time"

	"hubsync.dev/hubsync/sync/deliver"
)

// serve notes which hub the orders come from.
func (c *courier) serve(hubID string) {
	if hubID == "" {
		return
	}
	if was := c.hubID.Swap(&hubID); was == nil || *was != hubID {
		c.holder.Wake()
	}
}

// hold renews the hub's Lease on the member, so that another hub of the same name cannot take the member in Push mode.
// After a restart with the hub away, it renews the hold that it finds.
func (c *courier) hold(ctx context.Context) (time.Duration, error) {
	ref := deliver.PushLease(c.HubName)
	held := c.lease.Get(ref.Namespace, ref.Name)
	holder, _ := new(deliver.LeaseWatcher).Observe(held, 0)
	// A hub that has just taken the Lease is about to make this agent stand by.
	if !strings.HasPrefix(holder, deliver.AgentHolder) && held != nil && held.ResourceVersion != c.expired {
		return deliver.HeartbeatInterval, nil
	}
	if id := c.hubID.Load(); id != nil {
		holder = deliver.AgentHolder + *id
	}
	if !strings.HasPrefix(holder, deliver.AgentHolder) {
		return 0, nil
	}
	renewed, err := deliver.TakeLease(ctx, c.Member, ref, held, holder)
	if err == nil {
		c.lease.Wrote(renewed)
	}
	return deliver.HeartbeatInterval, err
}
