package behaviour

import (
	"testing"

	"hubsync.dev/hubsync/apis/v1alpha1"
	. "hubsync.dev/hubsync/test/testbed"
)

const fiveObjects = oneMap + `
- {name: secret, template: {apiVersion: v1, kind: Secret, metadata: {name: "${claim.name}"}, stringData: {a: b}}}
- {name: account, template: {apiVersion: v1, kind: ServiceAccount, metadata: {name: "${claim.name}"}}}
- name: role
  template: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: "${claim.name}"}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
- name: binding
  template:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: "${claim.name}"}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "${resources.role.metadata.name}"}
    subjects: [{kind: ServiceAccount, name: "${claim.name}"}]
`

// TestRequestCounts has the user's own write in each count for the hub.
func TestRequestCounts(t *testing.T) {
	stage.Alone(t, func(s *Scenario) {
		s.Compose(fiveObjects)
		s.Hub.Patch(Composition, "metadata: {labels: {for: $NS}}")
		s.NamedClaim("first", "") // the CRD and the revision go once
		s.Hub.Wait("test.example.org/v1/Thing/$NS/first", Ready)
		s.Quiet()
		costs := func(step string, push, agent, member, hubReads int) {
			s.T.Helper()
			onHub, onMember := s.Quiet()
			hub := map[v1alpha1.Mode]int{v1alpha1.ModePush: push, v1alpha1.ModeAgent: agent}[s.Mode]
			if 1+len(onHub) > hub || len(onHub)-len(Writes(onHub)) > hubReads {
				s.T.Errorf("%s may take %d requests on the hub, and took the user's and %v", step, hub, onHub)
			}
			if len(onMember) > member || len(Writes(onMember)) != len(onMember) {
				s.T.Errorf("%s may take %d writes on the member, and took %v", step, member, onMember)
			}
		}

		s.Hub.Apply(`{apiVersion: test.example.org/v1, kind: Thing, metadata: {name: it, namespace: $NS},
  spec: {p: {a: one}, compositionSelector: {matchLabels: {for: $NS}}, placement: {clusterNames: [$A]}}}`)
		s.Hub.Wait(Claim, Ready)
		costs("create", 3, 5, 7, 0)

		s.Hub.Patch(Claim, "spec: {p: {a: two}}")
		s.Hub.Wait(Claim, Ready)
		costs("update", 2, 4, 3, 0)

		s.A.Patch(ConfigMap("it"), "{metadata: {annotations: {theirs: x}}, data: {theirs: x}}")
		costs("another manager's fields, and rest", 1, 1, 0, 0)

		s.Hub.Delete(Claim)
		s.Hub.WaitGone(Claim)
		costs("delete", 3, 6, 7, 1)
	})
}
