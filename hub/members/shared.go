package members

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/shares"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/fence"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
	"hubsync.dev/hubsync/sync/work"
)

// Follow implements shares.Members.
func (p *Provider) Follow(ctx context.Context) error {
	refresh := func(any) { p.Shares.Refresh() }
	for _, kind := range []client.Object{&v1alpha1.MemberCluster{}, &corev1.Secret{}} {
		informer, err := p.Cluster.GetCache().GetInformer(ctx, kind)
		if err != nil {
			return err
		}
		handler := toolscache.ResourceEventHandlerFuncs{AddFunc: refresh, UpdateFunc: func(_, o any) { refresh(o) }, DeleteFunc: refresh}
		if _, err := informer.AddEventHandler(handler); err != nil {
			return err
		}
	}
	return nil
}

// Pushed implements shares.Members. The leader alone admits a member and judges its health. Other replicas go by the status that it writes.
func (p *Provider) Pushed(ctx context.Context) ([]shares.Member, error) {
	var list v1alpha1.MemberClusterList
	if err := p.Cluster.GetClient().List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var pushed []shares.Member
	for i := range list.Items {
		mc := &list.Items[i]
		if mc.Spec.Mode == v1alpha1.ModeAgent {
			continue
		}
		member := shares.Member{Name: mc.Name}
		switch engaged, probed := p.engagement(mc.Name); {
		case engaged != nil:
			member.ClusterID, member.Route = engaged.clusterID, engaged.route
		case !probed && mc.Status.ClusterID != "" && meta.IsStatusConditionTrue(mc.Status.Conditions, v1alpha1.ConditionReady):
			// The leader reports a Secret that is missing or empty.
			if kubeconfig, err := p.kubeconfig(ctx, mc); err == nil {
				member.ClusterID, member.Route = mc.Status.ClusterID, manifest.Hash(string(kubeconfig))
			}
		}
		pushed = append(pushed, member)
	}
	return pushed, nil
}

// engagement returns the Push member that this process syncs under a name, if any, and whether it has probed that member.
func (p *Provider) engagement(name string) (engaged *pushMember, probed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	engaged, _ = p.engaged[name].(*pushMember)
	return engaged, p.members[name] != nil && p.members[name].Probed
}

// Connect implements shares.Members. In the leader, a composer uses the connection and the watches that sync does.
func (p *Provider) Connect(ctx context.Context, member shares.Member, compose shares.Compose) error {
	switch engaged, probed := p.engagement(member.Name); {
	case engaged != nil && engaged.route == member.Route:
		defer p.reengage(engaged)
		return compose(ctx, engaged.watches)
	case engaged != nil || probed:
		return problem.ErrPending // the route is about to change
	}
	mc := &v1alpha1.MemberCluster{}
	if err := p.Cluster.GetClient().Get(ctx, client.ObjectKey{Name: member.Name}, mc); err != nil || mc.Spec.Mode == v1alpha1.ModeAgent {
		return errors.Join(problem.ErrPending, err)
	}
	kubeconfig, err := p.kubeconfig(ctx, mc)
	if err != nil {
		return err
	}
	c, err := p.newPushConnection(mc, kubeconfig)
	if err != nil {
		return err
	}
	return (&guest{client: c.client, lease: deliver.PushLease(p.Hub), hubID: p.HubID, fence: fence.New()}).run(ctx, member.ClusterID, compose)
}

// reengage has sync begin again on a member with new watches, as those of a composer that has ended last as long as their cache.
func (p *Provider) reengage(m *pushMember) {
	m.spent.Store(true)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sessions[m.connection.name].poke()
}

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
