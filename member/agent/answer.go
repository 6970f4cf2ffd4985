package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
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

// beat renews the heartbeat, which also says which cluster this is and what it holds without an order.
func (c *courier) beat(ctx context.Context) (time.Duration, error) {
	annotations := map[string]any{
		v1alpha1.AnnotationClusterID: c.facts.ID, v1alpha1.AnnotationVersion: c.facts.Version, v1alpha1.AnnotationEndpoint: c.facts.Endpoint,
	}
	owners, _, err := c.direct.Owners()
	if err = errors.Join(err, c.deliveries.Err()); errors.Is(err, problem.ErrPending) {
		return listingWait, nil // the hub places by what the first heartbeat says
	}
	if orphans := c.orphans(owners); len(orphans) > 0 && err == nil {
		annotations[v1alpha1.AnnotationOrphans] = strings.Join(orphans[:min(len(orphans), deliver.MaxOrphans)], ",")
		annotations[v1alpha1.AnnotationOrphanCount] = strconv.Itoa(len(orphans))
	}
	m := apply.Set(apply.Stub(deliver.Heartbeat(c.Name)), annotations, "metadata", "annotations")
	m = apply.Set(m, c.Name, "metadata", "labels", v1alpha1.LabelMember)
	ctx, cancel := context.WithTimeout(ctx, 2*deliver.HeartbeatInterval)
	defer cancel()
	if _, err = deliver.RenewLease(ctx, c.Hub, m, c.Name, deliver.HeartbeatDuration); err != nil {
		c.tell(ctx, c.explain(err))
		return time.Second, nil
	}
	c.tell(ctx, "")
	return deliver.HeartbeatInterval, nil
}

const listingWait = 50 * time.Millisecond

func (c *courier) orphans(owners []manifest.ID) []string {
	var orphans []string
	for _, owner := range owners {
		if c.orderFor(owner) == nil {
			orphans = append(orphans, owner.Encode())
		}
	}
	slices.Sort(orphans)
	return orphans
}

func (c *courier) explain(err error) string {
	if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return fmt.Sprintf(`the hub refuses this agent's credential, which was revoked or has expired; run "hubsync join %s --mode agent" again`, c.Name)
	}
	return fmt.Sprintf("the hub at %s cannot be reached (%s); check the network, or join again with --hub-server", c.Hub.Host(), problem.Steady(err))
}

// tell logs a change in how the hub answers.
func (c *courier) tell(ctx context.Context, fault string) {
	log := logr.FromContextOrDiscard(ctx)
	switch {
	case fault == c.lastFault, errors.Is(ctx.Err(), context.Canceled):
	case fault == "":
		log.Info("The hub answers again")
	default:
		log.Error(errors.New(fault), "No contact with the hub; resources stay as they are and drift is still repaired")
	}
	c.lastFault = fault
}
