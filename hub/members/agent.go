package members

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/mailbox"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
)

// agentConnection knows a member by its agent's heartbeat. It makes no request.
type agentConnection struct {
	provider *Provider
	name     string
	watcher  deliver.LeaseWatcher
	// grace is until when a member that was Ready stays so: no agent could renew while the hub was away.
	grace time.Time
}

func (c *agentConnection) heartbeat() *kube.Object {
	ref := deliver.Heartbeat(c.name)
	return c.provider.heartbeats.Get(ref.Namespace, ref.Name)
}

func (c *agentConnection) identify(context.Context) (deliver.Facts, error) {
	if c.provider.heartbeats.Err() != nil {
		c.grace = time.Now().Add(deliver.HeartbeatDuration)
		return deliver.Facts{}, problem.ErrPending
	}
	lease := c.heartbeat()
	if lease == nil || lease.Annotations[v1alpha1.AnnotationClusterID] == "" {
		return deliver.Facts{}, problem.New(v1alpha1.ReasonNoHeartbeat,
			`no agent has reported; run "hubsync join %s --mode agent", and read the agent's log on the member`, c.name)
	}
	fact := func(key string) string { return deliver.Fact(lease.Annotations[key]) }
	return deliver.Facts{ID: fact(v1alpha1.AnnotationClusterID), Version: fact(v1alpha1.AnnotationVersion), Endpoint: fact(v1alpha1.AnnotationEndpoint)}, nil
}

func (c *agentConnection) check(context.Context) error {
	if _, left := c.watcher.Observe(c.heartbeat(), deliver.HeartbeatDuration); left <= 0 && time.Now().After(c.grace) {
		return problem.New(v1alpha1.ReasonNoHeartbeat, "the agent has not reported for more than %s; read its log on the member", deliver.HeartbeatDuration)
	}
	return nil
}

func (c *agentConnection) open(ctx context.Context, facts deliver.Facts) (deliver.Member, error) {
	return &agentMember{Cluster: c.provider.Cluster, connection: c, clusterID: facts.ID, watches: watch.NewCache(ctx, c.provider.Watches.Client.Through(c.provider.posting.Enter))}, nil
}

func (*agentConnection) leave(context.Context) {}

// agentMember is engaged as the hub's own cluster, as that is where its Deliveries are.
type agentMember struct {
	cluster.Cluster
	connection *agentConnection
	clusterID  string
	watches    *watch.Cache
}

func (*agentMember) Watches() *watch.Cache { return nil }

func (m *agentMember) Transport(listener deliver.Listener) deliver.Transport {
	p := m.connection.provider
	return mailbox.New(m.watches, mailbox.Options{
		Hub: p.Hub, HubID: p.HubID, Member: m.connection.name, ClusterID: m.clusterID, Load: p.Load, Heartbeat: m.connection.heartbeat,
	}, listener)
}
