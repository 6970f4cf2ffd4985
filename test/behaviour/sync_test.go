package behaviour

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"hubsync.dev/hubsync/sync/kube"
	. "hubsync.dev/hubsync/test/testbed"
)

func TestClaimLifecycle(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		s.Compose(oneMap + `status: {s: {at: "${cluster.name}", uid: "${resources.map.metadata.uid}"}}`)
		s.Claim("p: {colour: red}\nplacement: {clusterNames: [$A, $B]}")
		s.Hub.Wait(Claim, Ready, `cond.Synced.status == "True"`, `self.status.observedGeneration == self.metadata.generation`,
			`self.status.placedClusters == 2 && self.status.readyClusters == 2 && !has(self.status.s)`,
			`self.status.clusters.map(c, c.name) == ["$A", "$B"]`, `self.status.clusters.all(c, c.ready && c.revision.startsWith("$NS-"))`)
		for _, member := range []View{s.A, s.B} {
			composite := member.Wait(s.Composite(Claim), Ready, `self.status.hubsync.inventory.size() == 1`)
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

func TestTemplateLifecycle(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		const first = `
placement: {clusterSelector: {matchExpressions: [{key: pair, operator: In, values: [PAIR]}]}}
status: {at: "${cluster.labels.side}"}
resources:
- {name: kept, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: kept, namespace: $NS}, data: {at: "${cluster.name}"}}}
`
		spec := strings.Replace(first, "PAIR", strings.ToLower(string(s.Mode)), 1)
		s.Template(spec + "- {name: dropped, template: {apiVersion: v1, kind: ServiceAccount, metadata: {name: dropped, namespace: $NS}}}")
		s.Hub.Wait(Template, Ready, `self.status.clusters.map(c, c.status.size()) == [1, 1]`)
		kept := s.B.Is(ConfigMap("kept"), `self.data.size() == 1`)
		s.B.Is("v1/ServiceAccount/$NS/dropped")

		s.Template(spec)
		s.Hub.Wait(Template, Ready)
		s.B.Absent("v1/ServiceAccount/$NS/dropped")
		s.B.Is(ConfigMap("kept"), Unchanged(kept))

		s.Hub.Delete(Template)
		s.Hub.WaitGone(Template)
		s.A.Absent(ConfigMap("kept"))
		s.B.Absent(s.Composite(Template))
	})
}

func TestDriftIsRepaired(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		s.Compose(oneMap)
		s.Claim("p: {a: one, b: two}")
		s.Hub.Wait(Claim, Ready)
		first := s.A.Get(ConfigMap("it"))
		const whole = `self.data.a == "one" && self.data.b == "two" && self.metadata.labels["hubsync.dev/hub"] == "hub" && "hubsync.dev/owner" in self.metadata.annotations`
		for _, edit := range []string{
			"data: {a: changed}", "data: {b: null}", "metadata: {labels: null}", "metadata: {annotations: null}", "data: {a: changed, theirs: stays}",
		} {
			s.A.Patch(ConfigMap("it"), edit)
			s.A.Wait(ConfigMap("it"), whole, Same(first))
		}
		s.A.Is(ConfigMap("it"), `self.data.theirs == "stays"`)
		s.A.Delete(ConfigMap("it"))
		second := s.A.Wait(ConfigMap("it"), whole, "!("+Same(first)+")")

		s.A.Patch(s.Composite(Claim), "spec: {p: {a: changed}}")
		s.A.Wait(s.Composite(Claim), `self.spec.p.a == "one"`)
		s.A.Wait(ConfigMap("it"), whole, Same(second))
		s.A.Delete(s.Composite(Claim))
		s.A.Wait(ConfigMap("it"), whole, "!("+Same(second)+")")
		s.Hub.Wait(Claim, Ready)
	})
}

func TestOrder(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		s.Compose(`
resources:
- name: user
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: user}, data: {of: "${resources.source.metadata.annotations.answer}"}}
- name: source
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: source}}`)
		s.Claim("")
		s.Hub.Wait(Claim, Because("Ready", "Waiting", "resources[user]", "answer"), `cond.Synced.status == "True"`, `self.status.clusters[0].resources[0].name == "user"`)
		s.A.Absent(ConfigMap("user"))
		s.A.Patch(ConfigMap("source"), `metadata: {annotations: {answer: "42"}}`)
		s.Hub.Wait(Claim, Ready)
		s.A.Is(ConfigMap("user"), `self.data.of == "42"`)

		s.A.Patch(ConfigMap("user"), "metadata: {finalizers: [example.org/slow]}")
		source := s.A.Get(ConfigMap("source"))
		s.Hub.Delete(Claim)
		s.Hub.Wait(Claim, Because("Ready", "Deleting", "ConfigMap $NS/user", "example.org/slow"))
		s.A.Is(ConfigMap("source"), Same(source))
		s.A.Patch(ConfigMap("user"), "metadata: {finalizers: null}")
		s.Hub.WaitGone(Claim)
		s.A.Absent(ConfigMap("source"))
	})
}

func TestCompositionChoice(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		s.Compose(oneMap)
		s.Hub.Patch(Composition, "metadata: {labels: {for: $NS}}")
		s.Hub.Apply(`{apiVersion: test.example.org/v1, kind: Thing, metadata: {name: it, namespace: $NS},
  spec: {compositionSelector: {matchLabels: {for: $NS}}, placement: {clusterNames: [$A]}}}`)
		s.Hub.Wait(Claim, Ready, `self.spec.compositionRef.name == "$NS"`, `self.spec.all(k, k in ["compositionRef", "compositionSelector", "placement"])`)

		revision := "hubsync.dev/v1alpha1/CompositionRevision//" + s.Hub.Get(Claim).Content()["status"].(map[string]any)["clusters"].([]any)[0].(map[string]any)["revision"].(string)
		s.Hub.Is(revision, `self.metadata.labels["for"] == "$NS"`)
		_, err := s.Hub.Client.Patch(s.T.Context(), s.Hub.Ref(revision), kube.Patch{
			Type: types.MergePatchType, Manager: "editor", Body: []byte(`{"spec":{"content":{"resources":[]}}}`),
		})
		if !apierrors.IsInvalid(err) {
			s.T.Errorf("changing a revision gave %v", err)
		}
	})
}

func TestUnusedPartsAreCollected(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		copies := func(want int) {
			s.T.Helper()
			Eventually(s.T, func() error {
				found := slices.DeleteFunc(s.A.List("hubsync.dev/v1alpha1/CompositionRevision", ""), func(o *kube.Object) bool { return !strings.HasPrefix(o.Name, s.NS+"-") })
				mail := slices.DeleteFunc(s.Hub.List("hubsync.dev/v1alpha1/Delivery", ""), func(o *kube.Object) bool { return !strings.Contains(o.Owner(), s.NS) })
				if len(found) != want || len(mail) > 2*want {
					return fmt.Errorf("%d revisions and %d Deliveries, for %d claims", len(found), len(mail), want)
				}
				return nil
			})
		}
		s.Compose(oneMap)
		s.Claim("")
		s.Hub.Wait(Claim, Ready)
		s.Compose(oneMap + "status: {s: {second: true}}")
		s.Hub.Wait(Claim, Ready, "self.status.s.second")
		copies(1)
		s.Hub.Delete(Claim)
		copies(0)
	})
}

func TestDeletionInATerminatingNamespace(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		s.Compose(oneMap + "connectionDetails: {a: b}")
		s.Claim("writeConnectionSecretToRef: {name: details}")
		s.Hub.Wait(Claim, Ready)
		s.Hub.Delete("v1/Namespace//$NS")
		s.A.Delete("v1/Namespace//$NS")
		s.Hub.Delete(Claim) // as the namespace controller would
		s.Hub.WaitGone(Claim)
		s.Hub.Absent("v1/Secret/$NS/details")
		s.A.Absent(ConfigMap("it"))
	})
}
