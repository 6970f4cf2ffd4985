package shares

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/kube"
)

func TestPlan(t *testing.T) {
	lease := func(name, sort, holder, version string) *kube.Object {
		o, err := kube.Parse(fmt.Appendf(nil, `{"metadata": {"name": %q, "uid": "u", "resourceVersion": %q, "labels": {%q: %q}, "annotations": {%q: %q}},
			"spec": {"holderIdentity": %q, "leaseDurationSeconds": 15, "renewTime": "2001-01-01T00:00:00.000000Z"}}`,
			name, version, v1alpha1.LabelShare, sort, v1alpha1.AnnotationUnreachable, map[string]string{"other": "east"}[holder], holder))
		if err != nil {
			t.Fatal(err)
		}
		return o
	}
	// The other replica cannot reach east, which makes it this one's.
	east, lock, theirs := Member{Name: "east", ClusterID: "id", Route: "r"}, lockName("id"), replicaName("other")
	me, other, vacant := lease(replicaName("me"), sortReplica, "me", "1"), lease(theirs, sortReplica, "other", "1"), lease(theirs, sortReplica, "", "2")
	mine, taken := lease(lock, sortLock, "me", "1"), lease(lock, sortLock, "other", "1")
	type (
		leases = []*kube.Object
		orders = map[string]order
	)
	waiting, free := order{member: east, uid: "u"}, order{member: east, uid: "u", stale: true}
	for name, c := range map[string]struct {
		member      Member
		first, then leases
		after       time.Duration
		want        orders
	}{
		"no lock":                            {east, nil, leases{me}, 0, orders{lock: {member: east}}},
		"own lock":                           {east, nil, leases{me, mine}, 0, orders{lock: {member: east, uid: "u", held: true}}},
		"own lock of an unhealthy member":    {Member{Name: "east"}, nil, leases{me, mine}, 0, orders{lock: {uid: "u", held: true}}},
		"an old time in a Lease is no proof": {east, nil, leases{me, other, taken}, time.Hour, orders{lock: waiting}},
		"almost run out":                     {east, leases{other}, leases{me, other, taken}, 14 * time.Second, orders{lock: waiting}},
		"renewed":                            {east, leases{other}, leases{me, lease(theirs, sortReplica, "other", "2"), taken}, time.Hour, orders{lock: waiting}},
		"run out, but not yet ended":         {east, leases{other}, leases{me, other, taken}, 15 * time.Second, orders{lock: waiting, theirs: {uid: "u", silentAt: "1"}}},
		"ended":                              {east, nil, leases{me, vacant, taken}, 0, orders{lock: free}},
		"ended, with no lock left":           {east, nil, leases{me, vacant}, 0, orders{lock: {member: east}, theirs: {uid: "u", stale: true}}},
		"ended, and its member is gone":      {Member{}, nil, leases{me, vacant, taken}, 0, orders{lock: {uid: "u", stale: true}}},
		"just deleted by hand":               {east, leases{other, taken}, leases{me, taken}, time.Hour, orders{lock: waiting}},
		"deleted by hand a Lease's time ago": {east, leases{taken}, leases{me, taken}, 15 * time.Second, orders{lock: free}},
	} {
		p, start := planner{id: "me"}, time.Now()
		p.setMembers([]Member{c.member})
		p.plan(c.first, start)
		if got, _ := p.plan(c.then, start.Add(c.after)); !maps.Equal(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
