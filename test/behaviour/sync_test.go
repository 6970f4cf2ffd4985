package behaviour

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "hubsync.dev/hubsync/test/testbed"
)

func TestClaimLifecycle(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		s.Compose(oneMap + `status: {s: {on: "${cluster.name}", uid: "${resources.map.metadata.uid}"}}`)
		s.Claim("p: {colour: red}\nplacement: {clusterNames: [$A, $B]}")
		s.Hub.Wait(Claim, Ready, `cond.Synced.status == "True"`, `self.status.observedGeneration == self.metadata.generation`,
			`self.status.placedClusters == 2 && self.status.readyClusters == 2 && !has(self.status.s)`,
			`self.status.clusters.map(c, c.name) == ["$A", "$B"]`, `self.status.clusters.all(c, c.ready && c.revision.startsWith("$NS-"))`)
		for _, member := range []View{s.A, s.B} {
			composite := member.Is(s.Composite(Claim), Ready, `self.status.hubsync.inventory.size() == 1`)
			o := member.Is(ConfigMap("it"), `self.data == {"colour": "red"}`, `!self.metadata.annotations.exists(k, k.contains("last-applied"))`)
			if owner := metav1.GetControllerOf(&o.ObjectMeta); owner == nil || owner.UID != composite.UID {
				s.T.Errorf("the ConfigMap's controller is %v, not its composite", owner)
			}
			for role, entries := range map[string][]metav1.ManagedFieldsEntry{"compose": o.ManagedFields, "sync": composite.ManagedFields} {
				if !slices.ContainsFunc(entries, func(e metav1.ManagedFieldsEntry) bool {
					return e.Manager == "hubsync.dev/"+member.Name+"/"+role && e.Operation == metav1.ManagedFieldsOperationApply
				}) {
					s.T.Errorf("no apply in the role %s among %v", role, entries)
				}
			}
		}

		kept := s.A.Get(ConfigMap("it"))
		s.Claim("p: {colour: blue}\nplacement: {clusterNames: [$A]}")
		s.Hub.Wait(Claim, Ready, `self.status.clusters.size() == 1`, `self.status.s.uid == "`+string(kept.UID)+`"`)
		s.A.Is(ConfigMap("it"), Same(kept), `self.data.colour == "blue"`)
		s.B.Absent(ConfigMap("it"))
		s.B.Absent(s.Composite(Claim))

		s.Hub.Delete(Claim)
		s.Hub.WaitGone(Claim)
		s.A.Absent(ConfigMap("it"))
		s.A.Absent(s.Composite(Claim))
	})
}
