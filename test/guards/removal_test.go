package guards

import (
	"testing"

	"hubsync.dev/hubsync/apis/v1alpha1"
	. "hubsync.dev/hubsync/test/testbed"
)

func TestASelectorSlipIsHeld(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		s.Compose(claimMap)
		s.Claim("p: {v: first}" + selecting(s, "a, b"))
		s.Hub.Wait(Claim, Ready, `self.status.readyClusters == 2`)
		kept := s.B.Is(ConfigMap("it"))

		s.Claim("p: {v: second}" + selecting(s, "a, typo"))
		first := heldID(s, Claim, `self.status.heldRemovals[0].cluster == "$B"`)
		s.A.Wait(ConfigMap("it"), `self.data.v == "second"`)
		s.B.Holds(ConfigMap("it"), Same(kept), `self.data.v == "first"`)

		s.Claim("p: {v: second}" + selecting(s, "a, b"))
		s.Hub.Wait(Claim, Ready, nothingHeld, `self.status.readyClusters == 2`)
		s.B.Is(ConfigMap("it"), Same(kept), `self.data.v == "second"`)

		// The approval of the slip that was undone is worth nothing for the next one.
		annotate(s.Hub, Claim, v1alpha1.AnnotationApprove, first)
		s.Claim("p: {v: second}" + selecting(s, "a"))
		if second := heldID(s, Claim); second == first {
			s.T.Fatalf("two removals have the id %s", first)
		}
		s.B.Holds(ConfigMap("it"), Same(kept))

		s.CLI("approve", "thing/it", "-n", "$NS")
		s.Hub.Wait(Claim, Ready, nothingHeld, `self.status.clusters.map(c, c.name) == ["$A"]`)
		s.B.Absent(ConfigMap("it"))
		s.B.Absent(s.Composite(Claim))
		s.A.Is(ConfigMap("it"))
	})
}

func TestALabelSlipIsHeld(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		label := func(value string) { s.Hub.Patch(Member("$A"), "metadata: {labels: {$NS: "+value+"}}") }
		label("wanted")
		s.Template("resources:" + mapResource("map") + "\nplacement: {clusterSelector: {matchLabels: {$NS: wanted}}}")
		s.Hub.Wait(Template, Ready)
		kept := s.A.Is(ConfigMap("map"))

		label("watned")
		first := heldID(s, Template, failsWith(v1alpha1.ReasonRemovalHeld, "$A"))
		s.A.Holds(ConfigMap("map"), Same(kept))
		label("wanted")
		s.Hub.Wait(Template, Ready, nothingHeld)
		s.A.Is(ConfigMap("map"), Same(kept))

		annotate(s.Hub, Template, v1alpha1.AnnotationApprove, first)
		label("null")
		second := heldID(s, Template)
		s.A.Holds(ConfigMap("map"), Same(kept))
		annotate(s.Hub, Template, v1alpha1.AnnotationApprove, first+", "+second)
		s.A.WaitGone(ConfigMap("map"))
		s.Hub.Wait(Template, failsWith(v1alpha1.ReasonUnplaced), nothingHeld)
	})
}

func TestASlipWithACountKeepsBothMembers(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		s.Compose(claimMap)
		s.Claim(selecting(s, "a", "count: 1"))
		s.Hub.Wait(Claim, Ready)
		original := s.A.Is(ConfigMap("it"))

		s.Claim(selecting(s, "b", "count: 1"))
		heldID(s, Claim, Ready, `self.status.heldRemovals[0].cluster == "$A"`)
		standIn := s.B.Is(ConfigMap("it"))

		// The member that stood in may hold data by now, so leaving it needs approval too.
		s.Claim(selecting(s, "a, b", "count: 1"))
		heldID(s, Claim, Ready, `self.status.heldRemovals[0].cluster == "$B"`)
		s.B.Holds(ConfigMap("it"), Same(standIn))
		s.A.Is(ConfigMap("it"), Same(original))
	})
}

func TestOnUnselect(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		s.Compose(claimMap)
		place := func(sides string) {
			s.NamedClaim("keep", selecting(s, sides, "onUnselect: Keep"))
			s.NamedClaim("remove", selecting(s, sides, "onUnselect: Remove"))
		}
		place("a, b")
		s.Hub.Wait(thingNamed("keep"), Ready, `self.status.readyClusters == 2`)
		s.Hub.Wait(thingNamed("remove"), Ready, `self.status.readyClusters == 2`)
		kept, removed := s.B.Is(ConfigMap("keep")), s.B.Is(ConfigMap("remove"))

		// A selector that cannot be read selects neither everything nor nothing.
		s.NamedClaim("remove", "placement: {onUnselect: Remove, clusterSelector: {matchExpressions: [{key: side, operator: In, values: ['not a label']}]}}")
		s.Hub.Wait(thingNamed("remove"), failsWith(v1alpha1.ReasonInvalid, "clusterSelector"))
		s.B.Holds(ConfigMap("remove"), Same(removed))

		place("a")
		s.B.WaitGone(ConfigMap("remove"))
		s.Hub.Wait(thingNamed("remove"), Ready, nothingHeld, `self.status.clusters.size() == 1`)
		s.Hub.Wait(thingNamed("keep"), Ready, nothingHeld, `self.status.clusters.exists(c, c.name == "$B" && c.reason == "Kept")`)
		s.B.Holds(ConfigMap("keep"), Same(kept))

		remove(s, thingNamed("keep"))
		s.B.Absent(ConfigMap("keep"))
	})
}

func TestProtectHoldsPruningAndDeletion(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		s.Compose("resources:" + mapResource("base") + mapResource("data", "protect: true", "dependsOn: [base]", `when: "!has(spec.p)"`))
		s.Claim("")
		s.Hub.Wait(Claim, Ready)
		data := s.A.Is(ConfigMap("data"), `!has(self.metadata.ownerReferences)`)

		s.Claim("p: {without: data}")
		heldID(s, Claim, `self.status.heldRemovals[0].object.contains("data")`)
		s.A.Is(ConfigMap("data"), Same(data))
		s.Claim("")
		s.Hub.Wait(Claim, Ready, nothingHeld)
		s.A.Is(ConfigMap("data"), Same(data))

		s.Claim("p: {without: data}")
		heldID(s, Claim)
		s.CLI("approve", "thing/it", "-n", "$NS")
		s.Hub.Wait(Claim, Ready, nothingHeld)
		s.A.Absent(ConfigMap("data"))

		// The approval is still on the claim, and does not cover the successor.
		s.Claim("")
		s.Hub.Wait(Claim, Ready)
		data = s.A.Is(ConfigMap("data"))
		s.Hub.Delete(Claim)
		heldID(s, Claim, failsWith(v1alpha1.ReasonRemovalHeld))
		s.A.Holds(ConfigMap("data"), Same(data))
		s.A.Is(ConfigMap("base"))
		s.CLI("approve", "thing/it", "-n", "$NS")
		s.Hub.WaitGone(Claim)
		s.A.Absent(ConfigMap("data"))
		s.A.Absent(ConfigMap("base"))
	})
}

func TestProtectHoldsRecreation(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		s.Compose(`
resources:
- name: map
  protect: true
  ifImmutable: Recreate
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: it}, immutable: true, data: "${spec.p}"}`)
		s.Claim("p: {v: first}")
		s.Hub.Wait(Claim, Ready)
		for _, value := range []string{"second", "third"} {
			before := s.A.Is(ConfigMap("it"))
			s.Claim("p: {v: " + value + "}")
			id := heldID(s, Claim)
			s.A.Is(ConfigMap("it"), Same(before))
			annotate(s.Hub, Claim, v1alpha1.AnnotationApprove, id)
			s.Hub.Wait(Claim, Ready, nothingHeld)
			s.A.Is(ConfigMap("it"), `self.data.v == "`+value+`"`)
		}
	})
}

func TestProtectHoldsInANestedComposite(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		composeOpen(s, "inner", "resources: [{name: data, protect: true, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: data}}}]")
		s.Compose(`
resources:
- name: inner
  template: {apiVersion: guards.example.org/v1, kind: XOpen, spec: {compositionRef: {name: $NS-inner}}}`)
		s.Claim("")
		s.Hub.Wait(Claim, Ready)
		data := s.A.Is(ConfigMap("data"))

		s.Hub.Delete(Claim)
		id := heldID(s, Claim, `self.status.heldRemovals[0].object.contains("data")`)
		s.A.Holds(ConfigMap("data"), Same(data))
		annotate(s.Hub, Claim, v1alpha1.AnnotationApprove, id)
		s.Hub.WaitGone(Claim)
		s.A.Absent(ConfigMap("data"))
	})
}

func TestLeavingAProtectedObjectTakesTwoApprovals(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		s.Compose("resources:" + mapResource("data", "protect: true"))
		s.Claim(selecting(s, "a, b"))
		s.Hub.Wait(Claim, Ready, `self.status.readyClusters == 2`)
		onA, onB := s.A.Is(ConfigMap("data")), s.B.Is(ConfigMap("data"))

		s.Claim(selecting(s, "a"))
		heldID(s, Claim, `!has(self.status.heldRemovals[0].object)`)
		s.CLI("approve", "thing/it", "-n", "$NS")
		heldID(s, Claim, `self.status.heldRemovals[0].object.contains("data")`)
		s.B.Is(ConfigMap("data"), Same(onB))
		s.CLI("approve", "thing/it", "-n", "$NS", "--cluster", "$B")
		s.B.WaitGone(s.Composite(Claim))
		s.B.Absent(ConfigMap("data"))

		// Abandoning a member removes nothing, so it needs no approval.
		annotate(s.Hub, Claim, v1alpha1.AnnotationAbandon, "$A")
		remove(s, Claim)
		s.A.Is(ConfigMap("data"), Same(onA))
	})
}

func TestPauseStopsEveryWrite(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		s.Compose(claimMap)
		s.Claim("p: {v: first}\nplacement: {clusterNames: [$A, $B]}")
		s.Hub.Wait(Claim, Ready)
		pause := func() {
			annotate(s.Hub, Claim, v1alpha1.AnnotationPaused, "true")
			s.A.Wait(s.Composite(Claim), failsWith(v1alpha1.ReasonPaused))
		}
		pause()
		s.Claim("p: {v: second}")
		s.A.Patch(ConfigMap("it"), "data: {v: by-hand}")
		s.Hub.Wait(Claim, Because("Synced", v1alpha1.ReasonPaused, v1alpha1.AnnotationPaused))
		s.A.Holds(ConfigMap("it"), `self.data.v == "by-hand"`)
		s.B.Is(ConfigMap("it"), `self.data.v == "first"`)

		annotate(s.Hub, Claim, v1alpha1.AnnotationPaused, "")
		s.Hub.Wait(Claim, Ready, `self.status.clusters.size() == 1`)
		kept := s.A.Is(ConfigMap("it"), `self.data.v == "second"`)
		s.B.Absent(ConfigMap("it"))

		pause()
		s.Hub.Delete(Claim)
		s.Hub.Wait(Claim, failsWith(v1alpha1.ReasonPaused, "nothing is removed"))
		s.A.Holds(ConfigMap("it"), Same(kept))
		annotate(s.Hub, Claim, v1alpha1.AnnotationPaused, "")
		s.Hub.WaitGone(Claim)
		s.A.Absent(ConfigMap("it"))
	})
}

func TestForeignFinalizers(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		const guard = "example.org/guard"
		guarded := func(finalizers string) {
			Must(s.T, s.Hub.ApplyAs("guard", "{apiVersion: test.example.org/v1, kind: Thing, metadata: {name: it, namespace: $NS, finalizers: ["+finalizers+"]}}"))
		}
		s.Compose(claimMap + `status: {s: {uid: "${resources.map.metadata.uid}"}}`)
		s.Claim("")
		s.Hub.Wait(Claim, Ready)
		guarded(guard)
		s.A.Patch(ConfigMap("it"), "metadata: {finalizers: [example.org/on-member]}")
		old := s.A.Is(ConfigMap("it"))

		s.Hub.Delete(Claim)
		s.Hub.Wait(Claim, failsWith(v1alpha1.ReasonDeleting, guard))
		s.A.Holds(ConfigMap("it"), Same(old))

		guarded("")
		s.Hub.Wait(Claim, failsWith(v1alpha1.ReasonDeleting, "$A", "example.org/on-member"))
		s.Hub.Holds(Claim, `cond.Ready.status == "False"`)
		s.A.Patch(ConfigMap("it"), "metadata: {finalizers: null}")
		s.Hub.WaitGone(Claim)
		s.A.Absent(s.Composite(Claim))

		s.Claim("")
		s.Hub.Wait(Claim, Ready)
		s.Hub.Is(Claim, `self.status.s.uid == "`+string(s.A.Is(ConfigMap("it")).UID)+`"`)
	})
}

func TestABrokenEditRemovesNothing(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		const working = `
- name: map
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: it, namespace: $NS}, data: {v: "${values.v}"}}`
		s.Template("values: {v: good}\nresources:" + working + mapResource("other"))
		s.Hub.Wait(Template, Ready)
		first, second := s.A.Is(ConfigMap("it")), s.A.Is(ConfigMap("other"))

		// Each also drops a resource, which only an edit that works may remove.
		for _, broken := range []struct{ spec, reason, words string }{
			{"resources:\n- {name: map, template: {apiVersion: v1, kind: ConfigMap, data: {v: '${1 +}'}}}", v1alpha1.ReasonInvalidComposition, "1 +"},
			{"values: {typo: bad}\nresources:" + working, v1alpha1.ReasonRenderFailed, "values.v"},
			{"resources:\n- {name: map, template: {apiVersion: v1, kind: ConfigMpa, metadata: {name: it, namespace: $NS}}}", v1alpha1.ReasonUnknownKind, "ConfigMpa"},
			{"values: {v: [no, string]}\nresources:" + working, v1alpha1.ReasonInvalid, "data.v"},
			{"resources:\n- {name: map, manifestsFrom: {configMapRef: {name: missing}}}", v1alpha1.ReasonInputNotFound, "missing"},
		} {
			s.Template(broken.spec)
			s.Hub.Wait(Template, failsWith(broken.reason, broken.words))
			s.A.Is(ConfigMap("it"), Same(first), `self.data.v == "good"`)
			s.A.Is(ConfigMap("other"), Same(second))
		}
		s.Template("values: {v: better}\nresources:" + working)
		s.Hub.Wait(Template, Ready)
		s.A.Is(ConfigMap("it"), Same(first), `self.data.v == "better"`)
		s.A.Absent(ConfigMap("other"))
	})
}

func TestTeardownNeedsNoRender(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		s.Hub.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: input, namespace: $NS}, data: {v: given}}")
		s.Template(`
inputs: [{name: given, configMapRef: {name: input, namespace: $NS}}]
resources:
- name: map
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: from-input, namespace: $NS}, data: "${inputs.given}"}`)
		s.Compose(claimMap)
		s.Claim("")
		s.Hub.Wait(Template, Ready)
		s.Hub.Wait(Claim, Ready)
		fromInput, composed := s.A.Is(ConfigMap("from-input")), s.A.Is(ConfigMap("it"))

		remove(s, ConfigMap("input"), Composition)
		s.Hub.Wait(Template, failsWith(v1alpha1.ReasonInputNotFound, "input"))
		s.Hub.Wait(Claim, failsWith(v1alpha1.ReasonNoComposition, "$NS"))
		s.A.Holds(ConfigMap("from-input"), Same(fromInput), `self.data.v == "given"`)
		s.A.Is(ConfigMap("it"), Same(composed))

		remove(s, Template, Claim)
		s.A.Absent(ConfigMap("from-input"))
		s.A.Absent(ConfigMap("it"))
	})
}
