package fleet

import (
	"strings"
	"testing"

	. "hubsync.dev/hubsync/test/testbed"
)

func TestDrainCreatesBeforeItDeletes(t *testing.T) {
	stage.Alone(t, func(s *Scenario) {
		thing := func(name string) string { return "test.example.org/v1/Thing/$NS/" + name }
		pair := "clusterSelector: {matchLabels: {pair: " + strings.ToLower(string(s.Mode)) + "}}"
		s.Compose(settings + `  readyWhen: '${!has(self.data) || !has(self.data.on) || self.data.on == cluster.name || has(self.data.go)}'
- {name: vault, protect: true, when: '${claim.name == "guarded"}', template: {apiVersion: v1, kind: ConfigMap, metadata: {name: vault}}}`)
		s.Hub.Patch(Member("$B"), "spec: {taints: [{key: closed, effect: NoSchedule}]}")
		defer s.Hub.Patch(Member("$B"), "spec: {taints: null}")
		defer s.Hub.Patch(Member("$A"), "spec: {taints: null}")
		s.Hub.Patch(Member("$A"), "spec: {taints: [{key: other, effect: PreferNoSchedule}]}")
		s.Hub.Wait(Member("$B"), Ready)
		s.NamedClaim("slow", `p: {"on": $A}`+"\nplacement: {count: 1, "+pair+"}")
		s.NamedClaim("guarded", "placement: {count: 1, "+pair+"}")
		s.NamedClaim("named", "placement: {clusterNames: [$A]}")
		for _, name := range []string{"slow", "guarded", "named"} {
			s.Hub.Wait(thing(name), Ready, `self.status.clusters[0].name == "$A"`)
		}
		shows(s, exits(s, 0, "drain", "$A", "--dry-run"), "Thing $NS/slow Stuck no other member")
		s.Hub.Patch(Member("$B"), "spec: {taints: null}")

		member, old := s.Hub.Wait(Member("$A"), Ready), s.A.Get(ConfigMap("slow"))
		shows(s, exits(s, 0, "drain", "$A", "--dry-run"), "Thing $NS/slow Moves $B", "Thing $NS/guarded Moves $B protected", "Thing $NS/named Pinned placement.clusterNames")
		s.Hub.Is(Member("$A"), Unchanged(member))
		shows(s, exits(s, 1, "drain", "nobody"), "MemberCluster nobody does not exist")

		exits(s, 0, "drain", "$A", "--wait=false")
		s.B.Wait(ConfigMap("slow"))
		s.A.Holds(ConfigMap("slow"), Same(old))
		s.B.Patch(ConfigMap("slow"), `data: {go: "yes"}`)
		s.A.WaitGone(ConfigMap("slow"))
		shows(s, exits(s, 2, "drain", "$A"), "Thing $NS/guarded Held", "hubsync approve thing/guarded -n $NS", "wait for approval")
		s.A.Is(ConfigMap("vault"))
		exits(s, 0, "approve", "thing/guarded", "-n", "$NS")
		shows(s, exits(s, 0, "drain", "$A", "-o", "json"), `"state": "Pinned"`, `not "Held"`)
		s.A.Absent(ConfigMap("vault"))
		s.A.Is(ConfigMap("named"))
		s.Hub.Is(Member("$A"), `self.spec.taints.map(t, t.key) == ["other", "hubsync.dev/drain"]`)

		exits(s, 0, "drain", "$A", "--undo")
		s.Hub.Is(Member("$A"), `self.spec.taints.map(t, t.key) == ["other"]`)
		s.Hub.Is(thing("slow"), `self.status.clusters.map(c, c.name) == ["$B"]`)
	})
}
