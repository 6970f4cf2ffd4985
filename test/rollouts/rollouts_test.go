// Package rollouts tests rollouts and placement on a fleet of five members, of both modes.
package rollouts

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/local"
	. "hubsync.dev/hubsync/test/testbed"
)

func TestMain(m *testing.M) { Main(m) }

// names are the members. The even ones are in Push mode and the odd ones in Agent mode; m0 and m1 are in zone a, the rest in b.
var names = []string{"m0", "m1", "m2", "m3", "m4"}

var world = sync.OnceValues(func() (*World, error) {
	w, err := NewWorld(local.Options{}, names...)
	for i := 0; err == nil && i < len(names); i++ {
		err = w.Join(w.Cluster(names[i]), Modes[i%2], "--label=name="+names[i], "--label=zone="+string("aabbb"[i]))
	}
	return w, err
})

// fleet is a scenario whose A is the canary, in the scenario's mode, and whose B is in that mode too.
type fleet struct {
	*Scenario
	rest []View
}

func newFleet(t *testing.T, mode v1alpha1.Mode) fleet {
	t.Helper()
	w, err := world()
	Must(t, err)
	first := map[v1alpha1.Mode]int{v1alpha1.ModePush: 0, v1alpha1.ModeAgent: 1}[mode]
	f := fleet{Scenario: NewScenario(t, w, mode, w.Cluster(names[first]), w.Cluster(names[first+2]))}
	f.Hub.Apply(Things)
	for i, name := range names {
		f.Hub.Wait(Member(name), Ready)
		if member := f.On(w.Cluster(name)); i != first {
			member.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")
			f.rest = append(f.rest, member)
		}
	}
	return f
}

func each(t *testing.T, test func(fleet)) {
	t.Helper()
	t.Parallel()
	for _, mode := range Modes {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			test(newFleet(t, mode))
		})
	}
}

const (
	rollout    = "hubsync.dev/v1alpha1/Rollout//composition.$NS"
	everywhere = "placement: {clusterSelector: {}}"
	canary     = "{name: canary, clusterSelector: {matchLabels: {name: $A}}"
)

// edition is a composition that is healthy where the version starts with "good", or someone has annotated it as such.
func edition(version, policy string) string {
	if policy != "" {
		policy = "rollout: " + policy
	}
	return policy + `
resources:
- name: map
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${composite.metadata.name.split('-')[0]}", namespace: $NS}, data: {version: "` + version + `"}}
  readyWhen: self.data.version.startsWith("good") || self.metadata.annotations[?"passed"].orValue("") == self.data.version
`
}

func has(version string) string { return fmt.Sprintf("self.data.version == %q", version) }

func phase(name string) string { return fmt.Sprintf("self.progress.phase == %q", name) }

func (f fleet) restHave(name, version string) {
	f.T.Helper()
	for _, member := range f.rest {
		member.Is(ConfigMap(name), has(version))
	}
}

func TestABadRevisionStopsAtTheCanary(t *testing.T) {
	each(t, func(f fleet) {
		policy := func(onFailure, timeout string) string {
			return "{timeout: " + timeout + ", onFailure: " + onFailure + ", waves: [" + canary + "}]}"
		}
		f.Compose(edition("good1", ""))
		f.Claim(everywhere)
		f.Hub.Wait(Claim, Ready, "self.status.readyClusters == 5")
		first, untouched := f.A.Get(ConfigMap("it")), f.B.Get(ConfigMap("it"))

		// The policy comes in the same edit as the change.
		f.Compose(edition("bad1", policy("Halt", "2s")))
		f.Hub.Wait(rollout, phase("Halted"), `self.progress.message.contains("canary") && self.progress.message.contains("$A")`)
		f.Hub.Wait(Composition, Because("Ready", "RolloutStopped", "Halted"))
		f.A.Wait(ConfigMap("it"), has("bad1"))
		if out, err := f.Run("rollout", "status", f.Expand("composition/$NS")); err == nil || !strings.Contains(out, "Halted") || !strings.Contains(out, "canary") {
			f.T.Errorf("rollout status gave %v and\n%s", err, out)
		}

		// What the first bad change broke does not excuse the second.
		f.Compose(edition("bad2", policy("Rollback", "2s")))
		f.Hub.Wait(rollout, phase("RolledBack"))
		f.A.Wait(ConfigMap("it"), has("good1"), Same(first))
		f.Hub.Wait(Claim, Ready)
		f.restHave("it", "good1")
		f.B.Is(ConfigMap("it"), Unchanged(untouched))

		// The diff of a claim has nothing of a change that was taken back.
		claim := filepath.Join(f.T.TempDir(), "claim.yaml")
		Must(f.T, os.WriteFile(claim, []byte(f.Expand("{apiVersion: test.example.org/v1, kind: Thing, metadata: {name: it, namespace: $NS}, spec: {compositionRef: {name: $NS}, "+everywhere+"}}")), 0o600))
		f.CLI("diff", "-f", claim)

		f.Compose(edition("good2", policy("Rollback", "10m")))
		if out := f.CLI("rollout", "status", "composition/$NS"); !strings.Contains(out, "Complete") {
			f.T.Errorf("rollout status ended with\n%s", out)
		}
		f.restHave("it", "good2")

		// An edit that cannot be rolled out is not taken for done.
		f.Compose("inputs: [{name: in1, secretRef: {name: absent}}]\n" + edition("good3", policy("Rollback", "10m")))
		f.Hub.Wait(Claim, Because("Synced", "InputNotFound", "absent"))
		f.Hub.Wait(Composition, Because("Ready", "InputNotFound"))
		if out, err := f.Run("rollout", "status", f.Expand("composition/$NS")); err == nil || !strings.Contains(err.Error(), "absent") {
			f.T.Errorf("rollout status gave %v and\n%s", err, out)
		}
		f.Compose(edition("good2", policy("Rollback", "10m")))
		f.Hub.Wait(rollout, Ready)

		f.CLI("rollout", "undo", "composition/$NS")
		f.B.Wait(ConfigMap("it"), has("good1"))
		f.CLI("rollout", "resume", "composition/$NS")
		f.CLI("rollout", "status", "composition/$NS")
		f.restHave("it", "good2")
	})
}

func TestWavesOfATemplate(t *testing.T) {
	each(t, func(f fleet) {
		const ref = "hubsync.dev/v1alpha1/Rollout//clustertemplate.$NS"
		const policy = "{waves: [" + canary + "}, {name: others, maxUnavailable: 1}]}"
		pass := func(member View) { member.Patch(ConfigMap("$NS"), "metadata: {annotations: {passed: next}}") }
		f.Template(edition("good", policy) + everywhere)
		f.Hub.Wait(Template, Ready, "self.status.readyClusters == 5")

		// The canary is healthy with the old revision, which must not count.
		f.Template(edition("next", policy) + everywhere)
		f.A.Wait(ConfigMap("$NS"), has("next"))
		f.Hub.Wait(Template, Because("Ready", "RollingOut"))
		f.restHave("$NS", "good")

		f.CLI("rollout", "pause", "clustertemplate/$NS")
		pass(f.A)
		f.Hub.Wait(ref, phase("Paused"), "self.progress.waves[0].healthy == 1")
		f.rest[0].Holds(ConfigMap("$NS"), has("good"))
		f.CLI("rollout", "resume", "clustertemplate/$NS")
		for i, member := range f.rest {
			member.Wait(ConfigMap("$NS"), has("next"))
			for _, later := range f.rest[i+1:] {
				later.Is(ConfigMap("$NS"), has("good"))
			}
			pass(member)
		}
		f.Hub.Wait(Template, Ready)

		f.Hub.Delete(Template)
		f.Hub.WaitGone(ref)
	})
}

// TestInputsAcrossARestart runs alone, as it kills the hub.
func TestInputsAcrossARestart(t *testing.T) {
	for _, mode := range Modes {
		t.Run(string(mode), func(t *testing.T) {
			f := newFleet(t, mode)
			defer f.Recover()
			input := func(version string) {
				f.Hub.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: $NS, namespace: hubsync-system}, data: {version: " + version + "}}")
			}
			compose := func(soak string) {
				f.Compose("inputs: [{name: in1, configMapRef: {name: $NS}}]\n" + edition("${inputs.in1.version}", "{waves: ["+canary+", soak: "+soak+"}]}"))
			}
			input("good1")
			compose("1h")
			f.Claim(everywhere)
			f.Hub.Wait(Claim, Ready, "self.status.readyClusters == 5")

			input("good2")
			soaking := f.Hub.Wait(rollout, "has(self.progress.soakingSince)")
			f.A.Is(ConfigMap("it"), has("good2"))
			Must(t, f.StartHub())

			// A claim that arrives midway gets, on each member, what that member's turn says.
			f.NamedClaim("late", everywhere)
			f.Hub.Wait("test.example.org/v1/Thing/$NS/late", Ready, "self.status.readyClusters == 5")
			f.A.Is(ConfigMap("late"), has("good2"))
			f.restHave("late", "good1")
			f.restHave("it", "good1")
			f.Hub.Is(rollout, Unchanged(soaking))

			compose("1s")
			f.Hub.Wait(rollout, phase("Complete"))
			f.restHave("it", "good2")
		})
	}
}
