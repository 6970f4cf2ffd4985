package behaviour

import (
	"fmt"
	"slices"
	"testing"

	"hubsync.dev/hubsync/sync/kube"
	. "hubsync.dev/hubsync/test/testbed"
)

// TestBadInput breaks one working claim in each way in turn. Each gives a condition that says what to do, and changes nothing.
func TestBadInput(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		const changed = "\n- {name: map, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: it}, data: {now: changed}}}"
		s.Compose(oneMap)
		s.Claim("p: {a: one}")
		s.Hub.Wait(Claim, Ready)
		before := s.A.Get(ConfigMap("it"))
		for _, c := range []struct{ composition, reason, field, next string }{
			{`resources: [{name: map, template: {apiVersion: v1, kind: ConfigMap, data: {a: "${spec.nope}"}}}]`, "InvalidComposition", "data.a", "nope"},
			{`resources: [{name: map, template: {apiVersion: v1, kind: ConfigMap, data: {a: "${spec.p.a +}"}}}]`, "InvalidComposition", "resources[map]", "must be corrected"},
			{"resources:" + changed + "\n- {name: bad, template: {apiVersion: v1, kind: ConfigMap, data: {a: \"${spec.p.missing}\"}}}", "RenderFailed", "resources[bad]", "missing"},
			{"resources:" + changed + "\n- {name: odd, template: {apiVersion: nope.example.org/v1, kind: Nope}}", "UnknownKind", "resources[odd]", "install its CRD"},
			{"inputs: [{name: db, secretRef: {name: $NS-absent}}]\nresources:" + changed, "InputNotFound", "inputs[db]", "hubsync-system/$NS-absent"},
		} {
			s.Compose(c.composition)
			s.Hub.Wait(Claim, Because("Synced", c.reason, c.field, c.next))
			s.A.Is(ConfigMap("it"), Unchanged(before))
		}
		s.Compose(oneMap)
		s.Hub.Wait(Claim, Ready, `cond.Synced.status == "True"`)

		s.Hub.Patch(Claim, "spec: {compositionRef: {name: absent}}")
		s.Hub.Wait(Claim, Because("Ready", "NoComposition", "spec.compositionRef", "absent"))
		s.Claim("p: {a: one}\nplacement: {clusterNames: [tpyo]}")
		s.Hub.Wait(Claim, Because("Ready", "MemberNotFound", "placement.clusterNames", "tpyo", "hubsync join"))
		s.Claim("p: {a: one}\nplacement: {clusterSelector: {matchExpressions: [{key: a, operator: Near}]}}")
		s.Hub.Wait(Claim, Because("Ready", "Invalid", "placement.clusterSelector", "Near"), `cond.Stalled.status == "True"`)
		s.Claim("p: {a: 1}")
		s.Hub.Wait(Claim, Because("Synced", "Invalid", "ConfigMap $NS/it", "data.a"))
		s.A.Is(ConfigMap("it"), Unchanged(before))

		s.Claim("p: {a: two}")
		s.Hub.Wait(Claim, Ready, `!("Stalled" in cond)`)
		s.A.Is(ConfigMap("it"), Same(before), `self.data.a == "two"`)
		Eventually(s.T, func() error {
			if !slices.ContainsFunc(s.Hub.List("v1/Event", "$NS"), func(e *kube.Object) bool { return e.Content()["reason"] == "NoComposition" }) {
				return fmt.Errorf("no Event tells of the missing Composition")
			}
			return nil
		})
	})
}

func TestMissingNamespace(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		s.Compose(`resources: [{name: map, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: it, namespace: $NS-late}}}]`)
		s.Claim("")
		s.Hub.Wait(Claim, Because("Synced", "NamespaceNotFound", "$NS-late", "ClusterTemplate"))
		s.A.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-late}}")
		s.Hub.Wait(Claim, Ready)
	})
}
