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
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
)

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
