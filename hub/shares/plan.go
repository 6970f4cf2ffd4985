package shares

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/kube"
)

// order is what this replica has to do about one Lease. The zero order is nothing.
type order struct {
	// member is to be composed here, under this lock.
	member Member
	// uid is that of the Lease. It is there so that an order changes when its Lease is replaced.
	uid types.UID
	// held says that it is this replica's lock, and stale that it is left over and to be deleted.
	held, stale bool
	// silentAt is the version at which another replica's Lease has run out.
	silentAt string
}

// planner turns members and Leases into orders. It makes no request. Each term has a new one,
// so the time for which the hub was away counts against no replica.
type planner struct {
	id      string
	members []Member
	// heard holds when each replica's Lease, or its absence, was first seen as it is now.
	heard map[string]sighting

	// assigned is the share-out among replicas, or nil if the members have changed.
	assigned map[string]string
	replicas []replica
}

type sighting struct {
	version string
	at      time.Time
}

func (p *planner) setMembers(members []Member) {
	p.members, p.assigned = slices.SortedFunc(slices.Values(members), func(a, b Member) int { return cmp.Compare(a.Name, b.Name) }), nil
}

// plan returns the orders by the Leases' names, and how soon time alone may change them.
func (p *planner) plan(leases []*kube.Object, now time.Time) (orders map[string]order, again time.Duration) {
	orders, again = map[string]order{}, time.Hour
	earlier := p.heard
	p.heard = map[string]sighting{}
	runOut := func(name, version string, duration time.Duration) bool {
		seen, ok := earlier[name]
		if !ok || seen.version != version {
			seen = sighting{version, now}
		}
		p.heard[name] = seen
		left := seen.at.Add(duration).Sub(now)
		if left > 0 {
			again = min(again, left)
		}
		return left <= 0
	}

	var replicas []replica
	var locks []*kube.Object
	vacant := map[string]bool{} // of each replica's Lease that exists
	for _, lease := range leases {
		if lease.Labels[v1alpha1.LabelShare] == sortLock {
			locks = append(locks, lease)
			continue
		}
		holder, duration := read(lease)
		if vacant[lease.Name] = holder == ""; holder == "" {
			orders[lease.Name] = order{uid: lease.UID, stale: true}
			continue
		}
		replicas = append(replicas, replica{holder, strings.Split(lease.Annotations[v1alpha1.AnnotationUnreachable], ",")})
		if holder != p.id && runOut(lease.Name, lease.ResourceVersion, duration) {
			orders[lease.Name] = order{uid: lease.UID, silentAt: lease.ResourceVersion}
		}
	}

	due := p.due(replicas)
	for name, member := range due {
		if p.assigned[member.Name] == p.id {
			orders[name] = order{member: member}
		}
	}
	for _, lock := range locks {
		holder, duration := read(lock)
		name, o := replicaName(holder), orders[lock.Name]
		gone, exists := vacant[name]
		if !exists {
			gone = runOut(name, "", duration) // whoever has deleted that Lease, its replica may not know yet
		} else if gone {
			delete(orders, name) // it stays while it is the proof that a lock is free
		}
		// A free lock is left to the replica that needs it, if one does.
		_, needed := due[lock.Name]
		o.uid, o.held, o.stale = lock.UID, holder == p.id, gone && (o.member != Member{} || !needed)
		orders[lock.Name] = o
	}
	return orders, again
}

// due brings the share-out up to date, and returns the members that someone should compose, by the names of their locks.
// Those that are not healthy keep their place in the share-out, so that one which comes and goes moves no other.
func (p *planner) due(replicas []replica) map[string]Member {
	slices.SortFunc(replicas, func(a, b replica) int { return cmp.Compare(a.id, b.id) })
	due, names := map[string]Member{}, make([]string, len(p.members))
	for i, member := range p.members {
		if names[i] = member.Name; member.Route != "" {
			due[lockName(member.ClusterID)] = member
		}
	}
	same := func(a, b replica) bool { return a.id == b.id && slices.Equal(a.unreachable, b.unreachable) }
	if p.assigned == nil || !slices.EqualFunc(replicas, p.replicas, same) {
		p.assigned, p.replicas = assign(names, replicas), replicas
	}
	return due
}
