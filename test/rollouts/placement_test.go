package rollouts

import (
	"testing"

	. "hubsync.dev/hubsync/test/testbed"
)

func TestCountAndSpread(t *testing.T) {
	each(t, func(f fleet) {
		f.Compose(edition("good", ""))
		f.Claim("placement: {count: 2, spreadBy: [zone]}")
		two := f.Hub.Wait(Claim, Ready, `self.status.clusters.size() == 2 && self.status.clusters[0].name <= "m1" && self.status.clusters[1].name >= "m2"`)

		f.Claim("placement: {count: 9, clusterSelector: {matchExpressions: [{key: name, operator: NotIn, values: [none]}]}}")
		f.Hub.Wait(Claim, Because("Ready", "Unplaced", "count is 9", "only 5"), "self.status.readyClusters == 5")

		f.Claim("placement: {count: 1}")
		f.Hub.Wait(Claim, Ready, "self.status.clusters.size() == 1")
		left := 0
		for _, member := range append(f.rest, f.A) {
			if member.Get(ConfigMap("it")) != nil {
				left++
			}
		}
		if left != 1 {
			f.T.Errorf("%d members have the claim, which began as %s", left, two.Annotations)
		}

		f.NamedClaim("nowhere", "placement: {clusterSelector: {matchLabels: {zone: c}}}")
		f.Hub.Wait("test.example.org/v1/Thing/$NS/nowhere", Because("Ready", "Unplaced", "m0 does not match", "m4 does not match"))
	})
}

// TestRequiredTemplatesAndFailover runs alone: a required template bars a member for every claim, and a member is cut off.
func TestRequiredTemplatesAndFailover(t *testing.T) {
	for _, mode := range Modes {
		t.Run(string(mode), func(t *testing.T) {
			f := newFleet(t, mode)
			defer f.Recover()
			defer f.Hub.Delete(Template)
			f.Compose(edition("good", ""))
			f.Template("requiredForPlacement: true\nplacement: {clusterNames: [$A, $B]}\n" + edition("next", ""))
			f.Hub.Wait(Template, Because("Ready", "NotReady"))

			const either = "clusterNames: [$A, $B], count: 1"
			f.Claim("placement: {failoverAfter: 1s, " + either + "}")
			f.NamedClaim("stays", "placement: {"+either+"}")
			f.Hub.Wait(Claim, Because("Ready", "Unplaced", "$A waits for the ClusterTemplate $NS"))
			f.A.Patch(ConfigMap("$NS"), "metadata: {annotations: {passed: next}}")
			const stays = "test.example.org/v1/Thing/$NS/stays"
			for _, claim := range []string{Claim, stays} {
				f.Hub.Wait(claim, Ready, `self.status.clusters.map(c, c.name) == ["$A"]`)
			}
			f.B.Patch(ConfigMap("$NS"), "metadata: {annotations: {passed: next}}")
			kept := f.A.Get(ConfigMap("stays"))

			f.A.Kill()
			f.A.Proxy.Cut()
			f.Hub.Wait(Claim, Ready, `self.status.clusters.exists(c, c.name == "$B" && c.ready)`)
			f.Hub.Wait(stays, Because("Ready", "MemberNotReady"), "self.status.clusters.size() == 1")
			f.Recover()
			f.A.WaitGone(ConfigMap("it"))
			f.Hub.Wait(stays, Ready)
			f.A.Is(ConfigMap("stays"), Same(kept))
		})
	}
}

// TestAMemberArrivesMidway runs alone, as it taints members. Taking a taint off brings a member to the claims that lack a toleration.
func TestAMemberArrivesMidway(t *testing.T) {
	for _, mode := range Modes {
		t.Run(string(mode), func(t *testing.T) {
			f := newFleet(t, mode)
			first, later := f.rest[len(f.rest)-1], f.B
			taint := func(taints string) {
				for _, member := range []View{first, later} {
					f.Hub.Patch(Member(member.Name), "spec: {taints: "+taints+"}")
					f.Hub.Wait(Member(member.Name), Ready)
				}
			}
			taint("[{key: new, effect: NoSchedule}]")
			defer taint("null")
			policy := "{waves: [{name: first, clusterSelector: {matchLabels: {name: " + first.Name + "}}}, " + canary + "}]}"
			f.Compose(edition("good", policy))
			f.Claim(everywhere)
			f.Hub.Wait(Claim, Ready, "self.status.readyClusters == 3")
			f.NamedClaim("tolerant", "placement: {clusterNames: [$B], tolerations: [{key: new, operator: Exists}]}")
			later.Wait(ConfigMap("tolerant"))

			f.Compose(edition("next", policy))
			f.A.Wait(ConfigMap("it"), has("next"))
			taint("null")
			first.Wait(ConfigMap("it"), has("next"))
			later.Wait(ConfigMap("it"))
			later.Is(ConfigMap("it"), has("good"))
		})
	}
}
