package composer

import (
	"context"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/watch"
)

// Fleet runs a composer for each member that the hub has a connection to.
type Fleet struct{ Options Options }

// Start implements manager.Runnable. Each composer ends with its member's context.
func (Fleet) Start(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// Compose composes the member that the watches are on. It returns when ctx has ended, and its passes have.
func (f Fleet) Compose(ctx context.Context, watches *watch.Cache) error {
	return New(watches, f.Options).Run(ctx)
}

// Engage implements multicluster.Aware. It never blocks.
func (f Fleet) Engage(ctx context.Context, _ multicluster.ClusterName, cl cluster.Cluster) error {
	if member, ok := cl.(deliver.Member); ok && member.Watches() != nil {
		go func() {
			if err := f.Compose(ctx, member.Watches()); err != nil {
				logr.FromContextOrDiscard(ctx).Error(err, "The composer stopped")
			}
		}()
	}
	return nil
}
