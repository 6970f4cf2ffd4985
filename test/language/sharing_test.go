package language

import (
	"context"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"hubsync.dev/hubsync/sync/kube"
	. "hubsync.dev/hubsync/test/testbed"
)

// scale does what an autoscaler does.
func scale(s *Scenario, v View, ref string, replicas int) {
	s.T.Helper()
	body := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)
	_, err := v.Client.Patch(context.Background(), v.Ref(ref), kube.Patch{Type: types.MergePatchType, Manager: "autoscaler", Subresource: "scale", Body: body})
	Must(s.T, err)
}

func TestIgnoredReplicas(t *testing.T) {
	const app = "apps/v1/Deployment/$NS/it"
	inRegions(t, func(s *Scenario) {
		s.Compose(`
resources:
- name: app
  readinessChecks: [{type: None}]
  ignoreFields: [{path: spec.replicas, when: spec.p.auto}, {path: metadata.annotations}]
  template:
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: it, annotations: {first: "${spec.p.image}"}}
    spec:
      replicas: ${spec.p.replicas}
      selector: {matchLabels: {app: it}}
      template: {metadata: {labels: {app: it}}, spec: {containers: [{name: app, image: "${spec.p.image}"}]}}`)
		claim := func(auto bool, replicas int, image string, want int) {
			s.T.Helper()
			s.Claim(fmt.Sprintf("p: {auto: %t, replicas: %d, image: %s}", auto, replicas, image))
			s.Hub.Wait(Claim, Ready)
			s.A.Is(app, fmt.Sprintf(`self.spec.replicas == %d && self.spec.template.spec.containers[0].image == %q`, want, image), `self.metadata.annotations.first == "a"`)
		}
		claim(true, 3, "a", 3)
		claim(true, 4, "b", 3) // no autoscaler has come yet, and the default is 1
		writesNothing(s, "/namespaces/$NS/", func() {
			scale(s, s.A, app, 7)
			nudge(s, "again")
		})
		claim(true, 4, "c", 7)
		claim(false, 4, "c", 4)
		claim(true, 2, "d", 4)
	})
}

func TestIgnoredFieldsInLists(t *testing.T) {
	inRegions(t, func(s *Scenario) {
		s.Compose(`
resources:
- name: widget
  ignoreFields: [{path: "spec.keyed[*].theirs"}, {path: "spec.atomic[*].theirs"}]
  template:
    apiVersion: language.example.org/v1
    kind: Widget
    metadata: {name: it}
    spec:
      keyed: "${spec.p.names.map(n, {'name': n, 'ours': spec.p.v, 'theirs': 'initial'})}"
      atomic: "${spec.p.names.map(n, {'name': n, 'ours': spec.p.v, 'theirs': 'initial'})}"`)
		both := func(want string) string {
			return `[self.spec.keyed, self.spec.atomic].all(l, l.map(i, i.name + "/" + i.ours + "/" + i.theirs).join(" ") == "` + want + `")`
		}
		inject := func(ours, theirs string) {
			items := fmt.Sprintf("[{name: a, ours: %s, theirs: %s}, {name: b, ours: %[1]s, theirs: initial}]", ours, theirs)
			s.A.Patch(widget("it"), "spec: {keyed: "+items+", atomic: "+items+"}")
		}
		s.Claim("p: {names: [a, b], v: one}")
		s.Hub.Wait(Claim, Ready)
		s.A.Is(widget("it"), both("a/one/initial b/one/initial"))
		writesNothing(s, "/namespaces/$NS/", func() { inject("one", "injected") })

		inject("tampered", "again")
		s.A.Wait(widget("it"), both("a/one/again b/one/initial"))

		inject("one", "last")
		s.Claim("p: {names: [c, a], v: two}")
		s.Hub.Wait(Claim, Ready)
		s.A.Is(widget("it"), both("c/two/initial a/two/last"))
	})
}

func TestAControllerWritesIntoOurListItem(t *testing.T) {
	inRegions(t, func(s *Scenario) {
		s.Compose(`resources: [{name: widget, template: {apiVersion: language.example.org/v1, kind: Widget, metadata: {name: it}, spec: {keyed: [{name: a, ours: "${spec.p.v}"}]}}}]`)
		s.Claim("p: {v: one}")
		s.Hub.Wait(Claim, Ready)
		writesNothing(s, "/namespaces/$NS/", func() {
			Must(s.T, s.A.ApplyAs("controller", "{apiVersion: language.example.org/v1, kind: Widget, metadata: {name: it, namespace: $NS}, spec: {keyed: [{name: a, theirs: added}, {name: b}]}}"))
		})
		s.Claim("p: {v: two}")
		s.Hub.Wait(Claim, Ready)
		s.A.Is(widget("it"), `self.spec.keyed == [{"name": "a", "ours": "two", "theirs": "added"}, {"name": "b"}]`, `self.metadata.generation == 3`)
	})
}

func TestAdoption(t *testing.T) {
	inRegions(t, func(s *Scenario) {
		for _, o := range []string{
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: it, namespace: $NS, labels: {team: theirs}}, data: {shared: old, dropped: old, theirs: old}}",
			"{apiVersion: language.example.org/v1, kind: Widget, metadata: {name: it, namespace: $NS}, spec: {tags: {dropped: old}, keyed: [{name: a, theirs: old}]}}",
		} {
			kubectlApply(s, s.A, o)
		}
		composition := func(ifExists string) string {
			return `
resources:
- {name: map, ifExists: ` + ifExists + `, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: it, labels: {added: ours}}, data: "${spec.p.data}"}}
- name: widget
  ifExists: ` + ifExists + `
  template: {apiVersion: language.example.org/v1, kind: Widget, metadata: {name: it}, spec: {tags: "${spec.p.tags}", keyed: [{name: a, ours: added}, {name: b}]}}`
		}
		before := s.A.Get(ConfigMap("it"))
		s.Compose(composition("Fail"))
		s.Claim("p: {data: {shared: new, dropped: old, added: new}, tags: {dropped: old}}")
		s.Hub.Wait(Claim, Because("Synced", "Conflict", "ifExists: Adopt"))
		s.A.Is(ConfigMap("it"), Unchanged(before))

		s.Compose(composition("Adopt"))
		s.Hub.Wait(Claim, Ready)
		s.A.Is(ConfigMap("it"), Same(before), `self.data == {"shared": "new", "dropped": "old", "theirs": "old", "added": "new"}`)

		// What one claim has adopted, another cannot.
		s.NamedClaim("rival", "p: {data: {shared: rival}, tags: {}}")
		s.Hub.Wait("test.example.org/v1/Thing/$NS/rival", Because("Synced", "Conflict", "another claim"))
		s.Hub.Delete("test.example.org/v1/Thing/$NS/rival")
		s.Hub.WaitGone("test.example.org/v1/Thing/$NS/rival")

		s.Claim("p: {data: {shared: new, added: new}, tags: {}}")
		s.Hub.Wait(Claim, Ready)
		s.A.Is(ConfigMap("it"), `self.data == {"shared": "new", "theirs": "old", "added": "new"}`)
		s.A.Is(widget("it"), `self.spec.tags == {} && self.spec.keyed.size() == 2`)

		s.Hub.Delete(Claim)
		s.Hub.WaitGone(Claim)
		const unmarked = `!self.metadata.annotations.exists(k, k.startsWith("hubsync.dev/")) && !has(self.metadata.ownerReferences)`
		s.A.Is(ConfigMap("it"), Same(before), unmarked, `self.data == {"shared": "new", "theirs": "old"}`, `self.metadata.labels == {"team": "theirs"}`)
		s.A.Is(widget("it"), unmarked, `self.spec.keyed == [{"name": "a", "theirs": "old"}]`)
	})
}

// kubectlApply creates an object as client-side "kubectl apply" does.
func kubectlApply(s *Scenario, v View, text string) {
	s.T.Helper()
	body, err := yaml.YAMLToJSON([]byte(s.Expand(text)))
	Must(s.T, err)
	o := &unstructured.Unstructured{}
	Must(s.T, o.UnmarshalJSON(body))
	o.SetAnnotations(map[string]string{corev1.LastAppliedConfigAnnotation: string(body)})
	client, err := dynamic.NewForConfig(v.Config)
	Must(s.T, err)
	resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
	_, err = client.Resource(resource).Namespace(s.NS).Create(s.T.Context(), o, metav1.CreateOptions{FieldManager: "kubectl-client-side-apply"})
	Must(s.T, err)
}
