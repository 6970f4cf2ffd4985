package agent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/lru"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
	"hubsync.dev/hubsync/sync/work"
)

// courier turns Deliveries back into bundles, hands them to the member, and posts the answers.
type courier struct {
	*Agent
	facts     deliver.Facts
	namespace string
	load      *work.Load
	applier   apply.Applier
	direct    *deliver.Direct

	hub                 *watch.Cache
	holds               *watch.Holds[manifest.ID]
	deliveries, secrets *watch.Store
	// parts spares decoding a part for each composite. Its key is a partVersion.
	parts *lru.Cache

	queue, answers *work.Queue[manifest.ID]
	heartbeat      work.Task
	unposted       sync.Map // of manifest.ID to *answer
	lastFault      string

	// lease watches the hub's Lease on the member, which holder renews in the name of hubID.
	// expired is the version of it that had run out when work began.
	lease   *watch.Store
	expired string
	holder  work.Task
	hubID   atomic.Pointer[string]
}

const cachedParts = 256

func newCourier(a *Agent, facts deliver.Facts, hub, member *watch.Cache, load *work.Load) *courier {
	c := &courier{
		Agent: a, facts: facts, namespace: v1alpha1.MemberNamespace(a.Name), load: load, hub: hub, parts: lru.New(cachedParts),
		applier: apply.OnHub(a.Hub, a.HubName),
	}
	c.queue, c.answers = work.NewQueue("deliver", a.Workers, c.carry), work.NewQueue("answer", a.Workers, c.post)
	c.heartbeat, c.holder = work.NewTask("heartbeat", c.beat), work.NewTask("hold", c.hold)
	c.holds = watch.NewHolds(hub, c.queue.Wake, nil)
	c.direct = deliver.NewDirect(member, a.HubName, a.Name, load, deliver.Listener{Changed: c.queue.Wake, Listed: func() {}, Defined: c.defined})
	c.deliveries, _ = hub.Subscribe(deliver.Deliveries(a.Name), watch.Handler{Changed: c.deliveryChanged, State: c.direct.Collect})
	c.secrets, _ = hub.Subscribe(deliver.Secrets(a.HubName, a.Name), watch.Handler{})
	return c
}

func (c *courier) run(ctx context.Context) error {
	c.heartbeat.Wake()
	c.holder.Wake()
	return work.RunAll(ctx, c.direct.Run, c.queue.Run, c.answers.Run, c.heartbeat.Run, c.holder.Run)
}

func (c *courier) deliveryChanged(before, after *kube.Object) {
	latest := watch.Latest(before, after)
	owner, ok := manifest.DecodeID(latest.Owner())
	switch {
	case !deliver.IsOrder(latest):
		c.direct.Collect()
	case !ok:
	case before != nil && after != nil && before.Generation != after.Generation:
		c.queue.Add(owner, work.Urgent)
	case before == nil && len(after.ManagedFields) > 1: // it has been answered before
		c.queue.Add(owner, work.Background)
	default:
		c.queue.Add(owner, work.Normal)
	}
}

// defined keeps every CRD while the hub is away.
func (c *courier) defined(crd string) bool {
	return c.deliveries.Err() != nil || c.deliveries.Get(c.namespace, deliver.PartDelivery(manifest.CRDKind.Kind, crd)) != nil
}

func (c *courier) orderFor(owner manifest.ID) *kube.Object {
	return c.deliveries.Get(c.namespace, manifest.CompositeName(c.HubName, owner))
}

// carry carries out one Delivery.
func (c *courier) carry(ctx context.Context, owner manifest.ID) (time.Duration, error) {
	live := c.orderFor(owner)
	if live == nil {
		c.holds.Release(owner)
		c.unposted.Delete(owner)
		return 0, c.direct.Forget(ctx, owner)
	}
	pass := c.holds.Begin(owner)
	defer pass.End()
	delivery, err := kube.Decode[deliver.Delivery](live)
	if err != nil || delivery.Spec.ClusterID != c.facts.ID {
		return 0, err
	}
	c.serve(live.Annotations[deliver.AnnotationHubID])
	// An order to remove may have been taken back since the hub was last heard.
	if _, err := pass.Store(deliver.Deliveries(c.Name)); err != nil && delivery.Spec.Action == v1alpha1.ActionRemove {
		return 0, nil // the watch wakes us when it is back
	}
	bundle, err := c.bundle(pass, owner, delivery)
	var answered deliver.Answer
	if err == nil {
		answered, err = c.direct.Sync(ctx, bundle)
	}
	if errors.Is(err, problem.ErrPending) {
		return apply.RetryOf(err), nil
	}
	if fault := problem.From(err, v1alpha1.ReasonApplyFailed); fault != nil {
		answered = deliver.Answer{Failed: true, Reason: fault.Reason, Message: fault.Message}
	} else if !bundle.Answered(answered) {
		return 0, nil
	}
	if answered.Connection != "" {
		_, _ = pass.Follow(deliver.Secrets(c.HubName, c.Name), c.namespace, composite.ConnectionSecret(bundle.Composite.Ref.ID()))
	}
	c.answer(owner, live, delivery.Status, bundle, answered)
	return apply.RetryOf(err), nil
}

func (c *courier) bundle(pass *watch.Pass[manifest.ID], owner manifest.ID, delivery deliver.Delivery) (*deliver.Bundle, error) {
	in, err := decodeIntent(delivery.Spec.Manifest)
	if err != nil {
		return nil, err
	}
	b := &deliver.Bundle{Owner: owner, Order: delivery.Spec.Order, Composite: in}
	for _, name := range delivery.Spec.Parts {
		part, err := c.part(pass, deliver.Deliveries(c.Name), name)
		if err != nil {
			return nil, err
		}
		b.Parts = append(b.Parts, part)
	}
	for _, secret := range delivery.Spec.Secrets {
		part, err := c.part(pass, deliver.Secrets(c.HubName, c.Name), secret.Name)
		if err != nil {
			return nil, err
		}
		if part().Annotation(v1alpha1.AnnotationSecretVersion) != secret.Version {
			return nil, problem.ErrPending // the two watches are not in step yet
		}
		b.Parts = append(b.Parts, part)
	}
	return b, nil
}

// part follows a part in the mailbox.
func (c *courier) part(pass *watch.Pass[manifest.ID], selection kube.Selection, name string) (deliver.Part, error) {
	store, _ := pass.Follow(selection, c.namespace, name) // what was last seen serves while the hub is away
	first := store.Get(c.namespace, name)
	if first == nil {
		return nil, problem.ErrPending
	}
	known, err := c.partIntent(first)
	return func() *apply.Intent {
		if current := store.Get(c.namespace, name); current != nil {
			if in, err := c.partIntent(current); err == nil {
				return in
			}
		}
		return known
	}, err
}

type partVersion struct{ uid, resourceVersion string }

func (c *courier) partIntent(o *kube.Object) (*apply.Intent, error) {
	key := partVersion{string(o.UID), o.ResourceVersion}
	if in, ok := c.parts.Get(key); ok {
		return in.(*apply.Intent), nil
	}
	read := deliveredIntent
	if o.GVK == manifest.SecretKind {
		read = c.secretIntent
	}
	in, err := read(o)
	if err == nil {
		c.parts.Add(key, in)
	}
	return in, err
}

func (c *courier) secretIntent(o *kube.Object) (*apply.Intent, error) {
	data, err := kube.Data(o)
	if err != nil {
		return nil, err
	}
	owner, _ := manifest.DecodeID(o.Owner())
	return deliver.NewSecretPart(v1alpha1.SecretVersion{Name: o.Name, Version: o.Annotations[v1alpha1.AnnotationSecretVersion]}, data, c.HubName, owner)
}

func deliveredIntent(o *kube.Object) (*apply.Intent, error) {
	delivery, err := kube.Decode[deliver.Delivery](o)
	if err != nil {
		return nil, err
	}
	return decodeIntent(delivery.Spec.Manifest)
}

func decodeIntent(text string) (*apply.Intent, error) {
	var m map[string]any
	if err := utiljson.Unmarshal([]byte(text), &m); err != nil {
		return nil, fmt.Errorf("the Delivery's spec.manifest: %w", err)
	}
	return apply.Restore(m), nil
}
