package members

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/mailbox"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/fence"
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

func secretOf(mc *v1alpha1.MemberCluster) types.NamespacedName {
	return types.NamespacedName{Namespace: v1alpha1.SystemNamespace, Name: mc.Spec.SecretRef.Name}
}

// kubeconfig returns that of a member in Push mode. It makes no request.
func (p *Provider) kubeconfig(ctx context.Context, mc *v1alpha1.MemberCluster) ([]byte, error) {
	name := secretOf(mc)
	var secret corev1.Secret
	if err := p.Cluster.GetClient().Get(ctx, name, &secret); apierrors.IsNotFound(err) {
		return nil, problem.New(v1alpha1.ReasonSecretNotFound, "spec.secretRef names the Secret %s, which does not exist; create it with the key %q", name, v1alpha1.KubeconfigKey)
	} else if err != nil {
		return nil, err
	}
	kubeconfig := secret.Data[v1alpha1.KubeconfigKey]
	if len(kubeconfig) == 0 {
		return nil, problem.New(v1alpha1.ReasonInvalidKubeconfig, "the Secret %s, which spec.secretRef names, has no key %q; put the member's kubeconfig there", name, v1alpha1.KubeconfigKey)
	}
	return kubeconfig, nil
}

func (p *Provider) newPushConnection(mc *v1alpha1.MemberCluster, kubeconfig []byte) (*pushConnection, error) {
	c := &pushConnection{provider: p, name: mc.Name}
	var err error
	if c.config, err = p.Trust.RESTConfig(kubeconfig); err == nil {
		c.config.Wrap(fence.Transport)
		c.client, err = kube.NewClient(c.config)
	}
	if err != nil {
		return nil, problem.New(v1alpha1.ReasonInvalidKubeconfig, "the kubeconfig in the Secret %s is refused: %v", secretOf(mc), err)
	}
	return c, nil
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
		if holder, left := c.rival.Observe(held, deliver.PushLeaseDuration); strings.TrimPrefix(holder, deliver.AgentHolder) != c.provider.HubID && left > 0 {
			return problem.New(v1alpha1.ReasonHubNameTaken,
				"another hub that is also named %q is using this member; stop it, or give one of the two another --hub-name", c.provider.Hub)
		}
		if err := deliver.EnsureNamespace(ctx, c.client); err != nil {
			return err
		}
	}
	lease, err := deliver.TakeLease(ctx, c.client, ref, held, c.provider.HubID)
	if apierrors.IsConflict(err) || apierrors.IsInvalid(err) {
		return problem.ErrPending // the next probe finds out whose it is, and which cluster this is
	}
	c.lease = lease
	return err
}

func (c *pushConnection) open(ctx context.Context, facts deliver.Facts) (deliver.Member, error) {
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
	return &pushMember{Cluster: cl, connection: c, clusterID: facts.ID, route: rand.String(16), watches: watch.NewCache(ctx, c.client.Fresh())}, nil
}

func (c *pushConnection) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, deliver.PushLeaseDuration) // it runs out by itself, too
	defer cancel()
	// An agent begins as soon as the Lease is gone, so whichever replica composes must have stopped.
	if c.lease != nil && c.provider.Shares.AwaitFree(ctx, c.facts.ID) == nil {
		_, _ = c.client.Delete(ctx, c.lease.Ref(), c.lease.UID)
	}
}

type pushMember struct {
	cluster.Cluster
	connection *pushConnection
	watches    *watch.Cache
	// route is new for each engagement, and spent is set once a composer has come and gone.
	clusterID, route string
	spent            atomic.Bool
}

func (m *pushMember) Watches() *watch.Cache { return m.watches }

func (m *pushMember) Transport(listener deliver.Listener) deliver.Transport {
	p := m.connection.provider
	return deliver.NewDirect(m.watches, p.Hub, m.connection.name, p.Load, listener)
}
