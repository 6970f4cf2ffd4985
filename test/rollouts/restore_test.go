package rollouts

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/kube"
	. "hubsync.dev/hubsync/test/testbed"
)

// wipe takes objects off a hub that is stopped, starts it again, and returns them as a backup has them.
func (f fleet) wipe(objects ...*kube.Object) map[string]string {
	f.T.Helper()
	f.Hub.Kill()
	backup := map[string]string{}
	for _, o := range objects {
		content := o.Content()
		delete(content, "status")
		maps.DeleteFunc(content["metadata"].(map[string]any), func(key string, _ any) bool {
			return !slices.Contains([]string{"name", "namespace", "labels", "annotations"}, key)
		})
		text, err := yaml.Marshal(content)
		Must(f.T, err)
		backup[o.GVK.Kind] += "---\n" + string(text)
		f.Hub.Patch(o.Ref().Encode(), "metadata: {finalizers: null}")
		f.Hub.Delete(o.Ref().Encode())
	}
	Must(f.T, f.StartHub())
	return backup
}

// everything lists what the hub has of the test's Composition and claim.
func (f fleet) everything() []*kube.Object {
	others := func(o *kube.Object) bool { return !strings.HasPrefix(strings.TrimPrefix(o.Name, "release-"), f.NS+"-") }
	made := slices.Concat(f.Hub.List("hubsync.dev/v1alpha1/CompositionRevision", ""), f.Hub.List("v1/Secret", v1alpha1.SystemNamespace))
	return append(slices.DeleteFunc(made, others), f.Hub.Get(Claim), f.Hub.Get(Composition), f.Hub.Get(rollout))
}

// TestAHaltOutlastsTheHub runs alone, as it kills the hub. Its members are of both modes.
func TestAHaltOutlastsTheHub(t *testing.T) {
	f := newFleet(t, v1alpha1.ModeAgent)
	defer f.Recover()
	f.Hub.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: $NS, namespace: hubsync-system}, data: {suffix: x}}")
	compose := func(version, timeout string) {
		f.Compose("inputs: [{name: in1, configMapRef: {name: $NS}}]\n" + edition(version+"${inputs.in1.suffix}", "{timeout: "+timeout+", waves: ["+canary+"}]}"))
	}
	stillHalted := func() {
		t.Helper()
		f.Hub.Wait(rollout, phase("Halted"))
		f.A.Is(ConfigMap("it"), has("badx"))
		f.restHave("it", "goodx")
	}
	compose("good", "10m")
	f.Claim(everywhere)
	f.Hub.Wait(Claim, Ready, "self.status.readyClusters == 5")
	compose("bad", "10m")
	f.Hub.Wait(Claim, Because("Ready", "NotReady"))

	// A rollout under way comes back before its claims, and so finds every wave empty.
	backup := f.wipe(f.everything()...)
	f.Hub.Apply(backup["Rollout"] + backup["Composition"])
	f.Hub.Wait(rollout, phase("Paused"), `self.progress.message.contains("restored")`)
	f.Hub.Apply(backup["CompositionRevision"] + backup["Thing"])
	f.Hub.Wait(Claim, `self.status.placedClusters == 5 && self.status.clusters.all(c, c.reason != "Pending")`)
	compose("bad", "1s")
	f.CLI("rollout", "resume", "composition/$NS")
	stillHalted()
	f.Hub.Apply(backup["Secret"])
	f.Hub.Wait(Claim, "self.status.readyClusters == 4")

	// One that is deleted by a slip is made again.
	f.Hub.Delete(rollout)
	stillHalted()

	// The Rollout comes back after its Composition and claims, and before its revisions and inputs.
	f.Hub.Wait(rollout, "self.progress.?uid.orValue('') == self.metadata.uid")
	backup = f.wipe(f.everything()...)
	f.Hub.Apply(backup["Composition"] + backup["Thing"])
	f.Hub.Wait(Composition, Because("Ready", "ReleaseUnknown", "rollout restart composition/$NS"))
	f.Hub.Wait(Claim, Because("Ready", "ReleaseUnknown"))
	f.Hub.Absent(rollout)
	f.Hub.Apply(backup["Rollout"])
	f.Hub.Wait(rollout, `self.progress.fault.contains("release-$NS")`)
	f.Hub.Apply(backup["CompositionRevision"] + backup["Secret"])
	f.Hub.Wait(Claim, "self.status.readyClusters == 4")
	f.Hub.Wait(Composition, Because("Ready", "RolloutStopped"))
	stillHalted()

	// It never comes back.
	f.wipe(f.Hub.Get(rollout))
	if _, err := f.Run("rollout", "status", f.Expand("composition/$NS")); err == nil || !strings.Contains(err.Error(), "rollout restart") {
		t.Errorf("rollout status gave %v", err)
	}
	f.CLI("rollout", "restart", "composition/$NS")
	stillHalted()

	// Git has the halted change, and no word of what the members have.
	f.wipe(f.everything()...)
	compose("bad", "1s")
	f.Claim(everywhere)
	f.Hub.Wait(Claim, `self.status.placedClusters == 5 && self.status.clusters.all(c, c.reason == (c.name == "$A" ? "NotReady" : "ReleaseUnknown"))`)
	f.restHave("it", "goodx")
	f.CLI("rollout", "restart", "composition/$NS")
	stillHalted()
	compose("goodagain", "10m")
	f.CLI("rollout", "status", "composition/$NS")
	f.restHave("it", "goodagainx")
	f.Hub.Wait(Claim, Ready, `!self.metadata.annotations["hubsync.dev/decision"].contains("unchecked")`)

	f.Compose(edition("good", ""))
	f.Hub.WaitGone(rollout)
	f.Hub.Is(Composition, `!self.metadata.?annotations[?"hubsync.dev/rollout"].hasValue()`)
}

func TestATenantCannotStopARollout(t *testing.T) {
	each(t, func(f fleet) {
		compose := func(version string) {
			f.Compose(edition(version+"${spec.?p.?n.hasValue() ? string(int(spec.p.n)) : ''}", "{onFailure: Rollback, waves: ["+canary+"}]}"))
		}
		compose("good")
		f.Claim(everywhere)
		f.Hub.Wait(Claim, Ready, "self.status.readyClusters == 5")
		compose("next")
		f.A.Wait(ConfigMap("it"), has("next"))

		// The edit fails to render. It is no fault of the change, and no reason to let that pass untried either.
		f.Claim("p: {\"n\": many}\nplacement: {clusterNames: [$A, $B]}")
		f.Hub.Wait(rollout, phase("Progressing"), `self.progress.message.contains("edited since")`)
		f.B.Is(ConfigMap("it"), has("good"))
		f.NamedClaim("other", "")
		f.A.Wait(ConfigMap("other"), has("next"))
		f.A.Patch(ConfigMap("other"), "metadata: {annotations: {passed: next}}")
		f.Hub.Wait(rollout, "self.progress.?wave.orValue(1) == 1", `self.progress.phase != "RolledBack"`, `!self.progress.?message.orValue("").contains("canary")`)
	})
}
