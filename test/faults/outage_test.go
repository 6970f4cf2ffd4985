package faults

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"hubsync.dev/hubsync/test/testbed"
)

// settled returns a fleet with a template and two claims on every member, and the claims' Composition.
func settled(t *testing.T) (*fleet, string) {
	t.Helper()
	f := newFleet(t)
	b := blueprint{slots: []slot{{configMaps, "anchor"}, {secrets, following}}, generated: true}
	composition := f.compose(f.name("k"), b)
	f.put(f.name("one"), owner{composition: composition, members: members})
	f.put(f.name("two"), owner{composition: composition, members: members})
	f.put(f.name("base"), owner{own: b, members: members})
	f.converge()
	return f, composition
}

// untouched checks that members have the very objects that they had at the last quiet point.
func (f *fleet) untouched(names ...string) {
	f.T.Helper()
	held := f.held(names...)
	for key, uid := range f.uids {
		if o := held[key]; slices.Contains(names, key.cluster) && (o == nil || o.Deleting() || string(o.UID) != uid) {
			f.T.Fatalf("%v was deleted", key)
		}
	}
}

func TestRestartWritesNothing(t *testing.T) {
	f, composition := settled(t)
	f.rest()
	f.killAll()
	f.revive()
	// A change that has gone all the way shows that the new processes are at work.
	f.put(f.name("proof"), owner{composition: composition, members: members})
	f.converge()
	if writes := slices.DeleteFunc(f.rest(), func(w string) bool { return strings.Contains(w, f.name("proof")) || strings.HasSuffix(w, "/events") }); len(writes) > 0 {
		t.Errorf("a restart wrote:\n%s", strings.Join(writes, "\n"))
	}

	// Nor is a claim overlooked that comes while they start.
	f.killAll()
	f.revive()
	for i := range 30 {
		f.put(f.name("burst%d", i), owner{composition: composition, members: []string{members[i%len(members)]}})
	}
	f.converge()
	f.clear()
}

func TestAgentWithTheHubAway(t *testing.T) {
	f, composition := settled(t)
	member, anchor := f.member(agentA), testbed.ConfigMap("$NS-one-anchor")
	repairs := func() {
		t.Helper()
		member.Patch(anchor, "metadata: {annotations: {"+valueKey+": drifted}}")
		member.Wait(anchor, `self.metadata.annotations["`+valueKey+`"] == "v0-0"`)
	}
	f.Hub.Kill()
	f.Hub.Proxy.Cut()
	repairs()
	f.remove(f.name("two"))
	f.put(f.name("one"), owner{composition: composition, members: members, value: 1, suffix: 1})

	member.Kill()
	testbed.Must(t, member.StartAgent())
	repairs()
	f.rest()
	f.untouched(members...)
	if !strings.Contains(member.Log(), "No contact with the hub") {
		t.Error("the agent's log does not say that the hub is away")
	}

	f.Hub.Proxy.Intercept(nil)
	f.revive()
	f.converge()
	f.clear()
}

// TestFailedReadsDeleteNothing restarts every process while reads fail, in ways that could pass for an empty set.
func TestFailedReadsDeleteNothing(t *testing.T) {
	f, _ := settled(t)
	failing := func(i testbed.Interceptor, resources ...string) (testbed.Interceptor, func() error) {
		var failed atomic.Int64
		return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if r.Method == http.MethodGet && slices.ContainsFunc(resources, func(s string) bool { return strings.HasSuffix(r.URL.Path, "/"+s) }) {
					failed.Add(1)
					i(w, r, next)
					return
				}
				next.ServeHTTP(w, r)
			}, func() error {
				if failed.Load() < 3 {
					return fmt.Errorf("%v were not asked for again and again", resources)
				}
				return nil
			}
	}
	broken := refuse(apierrors.NewServiceUnavailable("etcd is away"))
	for _, resources := range [][]string{{"memberclusters", "deliveries"}, {"things", "secrets", "configmaps"}} {
		f.killAll()
		intercept, retried := failing(broken, resources...)
		for _, c := range f.clusters() {
			c.Proxy.Intercept(intercept)
		}
		f.revive()
		testbed.Eventually(t, retried)
		f.rest()
		f.untouched(members...)
	}
	for _, c := range f.clusters() {
		c.Proxy.Intercept(nil)
	}
	f.converge()

	// A gateway that says 404 of every kind of the group is no proof that a composite is gone.
	f.killAll()
	for _, name := range members {
		f.Cluster(name).Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.URL.Path == "/apis" || strings.HasPrefix(r.URL.Path, "/apis/test.example.org") {
				http.NotFound(w, r)
				return
			}
			next.ServeHTTP(w, r)
		})
	}
	f.remove(f.name("two"))
	f.revive()
	f.Hub.Wait(things+"/$NS/$NS-two", `self.status.clusters.size() == 4 && self.status.clusters.all(c, c.message.contains("API groups"))`)
	for _, name := range members {
		f.Cluster(name).Proxy.Intercept(nil)
	}
	f.converge()
	f.clear()
}

// TestUnreachableIsNotUnselected has members away for longer than the hub's patience.
func TestUnreachableIsNotUnselected(t *testing.T) {
	f, composition := settled(t)
	f.put(f.name("selected"), owner{composition: composition, members: oneOfEach, selector: "side: a"})
	f.put(f.name("doomed"), owner{composition: composition, members: members})
	f.converge()
	f.Cluster(agentA).Kill()
	f.Cluster(pushA).Proxy.Cut()
	f.remove(f.name("two"))
	f.remove(f.name("doomed"))
	f.put(f.name("selected"), owner{composition: composition, members: oneOfEach, selector: "side: a", value: 1, suffix: 1})
	f.Hub.Wait(testbed.Member(pushA), testbed.Because("Ready", "Unreachable"))
	f.Hub.Wait(testbed.Member(agentA), testbed.Because("Ready", "NoHeartbeat"))
	f.Hub.Wait(things+"/$NS/$NS-selected", testbed.Because("Ready", "MemberNotReady"), `self.status.placedClusters == 2`)

	// A deletion says which members hold it up, and how to give up on them.
	doomed := things + "/$NS/$NS-doomed"
	f.Hub.Wait(doomed, `self.status.clusters.map(c, c.name) == ["agent-a", "push-a"]`, `self.status.clusters.all(c, c.message.contains("hubsync.dev/abandon"))`)
	f.Hub.Patch(doomed, `metadata: {annotations: {hubsync.dev/abandon: "agent-a,push-a"}}`)
	f.Hub.WaitGone(doomed)
	f.untouched(oneOfEach...)

	f.Cluster(pushA).Proxy.Intercept(nil)
	f.revive()
	for _, name := range oneOfEach {
		f.Hub.Wait(testbed.Member(name), testbed.Ready, `self.status.orphans.exists(o, o.contains("$NS-doomed"))`)
	}
	// A claim of the same name takes the orphans back.
	f.put(f.name("doomed"), owner{composition: composition, members: oneOfEach})
	f.owners[f.name("doomed")] = f.owners[f.name("doomed")][2:]
	f.converge()
	f.clear()
}
