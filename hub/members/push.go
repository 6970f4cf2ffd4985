package members

import (
	"context"
	"strings"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/mailbox"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
)

// factsLast is how long a member's version is believed while nothing fails.
const factsLast = 10 * time.Minute

// pushConnection reaches a member with a kubeconfig. Its health probe is the renewal of a Lease there: one request
// proves that the member takes writes from this credential, that it is the same cluster, and that no namesake of this hub has it.
type pushConnection struct {
	provider *Provider
	name     string
	config   *rest.Config
	client   *kube.Client

	facts      deliver.Facts
	identified time.Time
	lease      *kube.Object // while held
	rival      deliver.LeaseWatcher
}

func (c *pushConnection) identify(ctx context.Context) (deliver.Facts, error) {
	if c.lease != nil && time.Since(c.identified) < factsLast {
		return c.facts, nil
	}
	var err error
	c.facts, err = deliver.Identify(ctx, c.client)
	c.identified = time.Now()
	return c.facts, err
}

func (c *pushConnection) check(ctx context.Context) error {
	ref, held := deliver.PushLease(c.provider.Hub), c.lease
	c.lease = nil
	if held == nil {
		var err error
		if held, err = c.client.Get(ctx, ref); err != nil {
			return err
		}
		if holder, left := c.rival.Observe(held, deliver.PushLeaseDuration); strings.TrimPrefix(holder, deliver.AgentHolder) != c.provider.hubID && left > 0 {
			return problem.New(v1alpha1.ReasonHubNameTaken,
				"another hub that is also named %q is using this member; stop it, or give one of the two another --hub-name", c.provider.Hub)
		}
		if err := deliver.EnsureNamespace(ctx, c.client); err != nil {
			return err
		}
	}
	lease, err := deliver.TakeLease(ctx, c.client, ref, held, c.provider.hubID)
	if apierrors.IsConflict(err) || apierrors.IsInvalid(err) {
		return problem.ErrPending // the next probe finds out whose it is, and which cluster this is
	}
	c.lease = lease
	return err
}

func (c *pushConnection) open(ctx context.Context, _ deliver.Facts) (deliver.Member, error) {
	// An agent that is left over from the other mode must find no orders.
	if err := mailbox.Empty(ctx, c.provider.Watches.Client, c.provider.Hub, c.name); err != nil {
		return nil, err
	}
	cl, err := cluster.New(c.config, func(o *cluster.Options) {
		o.HTTPClient, o.Scheme = c.client.HTTP(), c.provider.Cluster.GetScheme()
	})
	if err != nil {
		return nil, err
	}
	go func() {
		if err := cl.Start(ctx); err != nil {
			logr.FromContextOrDiscard(ctx).Error(err, "The member's cache stopped")
		}
	}()
	return &pushMember{Cluster: cl, connection: c, watches: watch.NewCache(ctx, c.client.Fresh())}, nil
}

func (c *pushConnection) leave(ctx context.Context) {
	if c.lease != nil {
		_, _ = c.client.Delete(ctx, c.lease.Ref(), c.lease.UID) // it runs out by itself, too
	}
}

type pushMember struct {
	cluster.Cluster
	connection *pushConnection
	watches    *watch.Cache
}

func (m *pushMember) Watches() *watch.Cache { return m.watches }

func (m *pushMember) Transport(listener deliver.Listener) deliver.Transport {
	p := m.connection.provider
	return deliver.NewDirect(m.watches, p.Hub, m.connection.name, p.Load, listener)
}
