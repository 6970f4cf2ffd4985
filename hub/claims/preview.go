package claims

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/members"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
)

// Preview plans the objects that it is asked to, and delivers nothing. It records decisions as a Controller does,
// so its watches must have a client that only pretends to write.
type Preview struct {
	c     *Controller
	fleet *members.Fleet
}

// Forecast is what the hub would do for one claim or template, once all that it waits for has happened.
type Forecast struct {
	// Decision is the one that it would record, and Recorded the one before.
	Decision, Recorded v1alpha1.Decision
	// Placement is the one in force.
	Placement v1alpha1.Placement
	// Fault stops all delivery. Short is set if the placement cannot be met.
	Fault, Short *problem.Problem
	Members      map[string]Prospect
	// Composite names its composite, and Refers those of the claims that it refers to.
	Composite string
	Refers    []string
}

// Prospect is a forecast for one member.
type Prospect struct {
	// Bundle is what the member would be told. It is nil if the member is left as it is, and then Why says why.
	Bundle *deliver.Bundle
	Why    *problem.Problem
	// Key changes with all that the bundle asks for.
	Key string
}

// NewPreview returns a preview of a fleet. Options.Members is not used, and the catalog must be complete.
func NewPreview(options Options, fleet *members.Fleet, namespaces client.Reader) *Preview {
	c := New(idleManager{namespaces: readerCache{reader: namespaces}}, options)
	c.watchKinds(c.Catalog.View())
	c.loaded.Store(true)
	return &Preview{c: c, fleet: fleet}
}

// Subjects lists every claim and template. After problem.ErrPending it is to be called again.
func (v *Preview) Subjects() (all []*kube.Object, err error) {
	err = v.c.everySubject(func(o *kube.Object) { all = append(all, o) })
	slices.SortFunc(all, func(a, b *kube.Object) int { return cmp.Compare(a.ID().Encode(), b.ID().Encode()) })
	return all, err
}

// Plan returns nil for an object that does not exist or is being deleted. After problem.ErrPending it is to be called again.
func (v *Preview) Plan(ctx context.Context, id manifest.ID) (*Forecast, error) {
	c, view := v.c, v.c.Catalog.View()
	for _, name := range view.Required() {
		if required := (manifest.ID{GroupKind: templateKind, Name: name}); id.GroupKind != templateKind && c.planOf(required) == nil {
			if _, err := v.Plan(ctx, required); err != nil {
				return nil, err
			}
		}
	}
	k, o, err := c.find(id)
	if o == nil || o.Deleting() {
		return nil, err
	}
	s, err := c.newSubject(k, o, view)
	if err != nil {
		return nil, err
	}
	p := &planning{
		Controller: c, subject: s, view: view, fleet: v.fleet, watches: c.holds.Begin(id), decision: s.recorded, previous: &intention{},
		next: &intention{uid: o.UID, generation: o.Generation, fleet: v.fleet, composite: s.composite.ID(), targets: map[string]*target{}},
	}
	defer p.watches.Keep()
	if err := p.sync(ctx); errors.Is(err, errRefreshing) { // which this catalog never does
		changed := problem.New(v1alpha1.ReasonPending, "it has changed while the hub was being read; try again")
		return &Forecast{Decision: s.recorded, Recorded: s.recorded, Fault: changed}, nil
	} else if err != nil {
		return nil, err
	}
	p.answerFromStatus(c.publish(id, p.next))
	return p.forecast(), nil
}

// answerFromStatus gives a plan the health that the members last reported.
func (p *planning) answerFromStatus(plan *plan) {
	reported := statusOf(p.Object).Clusters
	plan.mu.Lock()
	defer plan.mu.Unlock()
	for member, t := range plan.targets {
		// A status leaves out the healthy members first.
		unready := slices.ContainsFunc(reported, func(c v1alpha1.ClusterStatus) bool { return c.Name == member && !c.Ready })
		plan.answers[member] = outcome{key: t.key, Ready: !unready}
	}
}

func (p *planning) forecast() *Forecast {
	f := &Forecast{Decision: p.decision, Recorded: p.recorded, Fault: p.next.fault, Short: p.next.short, Members: map[string]Prospect{}}
	references, _ := p.references() // a fault of theirs is in Fault
	f.Placement, _ = p.placement(references)
	if f.Composite = p.composite.Name; references != nil {
		for _, bound := range references.bound {
			f.Refers = append(f.Refers, bound.Composite)
		}
	}
	for member, why := range p.next.waiting {
		f.Members[member] = Prospect{Why: why}
	}
	for member, t := range p.next.targets {
		if !t.chosen && t.stay != nil && t.stay.Reason == v1alpha1.ReasonWaiting {
			t = p.named(&target{}, v1alpha1.ActionRemove)
		}
		if t.bundle.Action == v1alpha1.ActionObserve {
			f.Members[member] = Prospect{Why: cmp.Or(t.stay, t.fault, f.Fault, problem.New(v1alpha1.ReasonMemberNotFound, "the MemberCluster %s is gone", member))}
		} else {
			f.Members[member] = Prospect{Bundle: t.bundle, Key: t.key}
		}
	}
	return f
}

// idleManager is what planning needs of a manager: the labels of namespaces.
type idleManager struct {
	ctrl.Manager
	namespaces readerCache
}

func (m idleManager) GetCache() cache.Cache                      { return m.namespaces }
func (idleManager) GetClient() client.Client                     { return nil }
func (idleManager) GetEventRecorder(string) events.EventRecorder { return nil }

type readerCache struct {
	cache.Cache
	reader client.Reader
}

func (c readerCache) Get(ctx context.Context, key client.ObjectKey, o client.Object, options ...client.GetOption) error {
	return c.reader.Get(ctx, key, o, options...)
}
