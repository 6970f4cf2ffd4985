package members

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/shares"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/fence"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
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
