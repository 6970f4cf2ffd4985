// Package language tests the composition language and the examples, on real API servers and in both modes.
package language

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"hubsync.dev/hubsync/deploy/local"
	"hubsync.dev/hubsync/sync/kube"
	. "hubsync.dev/hubsync/test/testbed"
)

var stage = NewStage(local.Options{})

func TestMain(m *testing.M) { Main(m) }

// widgets is a custom kind with every sort of list and map.
const widgets = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.language.example.org}
spec:
  group: language.example.org
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          spec:
            type: object
            properties:
              note: {type: string}
              tags: {type: object, additionalProperties: {type: string}}
              keyed:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items: {type: object, required: [name], properties: {name: {type: string}, ours: {type: string}, theirs: {type: string}}}
              atomic:
                type: array
                items: {type: object, properties: {name: {type: string}, ours: {type: string}, theirs: {type: string}}}
`

func widget(name string) string { return "language.example.org/v1/Widget/$NS/" + name }
func secret(name string) string { return "v1/Secret/$NS/" + name }

// inRegions is stage.Each, with A in the region eu and B in us, and with Widgets on A.
func inRegions(t *testing.T, test func(*Scenario)) {
	t.Helper()
	stage.Each(t, func(s *Scenario) {
		s.Hub.Patch(Member("$A"), "{metadata: {labels: {region: eu}}, spec: {values: {zone: eu-1}}}")
		s.Hub.Patch(Member("$B"), "{metadata: {labels: {region: us}}, spec: {values: {zone: us-1}}}")
		s.A.Apply(widgets)
		s.A.Wait("apiextensions.k8s.io/v1/CustomResourceDefinition//widgets.language.example.org", `cond.Established.status == "True"`)
		test(s)
	})
}

// defineKind applies a ClaimDefinition in the test's own group, $NS.example.org, given the fields of its spec.
func defineKind(s *Scenario, kind, spec, more string) {
	s.T.Helper()
	defineComposite(s, kind, spec, "", fmt.Sprintf("claimNames: {kind: %s, plural: %ss}\n%s", kind, strings.ToLower(kind), strings.TrimSpace(more)))
}

// defineComposite is defineKind for a kind that has no claims, and has status fields.
func defineComposite(s *Scenario, kind, spec, status, more string) {
	s.T.Helper()
	s.Hub.Apply(fmt.Sprintf(`
apiVersion: hubsync.dev/v1alpha1
kind: ClaimDefinition
metadata: {name: x%[2]ss.$NS.example.org}
spec:
  group: $NS.example.org
  names: {kind: X%[1]s, plural: x%[2]ss}
  versions:
  - name: v1
    served: true
    referenceable: true
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%[3]s}}, status: {type: object, properties: {%[4]s}}}}}
  %[5]s`, kind, strings.ToLower(kind), strings.Join(strings.Fields(spec), " "), status, strings.ReplaceAll(strings.TrimSpace(more), "\n", "\n  ")))
	s.Hub.Wait("hubsync.dev/v1alpha1/ClaimDefinition//x"+strings.ToLower(kind)+"s.$NS.example.org", Ready)
}

// composeKind applies the Composition $NS-<name> for a kind of defineKind.
func composeKind(s *Scenario, kind, name, spec string) {
	s.T.Helper()
	s.Hub.Apply(fmt.Sprintf("apiVersion: hubsync.dev/v1alpha1\nkind: Composition\nmetadata: {name: $NS-%s}\nspec:\n  compositeTypeRef: {apiVersion: $NS.example.org/v1, kind: X%s}\n  %s",
		name, kind, strings.ReplaceAll(strings.TrimSpace(spec), "\n", "\n  ")))
	s.Hub.Wait(Composition+"-"+name, Ready)
}

// claimKind applies a claim of a kind of defineKind, given the fields of its spec, and names it for a View.
func claimKind(s *Scenario, kind, name, spec string) string {
	s.T.Helper()
	s.Hub.Apply(fmt.Sprintf("{apiVersion: $NS.example.org/v1, kind: %s, metadata: {name: %s, namespace: $NS}, spec: {%s}}", kind, name, spec))
	return "$NS.example.org/v1/" + kind + "/$NS/" + name
}

// holdsText is the expression for a Secret with this text under a key.
func holdsText(key, text string) string {
	return fmt.Sprintf(`string(base64.decode(self.data[%q])) == %q`, key, text)
}

func textOf(s *Scenario, o *kube.Object, key string) string {
	s.T.Helper()
	data, err := kube.Data(o)
	Must(s.T, err)
	return string(data[key])
}

// written holds each cluster's writes so far. A proxy gives them only once, and tests share it.
var written = struct {
	sync.Mutex
	on map[*Cluster][]Request
}{on: map[*Cluster][]Request{}}

// writesTo counts hubsync's writes to the paths on A that hold this text.
func writesTo(s *Scenario, path string) (n int) {
	written.Lock()
	defer written.Unlock()
	written.on[s.A.Cluster] = append(written.on[s.A.Cluster], Writes(s.A.Proxy.Requests())...)
	for _, request := range written.on[s.A.Cluster] {
		if strings.Contains(request.Path, s.Expand(path)) {
			n++
		}
	}
	return n
}

// writesNothing checks that hubsync does not write to such a path while do runs, nor for a Moment after.
func writesNothing(s *Scenario, path string, do func()) {
	s.T.Helper()
	before := writesTo(s, path)
	do()
	time.Sleep(Moment)
	if n := writesTo(s, path) - before; n > 0 {
		s.T.Fatalf("%d writes to %s", n, s.Expand(path))
	}
}

// nudge has the composite of the test's claim composed once more.
func nudge(s *Scenario, word string) {
	s.T.Helper()
	s.Hub.Patch(Claim, "metadata: {labels: {nudge: "+word+"}}")
	s.A.Wait(s.Composite(Claim), `self.metadata.labels.nudge == "`+word+`"`, `self.status.hubsync.digest == self.metadata.annotations["hubsync.dev/digest"]`)
}

// rollOut writes the status that a workload's controller would, as these clusters have none.
func rollOut(v View, ref string) {
	o := v.Wait(ref)
	spec, _ := o.Content()["spec"].(map[string]any)
	rest := `conditions: [{type: Available, status: "True"}, {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]`
	if o.GVK.Kind == "StatefulSet" {
		rest = fmt.Sprint("currentReplicas: ", spec["replicas"])
	}
	v.PatchStatus(ref, fmt.Sprintf("status: {observedGeneration: %d, replicas: %v, updatedReplicas: %[2]v, readyReplicas: %[2]v, availableReplicas: %[2]v, %s}", o.Generation, spec["replicas"], rest))
}
