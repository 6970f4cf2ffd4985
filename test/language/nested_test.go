package language

import (
	"testing"

	. "hubsync.dev/hubsync/test/testbed"
)

func TestNestedComposites(t *testing.T) {
	const (
		leaf   = "language.example.org/v1/Widget/$NS-made/leaf"
		inner  = "$NS.example.org/v1/XPart//$NS-inner"
		middle = "$NS.example.org/v1/XPart//$NS-middle"
		passOn = `
  connectionDetails: [{name: password, type: FromConnectionSecretKey, fromConnectionSecretKey: password}]`
		leaves = `
generated: [{name: password}]
connectionDetails: {password: "${generated.password}"}
status: {id: "${resources.leaf.status.id}"}
resources:
- name: secret
  template: {apiVersion: v1, kind: Secret, metadata: {name: leaf, namespace: "${spec.into}"}, stringData: {password: "${generated.password}"}}
- name: leaf
  readyWhen: has(self.status.id)
  template: {apiVersion: language.example.org/v1, kind: Widget, metadata: {name: leaf, namespace: "${spec.into}"}, spec: {note: `
	)
	inRegions(t, func(s *Scenario) {
		defineComposite(s, "Part", "into: {type: string}", "id: {type: string}", "defaultCompositionRef: {name: $NS-leaves}")
		composeKind(s, "Part", "leaves", leaves+"one}}")
		composeKind(s, "Part", "middle", `
status: {id: "${resources.inner.status.id}"}
resources:
- name: inner
  template: {apiVersion: $NS.example.org/v1, kind: XPart, metadata: {name: $NS-inner}, spec: {into: "${spec.into}"}}`+passOn)
		s.Compose(`
status: {s: {id: "${resources.middle.status.id}"}}
resources:
- name: home
  template: {apiVersion: v1, kind: Namespace, metadata: {name: "${claim.namespace}-made"}}
- name: middle
  template:
    apiVersion: $NS.example.org/v1
    kind: XPart
    metadata: {name: $NS-middle}
    spec: {into: "${spec.p.into}", compositionRef: {name: "$NS-${spec.p.?use.orValue('middle')}"}, compositionUpdatePolicy: "${spec.p.?policy}"}` + passOn)

		s.Hub.Apply("{apiVersion: hubsync.dev/v1alpha1, kind: Composition, metadata: {name: $NS-broken}, spec: {compositeTypeRef: {apiVersion: $NS.example.org/v1, kind: XPart}, resources: [{name: empty}]}}")
		s.Hub.Wait(Composition+"-broken", Because("Ready", "Invalid"))

		// Nesting opens the namespaces that a composite above created, and not those of another.
		s.Template("resources: [{name: theirs, template: {apiVersion: v1, kind: Namespace, metadata: {name: $NS-theirs}}}]")
		s.Hub.Wait(Template, Ready)
		s.Claim("p: {into: $NS-theirs}")
		s.Hub.Wait(Claim, Because("Synced", "NamespaceNotAllowed", "$NS-theirs"))
		s.A.Absent("v1/Secret/$NS-theirs/leaf")

		s.Claim("p: {into: $NS-made, policy: Manual}")
		s.Hub.Wait(Claim, Because("Synced", "RenderFailed", "latest revision", "compositionUpdatePolicy"))

		// A broken Composition stops only the composite that chooses it.
		s.Claim("p: {into: $NS-made, use: broken}")
		s.Hub.Wait(Claim, Because("Synced", "InvalidComposition", "resources[middle]", "$NS-broken"))
		s.A.Is(middle, `self.spec.compositionRef.name == "$NS-middle"`)

		s.Claim("p: {into: $NS-made}\nwriteConnectionSecretToRef: {name: connection}")
		s.Hub.Wait(Claim, Because("Ready", "NotReady", "Widget", "readyWhen"))
		s.A.PatchStatus(leaf, "status: {id: deep}")
		s.Hub.Wait(Claim, Ready, `self.status.s.id == "deep"`)
		password := textOf(s, s.A.Is("v1/Secret/$NS-made/leaf"), "password")
		s.Hub.Wait(secret("connection"), holdsText("password", password))

		composeKind(s, "Part", "leaves", leaves+"two}}")
		s.A.Wait(leaf, `self.spec.note == "two"`)
		s.A.Is("v1/Secret/$NS-made/leaf", holdsText("password", password))

		s.A.Patch(leaf, "metadata: {finalizers: [example.org/slow]}")
		s.Hub.Delete(Claim)
		s.Hub.Wait(Claim, Because("Ready", "Deleting", "Widget", "example.org/slow"))
		s.A.Is(middle)
		s.A.Patch(leaf, "metadata: {finalizers: null}")
		s.Hub.WaitGone(Claim)
		for _, ref := range []string{leaf, inner, middle, "v1/Secret/$NS-made/leaf"} {
			s.A.Absent(ref)
		}
		for _, o := range s.A.List("v1/Secret", "hubsync-system") {
			if owner := o.Owner(); owner == s.Hub.Ref(inner).ID().Encode() || owner == s.Hub.Ref(middle).ID().Encode() {
				s.T.Errorf("%s is left behind", o.Ref())
			}
		}
	})
}
