// Package mailbox reaches a member in Agent mode, through Deliveries and Secrets in its namespace on the hub.
package mailbox

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"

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

// Options say whose mailbox this is.
type Options struct {
	Hub, HubID, Member, ClusterID string
	Load                          *work.Load
	// Heartbeat returns the agent's Lease, or nil.
	Heartbeat func() *kube.Object
}

// Mailbox is the deliver.Transport of Agent mode. All that the agent writes is taken as input, not as fact about others.
type Mailbox struct {
	Options
	namespace           string
	applier             apply.Applier
	listener            deliver.Listener
	holds               *watch.Holds[manifest.ID]
	deliveries, secrets *watch.Store
	parts               deliver.PartLocks
	removals            deliver.Removals
	unsure              sync.Map // of the manifest.ID of owners whose last write failed
	collector           work.Task
}

// New returns a member's mailbox, on watches that end with its engagement.
func New(cache *watch.Cache, options Options, listener deliver.Listener) *Mailbox {
	m := &Mailbox{
		Options: options, namespace: v1alpha1.MemberNamespace(options.Member), listener: listener,
		applier: apply.Applier{Client: cache.Client, Hub: options.Hub, History: apply.NewHistory(), Load: options.Load},
		holds:   watch.NewHolds(cache, listener.Changed, nil), removals: deliver.NewRemovals(),
	}
	m.collector = work.NewTask("collect", m.collect)
	listed := func() {
		listener.Listed()
		m.Collect()
	}
	m.deliveries, _ = cache.Subscribe(deliver.Deliveries(m.Member), watch.Handler{Changed: m.deliveryChanged, State: listed})
	m.secrets, _ = cache.Subscribe(deliver.Secrets(m.Hub, m.Member), watch.Handler{State: m.Collect})
	return m
}

// Run implements deliver.Transport.
func (m *Mailbox) Run(ctx context.Context) error { return m.collector.Run(ctx) }

func (m *Mailbox) deliveryChanged(before, after *kube.Object) {
	if before == nil || after == nil {
		m.listener.Listed()
		if owner, ok := manifest.DecodeID(watch.Latest(before, after).Owner()); ok && deliver.IsOrder(watch.Latest(before, after)) {
			m.listener.Changed(owner)
			if m.removals.Has(owner) {
				m.Collect()
			}
		}
	}
	// The answer to a removal that nobody waits for is its end.
	if before != nil && (after == nil || after.Generation != before.Generation || (!m.followed(after) && gone(after))) {
		m.Collect()
	}
}

// Sync implements deliver.Transport.
func (m *Mailbox) Sync(ctx context.Context, b *deliver.Bundle) (deliver.Answer, error) {
	m.removals.Begin(b)
	pass := m.holds.Begin(b.Owner)
	defer pass.End()
	spec := v1alpha1.DeliverySpec{Order: b.Order}
	for _, part := range b.Parts {
		if err := m.postPart(ctx, pass, part, &spec); err != nil {
			return deliver.Answer{}, err
		}
	}
	live, err := m.post(ctx, pass, b.Composite.Ref.Name, b.Composite, spec, apply.Marks{Hub: m.Hub, Owner: b.Owner})
	if err != nil {
		m.unsure.Store(b.Owner, true)
		return deliver.Answer{}, err
	}
	if err := m.confirm(ctx, b.Owner, live); err != nil {
		return deliver.Answer{}, err
	}
	delivery, err := kube.Decode[deliver.Delivery](live)
	if err != nil || delivery.Status.ObservedGeneration != live.Generation {
		return deliver.Answer{}, err
	}
	answer := deliver.Answer{Report: delivery.Status.Report}
	m.removals.End(b, answer)
	if answer.Failed {
		return deliver.Answer{}, problem.New(answer.Reason, "%s", answer.Message)
	}
	if answer.Connection == "" {
		return answer, nil
	}
	secret, err := pass.Get(deliver.Secrets(m.Hub, m.Member), m.namespace, composite.ConnectionSecret(b.Composite.Ref.ID()))
	if err != nil || secret == nil || secret.Annotations[v1alpha1.AnnotationSecretVersion] != answer.Connection {
		return deliver.Answer{}, err // the answer is complete when its Secret has come too
	}
	answer.Details, err = kube.Data(secret)
	return answer, err
}

// confirm checks, after a write that failed, that live is not from before it. The write may have
// landed all the same, and the answer to an earlier removal would then pass for that to a new one.
func (m *Mailbox) confirm(ctx context.Context, owner manifest.ID, live *kube.Object) error {
	if _, unsure := m.unsure.Load(owner); unsure && gone(live) {
		current, err := m.applier.Client.Get(ctx, live.Ref())
		if err != nil {
			return apply.Explain(live.Ref(), err)
		}
		if current == nil || current.UID != live.UID || current.Generation != live.Generation {
			return apply.ErrStale
		}
	}
	m.unsure.Delete(owner)
	return nil
}

// postPart puts a part in the mailbox, and names it in spec.
func (m *Mailbox) postPart(ctx context.Context, pass *watch.Pass[manifest.ID], part deliver.Part, spec *v1alpha1.DeliverySpec) error {
	in, unlock := m.parts.Lock(part)
	defer unlock()
	if in.Ref.GroupVersionKind != manifest.SecretKind {
		name := deliver.PartDelivery(in.Ref.Kind, in.Ref.Name)
		owner, _ := manifest.DecodeID(in.Owner())
		spec.Parts = append(spec.Parts, name)
		_, err := m.post(ctx, pass, name, in, v1alpha1.DeliverySpec{}, apply.Marks{Hub: m.Hub, Owner: owner, Labels: map[string]string{v1alpha1.LabelPart: "true"}})
		return err
	}
	spec.Secrets = append(spec.Secrets, v1alpha1.SecretVersion{Name: in.Ref.Name, Version: in.Annotation(v1alpha1.AnnotationSecretVersion)})
	store, err := pass.Follow(deliver.Secrets(m.Hub, m.Member), m.namespace, in.Ref.Name)
	if err == nil {
		_, err = m.applier.Ensure(ctx, apply.Fixed(apply.Restore(apply.Set(in.Manifest, m.namespace, "metadata", "namespace")), store))
	}
	return err
}

// post makes a Delivery carry an intent.
func (m *Mailbox) post(ctx context.Context, pass *watch.Pass[manifest.ID], name string, carried *apply.Intent, spec v1alpha1.DeliverySpec, marks apply.Marks) (*kube.Object, error) {
	if _, err := pass.Follow(deliver.Deliveries(m.Member), m.namespace, name); err != nil {
		return nil, err
	}
	return m.write(ctx, name, carried, spec, marks)
}

func (m *Mailbox) write(ctx context.Context, name string, carried *apply.Intent, spec v1alpha1.DeliverySpec, marks apply.Marks) (*kube.Object, error) {
	marks.Annotations = map[string]string{deliver.AnnotationHubID: m.HubID}
	// The manifest, which may be large, is encoded only when it is needed. Until then its digest stands for it.
	spec.ClusterID, spec.Manifest = m.ClusterID, carried.Ref.Encode()+carried.Digest
	fields, err := kube.ToManifest(&spec)
	if err != nil {
		return nil, err
	}
	in, err := apply.NewIntent(apply.Set(apply.Stub(manifest.Ref{GroupVersionKind: v1alpha1.DeliveryKind, Namespace: m.namespace, Name: name}), fields, "spec"), marks)
	if err != nil {
		return nil, err
	}
	target := apply.Fixed(in, m.deliveries)
	target.Intent = func(live *kube.Object) (*apply.Intent, error) {
		if live != nil && live.Digest() == in.Digest && live.Verified(in.Digest) {
			return in, nil
		}
		text, err := kube.Encode(carried.Manifest)
		return in.With(string(text), "spec", "manifest"), err
	}
	result, err := m.applier.Ensure(ctx, target)
	return result.Object, err
}

// Forget implements deliver.Transport. Deleting a Delivery removes nothing from the member.
func (m *Mailbox) Forget(ctx context.Context, owner manifest.ID) error {
	if err := m.deliveries.Err(); err != nil {
		return apply.ErrStale
	}
	m.holds.Release(owner)
	m.unsure.Delete(owner)
	m.Collect()
	var errs []error
	for _, delivery := range m.deliveries.Marked(owner.Encode()) {
		_, err := m.applier.Delete(ctx, m.deliveries, delivery)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// Has implements deliver.Transport.
func (m *Mailbox) Has(owner, id manifest.ID) (bool, error) {
	if delivery := m.deliveries.Get(m.namespace, id.Name); delivery != nil {
		return !gone(delivery), nil
	}
	_, reported := m.reportedOrphans()[owner]
	return reported, m.deliveries.Err()
}

func gone(delivery *kube.Object) bool {
	d, err := kube.Decode[deliver.Delivery](delivery)
	return err == nil && d.Status.Gone && d.Status.ObservedGeneration == delivery.Generation
}

// reportedOrphans are the owners of the first composites for which the agent has no Delivery.
func (m *Mailbox) reportedOrphans() map[manifest.ID]struct{} {
	lease := m.Heartbeat()
	if lease == nil || lease.Annotations[v1alpha1.AnnotationOrphans] == "" {
		return nil
	}
	owners := map[manifest.ID]struct{}{}
	for _, text := range composite.SplitList(lease.Annotations[v1alpha1.AnnotationOrphans]) {
		if owner, ok := manifest.DecodeID(text); ok && len(owners) < deliver.MaxOrphans {
			owners[owner] = struct{}{}
		}
	}
	return owners
}

// Owners implements deliver.Transport.
func (m *Mailbox) Owners() (owners []manifest.ID, more int, err error) {
	all := map[manifest.ID]struct{}{}
	maps.Copy(all, m.reportedOrphans())
	if lease := m.Heartbeat(); lease != nil {
		count, _ := strconv.Atoi(lease.Annotations[v1alpha1.AnnotationOrphanCount])
		more = max(count-len(all), 0)
	}
	for _, delivery := range m.deliveries.List() {
		if owner, ok := manifest.DecodeID(delivery.Owner()); ok && deliver.IsOrder(delivery) && (m.followed(delivery) || !gone(delivery)) {
			all[owner] = struct{}{}
		}
	}
	return slices.Collect(maps.Keys(all)), more, m.deliveries.Err()
}
