package mailbox

import (
	"context"
	"errors"
	"slices"
	"time"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
)

// Collect implements deliver.Transport.
func (m *Mailbox) Collect() { m.collector.After(deliver.CollectDelay) }

func (m *Mailbox) followed(o *kube.Object) bool {
	selection := deliver.Deliveries(m.Member)
	if o.GVK == manifest.SecretKind {
		selection = deliver.Secrets(m.Hub, m.Member)
	}
	return m.holds.Followed(selection, o.Namespace, o.Name)
}

// collect deletes the parts that no Delivery names, and the Deliveries of removals that are over.
// One that a bundle turns out to need is posted again, as its deletion wakes that bundle.
func (m *Mailbox) collect(ctx context.Context) (time.Duration, error) {
	if m.deliveries.Err() != nil || m.secrets.Err() != nil {
		return 0, nil //nolint:nilerr // the watch wakes us when it is back
	}
	if !slices.ContainsFunc(append(m.deliveries.List(), m.secrets.List()...), func(o *kube.Object) bool { return !m.followed(o) }) {
		return 0, nil
	}
	used, owners := map[string]bool{}, map[string]bool{}
	var parts []*kube.Object
	var errs []error
	for _, o := range m.deliveries.List() {
		if !deliver.IsOrder(o) {
			parts = append(parts, o)
			continue
		}
		delivery, err := kube.Decode[deliver.Delivery](o)
		if err != nil {
			return 0, err
		}
		if delivery.Spec.Action == v1alpha1.ActionRemove && gone(o) && !m.followed(o) {
			_, err := m.applier.Delete(ctx, m.deliveries, o)
			errs = append(errs, err)
			continue
		}
		if delivery.Spec.Action != v1alpha1.ActionRemove && !m.followed(o) {
			errs = append(errs, m.recall(ctx, o))
		}
		owners[o.Owner()] = true
		for _, part := range delivery.Spec.Parts {
			used[part] = true
		}
		for _, secret := range delivery.Spec.Secrets {
			used[secret.Name] = true
		}
	}
	for _, o := range append(parts, m.secrets.List()...) {
		store := m.deliveries
		if o.GVK == manifest.SecretKind {
			store = m.secrets
		}
		// The agent keeps an unused CRD for as long as it finds it here.
		owner, _ := manifest.DecodeID(o.Owner())
		defined := owner.Kind == "ClaimDefinition" && m.listener.Defined(owner.Name)
		if !used[o.Name] && !defined && !m.followed(o) && (!deliver.IsOrder(o) || !owners[o.Owner()]) {
			_, err := m.applier.Delete(ctx, store, o)
			errs = append(errs, err)
		}
	}
	err := errors.Join(errs...)
	return apply.RetryOf(err), err
}

// recall turns a Delivery that has appeared after its removal into that removal.
func (m *Mailbox) recall(ctx context.Context, late *kube.Object) error {
	owner, _ := manifest.DecodeID(late.Owner())
	return m.removals.Repeat(owner, func(b *deliver.Bundle) error {
		_, err := m.write(ctx, late.Name, b.Composite, v1alpha1.DeliverySpec{Order: b.Order}, apply.Marks{Hub: m.Hub, Owner: owner})
		return err
	})
}

// Empty deletes all that a member's mailbox holds, which changes nothing on the member.
func Empty(ctx context.Context, client *kube.Client, hub, member string) error {
	for _, selection := range []kube.Selection{deliver.Deliveries(member), deliver.Secrets(hub, member)} {
		objects, _, err := client.List(ctx, selection)
		if err != nil {
			return err
		}
		for _, o := range objects {
			if _, err := client.Delete(ctx, o.Ref(), o.UID); err != nil {
				return err
			}
		}
	}
	return nil
}
