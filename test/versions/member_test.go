package versions

import (
	"fmt"
	"testing"

	"hubsync.dev/hubsync/sync/composite"
	. "hubsync.dev/hubsync/test/testbed"
)

// operatorCRD is the member's own. The test plays its controller.
const operatorCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: xdisks.$NS.example.org}
spec:
  group: $NS.example.org
  scope: Cluster
  names: {kind: XDisk, plural: xdisks}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, properties: {
      spec: {type: object, x-kubernetes-preserve-unknown-fields: true}, status: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}
`

func TestAMemberComposesByItself(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		defineDisks(s, "  composedBy: Member\n  connectionSecretKeys: [password]\n  versions:"+diskV1+referenceable)
		const connection = ", writeConnectionSecretToRef: {name: conn}"
		claimDisk(s, "v1", "size: 1, legacy: a"+connection)
		s.Hub.Wait(disk("v1"), Because("Synced", "UnknownKind", "XDisk"))
		s.A.Absent(xdiskCRD)

		s.A.Apply(operatorCRD)
		xdisk, crd := s.Composite(disk("v1")), s.A.Wait(xdiskCRD, `cond.Established.status == "True"`)
		live := s.A.Wait(xdisk, `self.spec.size == 1 && self.spec.all(k, k in ["size", "legacy", "writeConnectionSecretToRef"])`, `!has(self.metadata.finalizers)`)
		s.Hub.Wait(disk("v1"), `cond.Synced.status == "True" && cond.Ready.status == "False"`)

		secret := composite.ConnectionSecret(live.ID())
		publish := func(password string) {
			s.A.Apply("{apiVersion: v1, kind: Secret, metadata: {name: " + secret + ", namespace: hubsync-system}, stringData: {private: x, password: " + password + "}}")
		}
		report := func(ready string) {
			s.A.PatchStatus(xdisk, fmt.Sprintf(`status: {where: north, conditions: [
				{type: Ready, status: "%s", reason: Creating, message: waits for a volume, observedGeneration: %d, lastTransitionTime: "2026-01-01T00:00:00Z"},
				{type: Own, status: "True", reason: Own, lastTransitionTime: "2026-01-01T00:00:00Z"}]}`, ready, s.A.Get(xdisk).Generation))
		}
		s.A.Is(xdisk, `self.spec.writeConnectionSecretToRef == {"namespace": "hubsync-system", "name": "`+secret+`"}`)
		publish("one")
		s.A.Patch(xdisk, `{metadata: {finalizers: [example.org/operator]}, spec: {resourceRefs: [{name: volume}], compositionRevisionRef: {name: fast-1},
			compositionRef: {name: fast}, compositionSelector: {matchLabels: {a: b}}, compositionUpdatePolicy: Automatic, compositionRevisionSelector: {matchLabels: {c: d}}}}`)
		report("False")
		s.Hub.Wait(disk("v1"), `self.spec.compositionRef.name == "fast" && self.spec.compositionUpdatePolicy == "Automatic"`,
			`self.spec.compositionSelector.matchLabels.a == "b" && self.spec.compositionRevisionSelector.matchLabels.c == "d"`,
			`!has(self.spec.compositionRevisionRef)`, `self.status.where == "north" && cond.Ready.status == "False"`)
		report("False")
		s.Hub.Wait(disk("v1"), `self.status.clusters[0].message.contains("waits for a volume")`)
		report("True")
		s.Hub.Wait(disk("v1"), Ready, `!has(cond.Own) && self.status.clusters[0].revision == "fast-1"`)
		s.Hub.Wait("v1/Secret/$NS/conn", `self.data == {"password": base64.encode(b"one")}`)
		publish("two")
		s.Hub.Wait("v1/Secret/$NS/conn", `self.data == {"password": base64.encode(b"two")}`)

		// The author's word wins, and what is the member's stays.
		claimDisk(s, "v1", "size: 2, compositionRef: {name: slow}"+connection)
		s.A.Wait(xdisk, Same(live), `self.spec.size == 2 && !has(self.spec.legacy) && self.spec.compositionRef.name == "slow" && has(self.spec.resourceRefs)`)
		s.Hub.Wait(disk("v1"), `cond.Ready.status == "False"`)
		report("True")
		s.Hub.Wait(disk("v1"), Ready)

		s.Hub.Delete(disk("v1"))
		s.A.Wait(xdisk, `has(self.metadata.deletionTimestamp)`)
		s.Hub.Wait(disk("v1"), `cond.Ready.status == "False"`)
		s.A.Patch(xdisk, "metadata: {finalizers: null}")
		s.Hub.WaitGone(disk("v1"))
		s.Hub.Absent("v1/Secret/$NS/conn")
		s.Hub.Delete(diskDefinition)
		s.Hub.WaitGone(diskDefinition)
		s.A.Holds(xdiskCRD, Unchanged(crd))
	})
}
