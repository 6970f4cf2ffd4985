// Package deliver puts composites, and what they need, on a member, and reads back how they are doing.
package deliver

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/watch"
)

// Part gives the current intent of something that composites need: a CRD, a revision or a Secret. It is asked
// at the moment of writing, so that a bundle which has waited in a queue cannot bring back an older one.
type Part func() *apply.Intent

// Bundle is what one claim or template wants of one member.
type Bundle struct {
	// Owner is the claim or template.
	Owner manifest.ID
	v1alpha1.Order
	// Composite is only a name, unless the action is Apply.
	Composite *apply.Intent
	// Parts go first, in this order.
	Parts []Part
}

// Answered reports whether a is the member's word on this very bundle, and not on an earlier one.
func (b *Bundle) Answered(a Answer) bool {
	switch b.Action {
	case v1alpha1.ActionApply:
		return a.Digest == b.Composite.Digest
	case v1alpha1.ActionRemove:
		return a.Gone || (a.Digest != "" && !a.Ready)
	case v1alpha1.ActionObserve:
	}
	return a.Gone || a.Digest != ""
}

// Answer is what a member shows of a composite.
type Answer struct {
	v1alpha1.Report
	// Details are its connection details.
	Details map[string][]byte
}

// Listener hears from a transport. Its functions must not block.
type Listener struct {
	// Changed says that Sync may have something to do, or another answer, for this owner.
	Changed func(owner manifest.ID)
	// Listed says that the result of Owners may have changed.
	Listed func()
	// Defined reports whether the composite kind of a CRD is still defined. An unused CRD stays while it is.
	Defined func(crd string) bool
}

// Transport is how the hub reaches one member. Nothing above it knows the member's mode.
type Transport interface {
	// Run works until ctx ends. The other methods return problem.ErrPending until it has begun.
	Run(ctx context.Context) error
	// Sync brings the member in line with a bundle, with no request if it is, and returns what the member shows.
	// The error is a Problem, or problem.ErrPending. Calls for one owner must not overlap.
	Sync(ctx context.Context, b *Bundle) (Answer, error)
	// Forget stops caring for an owner. It leaves the member as it is.
	Forget(ctx context.Context, owner manifest.ID) error
	// Has reports whether the member is known to hold a composite of this owner.
	Has(owner manifest.ID, composite manifest.ID) (bool, error)
	// Owners lists the owners of the composites on the member, and counts those that it cannot name.
	Owners() (owners []manifest.ID, more int, err error)
	// Collect has what nothing refers to any more removed, soon.
	Collect()
}

// Member is the cluster that the hub's provider engages.
type Member interface {
	cluster.Cluster
	// Transport returns the way to the member. It is called once for each engagement.
	Transport(Listener) Transport
	// Watches returns the watches on the member, or nil if the hub has no connection to it.
	Watches() *watch.Cache
}
