// Package hub puts the controllers that read the hub cluster into one multicluster-runtime manager.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/catalog"
	"hubsync.dev/hubsync/hub/claims"
	"hubsync.dev/hubsync/hub/conversion"
	"hubsync.dev/hubsync/hub/definitions"
	"hubsync.dev/hubsync/hub/discovery"
	"hubsync.dev/hubsync/hub/members"
	"hubsync.dev/hubsync/hub/revisions"
	"hubsync.dev/hubsync/hub/rollouts"
	"hubsync.dev/hubsync/hub/shares"
	"hubsync.dev/hubsync/hub/tokens"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/watch"
	"hubsync.dev/hubsync/sync/work"
)

// Options configure a hub.
type Options struct {
	// Name is part of every composite's identity. It is empty to take the recorded one, or else the default.
	Name    string
	Workers int
	Trust   members.Trust
	Load    *work.Load
	Webhook conversion.Options
	// DiscoverClusterAPI and DiscoverClusterProfiles are the namespaces whose clusters become members.
	DiscoverClusterAPI, DiscoverClusterProfiles []string
	// Manager holds the options for metrics, probes and leader election, which needs LeaseDuration.
	Manager manager.Options
}

// Hub is a manager that is ready to start.
type Hub struct {
	mcmanager.Manager
	Name string
	// shares is nil without leader election.
	shares *shares.Shares
}

// Composers compose members in Push mode: each that is engaged, or each that Compose is called for.
type Composers interface {
	mcmanager.Runnable
	Compose(ctx context.Context, watches *watch.Cache) error
}

// AddComposers has this replica compose its share of the members, which without leader election is all of them.
func (h *Hub) AddComposers(composers Composers) error {
	if h.shares == nil {
		return h.Add(composers)
	}
	h.shares.Compose = composers.Compose
	return h.GetLocalManager().Add(h.shares)
}

// New returns a hub whose watches end with ctx.
func New(ctx context.Context, config *rest.Config, options Options) (*Hub, error) {
	hubClient, err := kube.NewClient(config)
	if err != nil {
		return nil, err
	}
	if _, err := hubClient.Resource(ctx, v1alpha1.ClusterTemplateKind); meta.IsNoMatchError(err) {
		return nil, errors.New(`this cluster lacks hubsync's CRDs; run "hubsync install --crds-only"`)
	} else if err != nil {
		return nil, fmt.Errorf("reach the hub at %s: %w", hubClient.Host(), err)
	}
	name, err := claimName(ctx, hubClient, options.Name)
	if err != nil {
		return nil, err
	}
	self, err := deliver.Identify(ctx, hubClient)
	if err != nil {
		return nil, fmt.Errorf("identify the hub: %w", err)
	}
	webhook, err := conversion.NewServer(ctx, hubClient, options.Webhook)
	if err != nil {
		return nil, err
	}
	local, err := newManager(config, options.Manager)
	if err != nil {
		return nil, err
	}
	watches, known := watch.NewCache(ctx, hubClient), catalog.New()
	provider := members.NewProvider(members.Options{Hub: name, HubID: self.ID, Trust: options.Trust, Load: options.Load, Cluster: local, Watches: watches})
	if options.Manager.LeaderElection {
		provider.Shares = shares.New(watches, provider, *options.Manager.LeaseDuration)
	}
	syncer := claims.New(local, claims.Options{Hub: name, Workers: options.Workers, Load: options.Load, Watches: watches, Catalog: known, Members: provider})
	mgr, err := mcmanager.WithMultiCluster(local, provider)
	if err != nil {
		return nil, err
	}
	return &Hub{Manager: mgr, Name: name, shares: provider.Shares}, errors.Join(
		provider.Setup(local, syncer, syncer.Refresh),
		definitions.Setup(local, definitions.Options{Hub: name, Watches: watches, Catalog: known, Webhook: webhook}),
		local.Add(webhook),
		revisions.Setup(local, revisions.Options{Hub: name, Watches: watches, Catalog: known, InUse: syncer.RevisionsInUse}),
		tokens.Setup(local),
		discovery.Setup(local, discovery.Options{Hub: name, Watches: watches, ClusterAPI: options.DiscoverClusterAPI, ClusterProfiles: options.DiscoverClusterProfiles}),
		local.Add(rollouts.New(rollouts.Options{
			Hub: name, Watches: watches, Catalog: known, Members: provider, Claims: syncer, Recorder: local.GetEventRecorder("hubsync"),
		})),
		mgr.Add(syncer),
	)
}

func newManager(config *rest.Config, options manager.Options) (manager.Manager, error) {
	options.Scheme = runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(options.Scheme), v1alpha1.AddToScheme(options.Scheme)); err != nil {
		return nil, err
	}
	options.Cache = cache.Options{
		DefaultTransform: cache.TransformStripManagedFields(),
		ByObject:         map[client.Object]cache.ByObject{&corev1.Secret{}: {Namespaces: map[string]cache.Config{v1alpha1.SystemNamespace: {}}}},
	}
	return ctrl.NewManager(config, options)
}

// claimName settles the hub's name, and records it. Under another name the hub would take all its composites for someone else's.
func claimName(ctx context.Context, hubClient *kube.Client, given string) (string, error) {
	ref := manifest.Ref{GroupVersionKind: manifest.ConfigMapKind, Namespace: v1alpha1.SystemNamespace, Name: "hubsync-hub"}
	live, err := hubClient.Get(ctx, ref)
	if err != nil {
		return "", fmt.Errorf("read %s: %w", ref, err)
	}
	var data map[string][]byte
	if live != nil {
		if data, err = kube.Data(live); err != nil {
			return "", err
		}
	}
	if recorded := string(data["name"]); recorded != "" {
		if given != "" && given != recorded {
			return "", fmt.Errorf("this hub is named %q, not %q, and every composite's identity depends on that; drop --hub-name, or if nothing is placed yet delete %s", recorded, given, ref)
		}
		return recorded, nil
	}
	name := cmp.Or(given, v1alpha1.DefaultHubName)
	_, err = hubClient.Send(ctx, ref, kube.Patch{Type: types.ApplyPatchType, Manager: v1alpha1.HubFieldManager}, apply.Set(apply.Stub(ref), name, "data", "name"))
	if err != nil {
		return "", fmt.Errorf(`record the hub's name in %s (is "hubsync install --crds-only" done?): %w`, ref, err)
	}
	return name, nil
}
