package members

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/problem"
)

// Member is a MemberCluster and its health. It is never changed once made.
type Member struct {
	*v1alpha1.MemberCluster
	// Probed is false until the hub has had a first answer, or has given up on one.
	Probed bool
	// Fault is why the member is not Ready, and Since from when.
	Fault *problem.Problem
	Since time.Time

	facts deliver.Facts
}

// Ready reports whether the member is known to be reachable.
func (m *Member) Ready() bool { return m.Probed && m.Fault == nil }

// ClusterID is that of the cluster which the name is bound to, also before the status says so.
func (m *Member) ClusterID() string { return cmp.Or(m.facts.ID, m.Status.ClusterID) }

// Takes reports whether the member is open to a hub namespace with these labels. A selector that is not valid takes none.
func (m *Member) Takes(namespace labels.Set) bool {
	if m.Spec.NamespaceSelector == nil {
		return true
	}
	selector, err := metav1.LabelSelectorAsSelector(m.Spec.NamespaceSelector)
	return err == nil && selector.Matches(namespace)
}

// Fleet is every member at one moment. A new Fleet means that something has changed.
type Fleet struct {
	// Members are in the order of their names.
	Members []*Member
	byName  map[string]*Member
}

// NewFleet returns the fleet of these members.
func NewFleet(members ...*Member) *Fleet {
	f := &Fleet{Members: members, byName: make(map[string]*Member, len(members))}
	slices.SortFunc(f.Members, func(a, b *Member) int { return cmp.Compare(a.Name, b.Name) })
	for _, m := range members {
		f.byName[m.Name] = m
	}
	return f
}

// Get returns a member, or nil.
func (f *Fleet) Get(name string) *Member { return f.byName[name] }
