// Package guards tests what docs/guarantees.md promises, on real API servers and in both modes.
package guards

import (
	"fmt"
	"strings"
	"testing"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/local"
	"hubsync.dev/hubsync/sync/kube"
	. "hubsync.dev/hubsync/test/testbed"
)

var stage = NewStage(local.Options{})

func TestMain(m *testing.M) { Main(m) }

// claimMap is a composition whose ConfigMap has the claim's name and holds its spec.p.
const claimMap = `
resources:
- name: map
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${claim.name}"}, data: "${spec.?p}"}
`

// mapResource is one item of resources: a ConfigMap in the test's namespace. fields are further ones of the resource.
func mapResource(name string, fields ...string) string {
	return fmt.Sprintf("\n- {name: %s, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s, namespace: $NS}, data: {key: value}}, %s}", name, strings.Join(fields, ", "))
}

func thingNamed(name string) string { return "test.example.org/v1/Thing/$NS/" + name }

func secretNamed(name string) string { return "v1/Secret/$NS/" + name }

func templateNamed(name string) string { return "hubsync.dev/v1alpha1/ClusterTemplate//" + name }

// selecting is a placement that selects these sides of the scenario's pair of members.
func selecting(s *Scenario, sides string, fields ...string) string {
	return fmt.Sprintf("\nplacement: {clusterSelector: {matchLabels: {pair: %s}, matchExpressions: [{key: side, operator: In, values: [%s]}]}, %s}",
		strings.ToLower(string(s.Mode)), sides, strings.Join(fields, ", "))
}

// annotate sets an annotation, or removes it if value is empty.
func annotate(v View, ref, key, value string) {
	text := "null"
	if value != "" {
		text = fmt.Sprintf("%q", value)
	}
	v.Patch(ref, fmt.Sprintf("metadata: {annotations: {%s: %s}}", key, text))
}

// failsWith is the expression for a claim or template that is not Ready for a reason.
func failsWith(reason string, words ...string) string { return Because("Ready", reason, words...) }

// nothingHeld is the expression for a status without held removals.
const nothingHeld = `!has(self.status.heldRemovals)`

// heldID waits until exactly one removal is held at the present generation, and returns its id.
func heldID(s *Scenario, ref string, expressions ...string) string {
	s.T.Helper()
	o := s.Hub.Wait(ref, append(expressions, Because("Synced", v1alpha1.ReasonRemovalHeld, "hubsync approve"), `self.status.heldRemovals.size() == 1`)...)
	doc, err := kube.Decode[struct {
		Status v1alpha1.SyncStatus `json:"status"`
	}](o)
	Must(s.T, err)
	return doc.Status.HeldRemovals[0].ID
}

// extraComposition applies a further Composition for Things, named $NS-<suffix>. spec is in flow style, without its braces.
func extraComposition(s *Scenario, suffix, spec string) {
	s.T.Helper()
	s.Hub.Apply("{apiVersion: hubsync.dev/v1alpha1, kind: Composition, metadata: {name: $NS-" + suffix +
		"}, spec: {compositeTypeRef: {apiVersion: test.example.org/v1, kind: XThing}, " + spec + "}}")
}

// extraClaim applies a Thing on A that uses the Composition of extraComposition with the same name.
func extraClaim(s *Scenario, name string, fields ...string) {
	s.T.Helper()
	s.Hub.Apply(fmt.Sprintf("{apiVersion: test.example.org/v1, kind: Thing, metadata: {name: %s, namespace: $NS}, "+
		"spec: {compositionRef: {name: $NS-%[1]s}, placement: {clusterNames: [$A]}, %s}}", name, strings.Join(fields, ", ")))
}

// remove deletes objects on the hub, and waits until they are gone.
func remove(s *Scenario, refs ...string) {
	s.T.Helper()
	for _, ref := range refs {
		s.Hub.Delete(ref)
	}
	for _, ref := range refs {
		s.Hub.WaitGone(ref)
	}
}

func jsonOf(s *Scenario, m map[string]any) string {
	s.T.Helper()
	text, err := kube.Encode(m)
	Must(s.T, err)
	return string(text)
}

// opens is a claim API that keeps whatever its author writes. It is also the kind that tests nest:
// a nested composite is offered every Composition of its kind, and some of those for Things are broken.
const opens = `
apiVersion: hubsync.dev/v1alpha1
kind: ClaimDefinition
metadata: {name: xopens.guards.example.org}
spec:
  group: guards.example.org
  names: {kind: XOpen, plural: xopens}
  claimNames: {kind: Open, plural: opens}
  versions:
  - name: v1
    served: true
    referenceable: true
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}
`

// composeOpen is extraComposition for Opens.
func composeOpen(s *Scenario, suffix, spec string) {
	s.T.Helper()
	s.Hub.Apply(opens + "---\n{apiVersion: hubsync.dev/v1alpha1, kind: Composition, metadata: {name: $NS-" + suffix +
		"}, spec: {compositeTypeRef: {apiVersion: guards.example.org/v1, kind: XOpen}, " + spec + "}}")
	s.Hub.Wait(Composition+"-"+suffix, Ready)
}
