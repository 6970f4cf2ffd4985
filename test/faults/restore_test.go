package faults

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/local"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/test/testbed"
)

const (
	memberClusters = "hubsync.dev/v1alpha1/MemberCluster"
	definitions    = "hubsync.dev/v1alpha1/ClaimDefinition"
)

// backUp reads what docs/backup.md lists, without UIDs, field managers and status.
func (f *fleet) backUp() (backup []map[string]any) {
	objects := slices.Concat(
		f.Hub.List(memberClusters, ""), f.Hub.List(definitions, ""), f.Hub.List(secrets, v1alpha1.SystemNamespace), f.Hub.List(configMaps, v1alpha1.SystemNamespace),
		f.list(f.Hub, compositions, ""), f.list(f.Hub, revisions, ""), f.list(f.Hub, templates, ""), f.list(f.Hub, things, "$NS"),
		[]*kube.Object{f.Hub.Get("v1/Namespace//$NS")})
	for _, o := range objects {
		content := o.Content()
		delete(content, "status")
		maps.DeleteFunc(content["metadata"].(map[string]any), func(key string, _ any) bool {
			return !slices.Contains([]string{"name", "namespace", "labels", "annotations", "finalizers"}, key)
		})
		backup = append(backup, content)
	}
	return backup
}

// load creates each object that is absent, in random order. One whose kind or namespace is missing goes to the back.
func (f *fleet) load(backup []map[string]any, rng *rand.Rand) {
	f.T.Helper()
	queue := slices.Clone(backup)
	rng.Shuffle(len(queue), func(i, j int) { queue[i], queue[j] = queue[j], queue[i] })
	for deadline := time.Now().Add(testbed.Patience); len(queue) > 0; queue = queue[1:] {
		ref := manifest.RefOf(queue[0])
		live, err := f.Hub.Client.Get(f.T.Context(), ref)
		if live == nil && err == nil {
			_, err = f.Hub.Client.Send(f.T.Context(), ref, kube.Patch{Type: types.ApplyPatchType, Manager: "restore"}, queue[0])
		}
		if (meta.IsNoMatchError(err) || apierrors.IsNotFound(err) || apierrors.IsConflict(err)) && time.Now().Before(deadline) {
			queue = append(queue, queue[0])
		} else {
			testbed.Must(f.T, err)
		}
		time.Sleep(time.Duration(rng.IntN(100)) * time.Millisecond) // the hub acts on each part that it has
	}
}

// wipe takes all that the backup has off a stopped hub, but for the definition and the namespace, and empties the mailboxes.
func (f *fleet) wipe(backup []map[string]any) {
	f.T.Helper()
	var refs []string
	for _, content := range backup {
		if ref := manifest.RefOf(content); ref.Kind != "Namespace" && ref.Kind != "ClaimDefinition" {
			refs = append(refs, ref.Encode())
		}
	}
	for _, name := range agents {
		for _, o := range append(f.Hub.List(deliveries, v1alpha1.MemberNamespace(name)), f.Hub.List(secrets, v1alpha1.MemberNamespace(name))...) {
			refs = append(refs, o.Ref().Encode())
		}
	}
	for _, ref := range refs {
		if f.Hub.Get(ref) != nil {
			f.Hub.Patch(ref, "metadata: {finalizers: null}")
			f.Hub.Delete(ref)
		}
	}
}

// portrait describes all that the members hold, by UID and content.
func (f *fleet) portrait() map[object]string {
	all := map[object]string{}
	for key, o := range f.held(members...) {
		all[key] = fmt.Sprint(o.UID, o.Deleting(), o.Annotations[valueKey], o.Content()["data"])
	}
	return all
}

func (f *fleet) looksLike(before map[object]string, when string) {
	f.T.Helper()
	now := f.portrait()
	for key := range now {
		if before[key] == "" {
			f.T.Errorf("%s, %v is new", when, key)
		}
	}
	for key, was := range before {
		if now[key] != was {
			f.T.Errorf("%s, %v is %q, and was %q", when, key, now[key], was)
		}
	}
	if f.T.Failed() {
		f.T.FailNow()
	}
}

func (f *fleet) allReady() {
	f.T.Helper()
	testbed.Eventually(f.T, func() error {
		for name, why := range f.unsettled() {
			return fmt.Errorf("%s: %s", name, why)
		}
		return nil
	})
}

func TestRestore(t *testing.T) {
	f := newFleet(t)
	rng := rand.New(rand.NewPCG(*seed, 3))
	first := blueprint{slots: []slot{{configMaps, "anchor"}, {secrets, "x"}, {roles, "old"}}, generated: true}
	second := blueprint{slots: []slot{{configMaps, "anchor"}, {secrets, "x"}, {accounts, "new"}}, generated: true, value: 1}
	composition := f.compose(f.name("k"), first)
	claim := func(name, placement, more string) {
		text := (&owner{composition: composition, members: members}).yaml(f.name("%s", name))
		f.Hub.Apply(strings.Replace(text, "clusterNames: ["+strings.Join(members, ", ")+"]", placement, 1) + more)
	}
	claim("manual", "clusterSelector: {}", "  compositionUpdatePolicy: Manual\n")
	f.allReady()
	f.compose(composition, second)
	f.put(f.name("base"), owner{own: first, members: members})
	f.put(f.name("named"), owner{composition: composition, members: []string{agentB, pushB}})
	f.allReady()
	// Placed while two members are tainted, these are not all where their hashes would put them.
	for _, name := range oneOfEach {
		f.Hub.Patch(testbed.Member(name), "spec: {taints: [{key: busy, effect: NoSchedule}]}")
	}
	f.Hub.Wait(testbed.Member(pushA), testbed.Ready)
	for i := range 6 {
		claim(fmt.Sprint("counted", i), fmt.Sprintf("clusterSelector: {}, count: %d", 1+i%2), "")
	}
	f.allReady()
	for _, name := range oneOfEach {
		f.Hub.Patch(testbed.Member(name), "spec: {taints: null}")
	}
	f.rest()
	f.member(pushA).Is(roles + "/$NS/$NS-manual-old")
	f.member(pushB).Is(accounts + "/$NS/$NS-named-new")
	before, backup := f.portrait(), f.backUp()
	restored := func(when string) {
		t.Helper()
		f.allReady()
		for _, name := range members {
			f.Hub.Wait(testbed.Member(name), testbed.Ready, `!has(self.status.orphans) || !self.status.orphans.exists(o, o.contains("$NS-"))`)
		}
		f.rest()
		f.looksLike(before, when)
	}

	f.Hub.Kill()
	f.wipe(backup)
	f.load(backup, rng)
	f.revive()
	restored("after a restore into a stopped hub")

	// Agents that are pointed at an empty hub delete nothing, and the hub names what it has no claim for.
	f.killAll()
	f.wipe(backup)
	f.revive()
	isRegistration := func(m map[string]any) bool {
		ref := manifest.RefOf(m)
		return ref.Kind == "MemberCluster" || slices.Contains(members, ref.Name)
	}
	f.load(slices.DeleteFunc(slices.Clone(backup), func(m map[string]any) bool { return !isRegistration(m) }), rng)
	for _, name := range members {
		f.Hub.Wait(testbed.Member(name), `["base", "manual"].all(n, self.status.orphans.exists(o, o.contains("$NS-" + n)))`, `self.status.orphanCount >= 2`)
	}
	f.rest()
	f.looksLike(before, "with an empty hub")

	// Claims from Git have no record of their members, and find them by those orphans.
	fromGit := slices.Clone(backup)
	for i, m := range fromGit {
		if ref := manifest.RefOf(m); ref.Kind == "Thing" && strings.Contains(ref.Name, "counted") {
			fromGit[i] = apply.Set(apply.Stub(ref), m["spec"], "spec")
		}
	}
	f.load(slices.DeleteFunc(slices.Clone(backup), func(m map[string]any) bool { return m["kind"] != "Secret" }), rng)
	f.load(fromGit, rng)
	restored("after a restore from Git")

	// Another cluster becomes the hub, and runs while it is loaded. Agents need its address and a credential.
	old, oldHub := f.World, f.Hub
	f.Hub.Kill()
	replacement, err := testbed.NewWorld(local.Options{})
	testbed.Must(t, err)
	moveAgents := func(to *testbed.World) {
		for _, name := range agents {
			testbed.Must(t, to.Join(f.Cluster(name), v1alpha1.ModeAgent, "--label=pair=agent", "--label=side="+strings.TrimPrefix(name, "agent-")))
		}
	}
	defer func() {
		replacement.Stop()
		for _, name := range members {
			if lease, _ := f.Cluster(name).Client.Get(context.Background(), deliver.PushLease(v1alpha1.DefaultHubName)); lease != nil {
				f.member(name).Delete(lease.Ref().Encode())
			}
		}
		f.Hub = oldHub
		f.revive()
		moveAgents(old)
		for _, o := range f.list(f.Hub, things, "$NS") {
			f.Hub.Delete(o.Ref().Encode())
		}
		f.clear()
	}()
	f.Hub = f.On(replacement.Hub)
	f.load(backup, rng)
	moveAgents(replacement)
	restored("after a restore into another hub")
}
