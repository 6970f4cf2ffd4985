package agent

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
)

// answer waits to be posted to the hub.
type answer struct {
	delivery types.UID
	status   v1alpha1.DeliveryStatus
	// secret names the Secret for details.
	secret  string
	details map[string][]byte
	due     time.Time
}

func (c *courier) answer(owner manifest.ID, live *kube.Object, posted v1alpha1.DeliveryStatus, b *deliver.Bundle, given deliver.Answer) {
	a := &answer{
		delivery: live.UID, details: given.Details, due: time.Now(),
		status: v1alpha1.DeliveryStatus{ObservedGeneration: live.Generation, Report: given.Report},
	}
	if given.Connection != "" {
		a.secret = composite.ConnectionSecret(b.Composite.Ref.ID())
	} else if equality.Semantic.DeepEqual(posted, a.status) {
		c.unposted.Delete(owner)
		return
	}
	if earlier, ok := c.unposted.Load(owner); ok {
		a.due = earlier.(*answer).due
	}
	c.unposted.Store(owner, a)
	c.answers.Wake(owner)
}

// post writes an answer: the connection details first, so that the hub has them when it reads the status.
func (c *courier) post(ctx context.Context, owner manifest.ID) (time.Duration, error) {
	if waiting, ok := c.unposted.Load(owner); ok {
		c.load.BeforeReport(ctx, waiting.(*answer).due)
	}
	stored, ok := c.unposted.Load(owner)
	live := c.orderFor(owner)
	if !ok || live == nil {
		return 0, nil
	}
	if c.deliveries.Err() != nil {
		return time.Second, nil //nolint:nilerr // the hub is away, which the heartbeat reports
	}
	a := stored.(*answer)
	if live.UID != a.delivery || live.Generation != a.status.ObservedGeneration {
		return 0, nil // a newer order is being carried out
	}
	if err := c.postDetails(ctx, owner, a); err != nil {
		return apply.RetryOf(err), err
	}
	if delivery, err := kube.Decode[deliver.Delivery](live); err != nil || !equality.Semantic.DeepEqual(delivery.Status, a.status) {
		written, err := apply.WriteStatus(ctx, c.Hub, live, a.status)
		if err != nil {
			return 0, client.IgnoreNotFound(err)
		}
		c.load.Reported()
		c.deliveries.Wrote(written)
	}
	c.unposted.CompareAndDelete(owner, a)
	return 0, nil
}

func (c *courier) postDetails(ctx context.Context, owner manifest.ID, a *answer) error {
	if a.secret == "" {
		return nil
	}
	if c.secrets.Err() != nil {
		return apply.ErrStale
	}
	in, err := apply.NewIntent(apply.Secret(c.namespace, a.secret, a.details), apply.Marks{
		Hub: c.HubName, Owner: owner, Annotations: map[string]string{v1alpha1.AnnotationSecretVersion: a.status.Connection},
	})
	if err == nil {
		_, err = c.applier.Ensure(ctx, apply.Fixed(in, c.secrets))
	}
	return err
}
