// Package members connects the hub to its MemberClusters, and reports on their health. It is the hub's
// multicluster-runtime provider. Each member has a goroutine of its own, so none can hold up another.
package members

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/shares"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
	"hubsync.dev/hubsync/sync/work"
)

// Usage tells what the hub's claims and templates make of a member.
type Usage interface {
	// Placed names those that are recorded on it.
	Placed(member string) ([]string, error)
	// Orphans names the first composites on it that have none, and counts them all.
	Orphans(member string) (first []string, count int, err error)
}

// Options configure a Provider.
type Options struct {
	// Hub is the hub's name, and HubID the id of its cluster.
	Hub, HubID string
	Trust      Trust
	Load       *work.Load
	// Shares is nil if this process is the only replica.
	Shares *shares.Shares
	// Cluster is the hub, and Watches are the watches on it.
	Cluster cluster.Cluster
	Watches *watch.Cache
}

// Provider engages each member for as long as it is reachable and is the cluster that its name is bound to.
type Provider struct {
	Options
	usage   Usage
	changed func()
	waker   work.Waker
	// posting is shared by all mailboxes, as they are on one API server.
	posting work.Gate

	// started is closed once the next three are set.
	started    chan struct{}
	ctx        context.Context //nolint:containedctx // sessions outlive the reconciles that start them
	aware      multicluster.Aware
	heartbeats *watch.Store

	mu       sync.Mutex
	members  map[string]*Member
	fleet    *Fleet // nil when outdated
	sessions map[string]*session
	engaged  map[string]cluster.Cluster
	// bound holds the cluster id that each name was admitted with, ahead of its status.
	bound map[string]string
}

const postingPlaces = 32

// NewProvider returns a provider. Its controller is added by Setup.
func NewProvider(options Options) *Provider {
	return &Provider{
		Options: options, started: make(chan struct{}), posting: work.NewGate(postingPlaces),
		members: map[string]*Member{}, sessions: map[string]*session{}, engaged: map[string]cluster.Cluster{}, bound: map[string]string{},
	}
}

// Start implements multicluster.ProviderRunnable.
func (p *Provider) Start(ctx context.Context, aware multicluster.Aware) error {
	if p.Shares == nil {
		return p.run(ctx, aware)
	}
	// A leader that was frozen learns only seconds later that it leads no more. The fence keeps it off the members meanwhile.
	inForce, err := p.Shares.Fence(ctx)
	if err != nil {
		return err
	}
	fenced, cancel := inForce.Bind(ctx)
	defer cancel()
	if err := p.run(fenced, aware); err != nil || ctx.Err() != nil {
		return err
	}
	return errors.New("this replica has lost its Lease on the hub, and so stops leading")
}

func (p *Provider) run(ctx context.Context, aware multicluster.Aware) error {
	var list v1alpha1.MemberClusterList
	if err := p.Cluster.GetClient().List(ctx, &list); err != nil {
		return err
	}
	for i := range list.Items {
		p.register(&list.Items[i])
	}
	p.ctx, p.aware = ctx, aware
	p.heartbeats, _ = p.Watches.Subscribe(kube.Selection{GVK: manifest.LeaseKind, Labels: v1alpha1.LabelMember}, watch.Handler{
		Changed: p.heartbeatChanged,
	})
	close(p.started)
	p.changed()
	<-ctx.Done()
	return nil
}

// Get implements multicluster.Provider.
func (p *Provider) Get(_ context.Context, name multicluster.ClusterName) (cluster.Cluster, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if cl, ok := p.engaged[string(name)]; ok {
		return cl, nil
	}
	return nil, multicluster.ErrClusterNotFound
}

// IndexField implements multicluster.Provider. Members are read through their Watches, which need no index.
func (*Provider) IndexField(context.Context, client.Object, string, client.IndexerFunc) error {
	return errors.ErrUnsupported
}

// Fleet returns the members, or problem.ErrPending until all are known.
func (p *Provider) Fleet() (*Fleet, error) {
	select {
	case <-p.started:
	default:
		return nil, problem.ErrPending
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fleet == nil {
		p.fleet = NewFleet(slices.Collect(maps.Values(p.members))...)
	}
	return p.fleet, nil
}

// Wake has a member's status looked at again.
func (p *Provider) Wake(member string) { p.waker.Wake(member) }

// register takes note of a MemberCluster as it is now, and returns the member.
func (p *Provider) register(mc *v1alpha1.MemberCluster) *Member {
	p.mu.Lock()
	m := &Member{MemberCluster: mc}
	old := p.members[mc.Name]
	if old != nil && old.UID == mc.UID {
		m.Probed, m.Fault, m.Since, m.facts = old.Probed, old.Fault, old.Since, old.facts
	} else {
		delete(p.bound, mc.Name)
		if ready := meta.FindStatusCondition(mc.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Status == metav1.ConditionFalse {
			m.Since = ready.LastTransitionTime.Time
		}
	}
	p.members[mc.Name] = m
	changed := old == nil || old.UID != mc.UID || old.Generation != mc.Generation || !maps.Equal(old.Labels, mc.Labels)
	if changed {
		p.fleet = nil
	}
	p.mu.Unlock()
	if changed {
		p.changed()
	}
	return m
}

func (p *Provider) unregister(name string) {
	p.stop(name, true)
	p.mu.Lock()
	delete(p.members, name)
	delete(p.bound, name)
	p.fleet = nil
	p.mu.Unlock()
	p.changed()
}

// setHealth records what a probe has found. Empty facts leave the known ones.
func (p *Provider) setHealth(name string, facts deliver.Facts, fault *problem.Problem) {
	p.mu.Lock()
	old := p.members[name]
	if old == nil {
		p.mu.Unlock()
		return
	}
	m := *old
	m.Probed, m.Fault = true, fault
	if facts.ID != "" {
		m.facts = facts
	}
	if fault == nil {
		m.Since = time.Time{}
	} else if m.Since.IsZero() {
		m.Since = time.Now()
	}
	changed := !old.Probed || !equality.Semantic.DeepEqual(old.Fault, fault)
	if p.members[name] = &m; changed {
		p.fleet = nil
	}
	p.mu.Unlock()
	if changed {
		p.changed()
		p.Shares.Refresh()
	}
	if changed || m.facts != old.facts {
		p.waker.Wake(name)
	}
}

// admit binds a name to a cluster, unless either is bound to another and no admin has said otherwise.
func (p *Provider) admit(name, id string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	boundTo := func(m *Member) string { return cmp.Or(p.bound[m.Name], m.Status.ClusterID) }
	accepts := func(m *Member) bool { return m.Annotations[v1alpha1.AnnotationAcceptClusterID] == id }
	me := p.members[name]
	if me == nil {
		return problem.ErrPending
	}
	if was := boundTo(me); was != "" && was != id && !accepts(me) {
		return problem.New(v1alpha1.ReasonClusterChanged,
			"the cluster behind this name has the id %s, and was %s; if it is meant to replace that one, annotate this MemberCluster with %s=%s",
			id, was, v1alpha1.AnnotationAcceptClusterID, id)
	}
	for _, other := range p.members {
		if other == me || boundTo(other) != id {
			continue
		}
		// An admin's word counts most, then who was bound first, and between equals the name.
		mine := cmp.Or(compareBool(accepts(me), accepts(other)), compareBool(boundTo(me) == id, true), cmp.Compare(other.Name, name))
		if mine < 0 {
			return problem.New(v1alpha1.ReasonDuplicateCluster,
				"this cluster is already the member %s; delete one of the two, or to use this name instead annotate it with %s=%s",
				other.Name, v1alpha1.AnnotationAcceptClusterID, id)
		}
		if _, active := p.engaged[other.Name]; active {
			p.bound[name] = id // so that the other finds its rival
			p.sessions[other.Name].poke()
			return problem.ErrPending // until the other has let go
		}
	}
	p.bound[name] = id
	return nil
}

func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

func (p *Provider) heartbeatChanged(before, after *kube.Object) {
	lease := watch.Latest(before, after)
	name := lease.Labels[v1alpha1.LabelMember]
	if lease.Ref() != deliver.Heartbeat(name) {
		return
	}
	if before == nil || !maps.Equal(before.Annotations, lease.Annotations) {
		p.waker.Wake(name) // its orphans may have changed
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sessions[name].poke()
}
