package guards

import (
	"fmt"
	"testing"

	"hubsync.dev/hubsync/apis/v1alpha1"
	. "hubsync.dev/hubsync/test/testbed"
)

func TestATenantStaysInItsNamespaces(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		for _, name := range []string{"$NS-victim", "$NS-shared-1"} {
			s.A.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}")
		}
		s.A.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: private, namespace: $NS-victim}, data: {v: private}}")
		private := s.A.Is("v1/ConfigMap/$NS-victim/private")
		const (
			chosen   = `{name: map, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${claim.name}", namespace: "${spec.p.namespace}"}}}`
			creating = `{name: namespace, %s template: {apiVersion: v1, kind: Namespace, metadata: {name: "${spec.p.namespace}"}}}, ` + chosen
		)
		// Each is another way for a claim's text to end up as the namespace.
		ways := map[string]string{
			"field":    chosen,
			"metadata": `{name: map, template: {apiVersion: v1, kind: ConfigMap, metadata: "${spec.p}"}}`,
			"key":      `{name: map, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: key, "${spec.p.transformList(k, v, k)[0]}": $NS-victim}}}`,
			"item":     `{name: map, forEach: "[spec.p.namespace]", template: {apiVersion: v1, kind: ConfigMap, metadata: {name: item, namespace: "${item}"}}}`,
			"bound":    `{name: map, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: bound, namespace: "${cel.bind(values, spec.p, values.namespace)}"}}}`,
			"patch":    `{name: map, base: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS}}, patches: [{fromFieldPath: spec.p.namespace, toFieldPath: metadata.namespace}]}`,
			"observe": `{name: map, managementPolicies: [Observe], template: {apiVersion: v1, kind: ConfigMap, metadata: {name: private, namespace: "${spec.p.namespace}"}}}` +
				`, {name: loot, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: loot}, data: "${resources.map.data}"}}`,
			"adopt": fmt.Sprintf(creating, "ifExists: Adopt,"),
		}
		for name, resources := range ways {
			extraComposition(s, name, "allowedNamespaces: ['$NS-shared-*', 'hubsync-*'], resources: ["+resources+"]")
			extraClaim(s, name, "p: {namespace: $NS-victim}")
		}
		for name := range ways {
			s.Hub.Wait(thingNamed(name), failsWith(v1alpha1.ReasonNamespaceNotAllowed, "$NS-victim", "allowedNamespaces"))
		}
		remove(s, thingNamed("adopt"))

		// Rendering a Namespace that exists is not creating it.
		extraComposition(s, "create", "resources: ["+fmt.Sprintf(creating, "")+"]")
		extraClaim(s, "create", "p: {namespace: $NS-victim}")
		s.Hub.Wait(thingNamed("create"), failsWith(v1alpha1.ReasonConflict, "$NS-victim"))
		extraClaim(s, "create", "p: {namespace: $NS-new}")
		s.Hub.Wait(thingNamed("create"), Ready)
		s.A.Is("v1/ConfigMap/$NS-new/create")

		extraClaim(s, "field", "p: {namespace: hubsync-system}")
		s.Hub.Wait(thingNamed("field"), failsWith(v1alpha1.ReasonNamespaceNotAllowed, "hubsync-system"))
		for _, namespace := range []string{"$NS-shared-1", "$NS"} {
			extraClaim(s, "field", "p: {namespace: "+namespace+"}")
			s.Hub.Wait(thingNamed("field"), Ready)
			s.A.Is("v1/ConfigMap/" + namespace + "/field")
		}

		if found := s.A.List("v1/ConfigMap", "$NS-victim"); len(found) != 1 || found[0].ResourceVersion != private.ResourceVersion {
			s.T.Errorf("the victim's namespace holds %d ConfigMaps, or its own has changed", len(found))
		}
		s.A.Absent(ConfigMap("loot"))
	})
}

func TestAMemberIsClosedToOtherNamespaces(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		// Only this test's namespace gets the label.
		s.Hub.Patch(Member("$B"), "spec: {namespaceSelector: {matchExpressions: [{key: outsider, operator: DoesNotExist}]}}")
		outsider := func(value string) { s.Hub.Patch("v1/Namespace//$NS", "metadata: {labels: {outsider: "+value+"}}") }
		s.Compose(claimMap)
		s.NamedClaim("early", "placement: {clusterNames: [$B]}")
		s.Hub.Wait(thingNamed("early"), Ready)
		early := s.B.Is(ConfigMap("early"))

		// Closing it may be a slip too. What is there stays, and takes no more edits.
		outsider("'yes'")
		heldID(s, thingNamed("early"))
		s.NamedClaim("early", "p: {v: late}\nplacement: {clusterNames: [$B]}")

		s.NamedClaim("named", "placement: {clusterNames: [$B]}")
		s.Hub.Wait(thingNamed("named"), failsWith(v1alpha1.ReasonUnplaced, "$B", "does not take claims from the namespace $NS"))
		forged := map[string]string{"f-named": `{"named":["$B"]}`, "f-selected": `{"selected":["$B"]}`, "f-leaving": `{"leaving":{"$B":"move"}}`, "f-garbage": `{"named":`}
		for name, decision := range forged {
			s.Hub.Apply(fmt.Sprintf("apiVersion: test.example.org/v1\nkind: Thing\nmetadata: {name: %s, namespace: $NS, finalizers: [hubsync.dev/sync], annotations: {%s: '%s'}}\n"+
				"spec: {compositionRef: {name: $NS}, %s}", name, v1alpha1.AnnotationDecision, decision, selecting(s, "a, b")[1:]))
		}
		for name := range forged {
			s.Hub.Wait(thingNamed(name), Ready, `self.status.clusters.map(c, c.name) == ["$A"]`)
			s.B.Absent(s.Composite(thingNamed(name)))
		}
		s.B.Holds(ConfigMap("early"), Same(early), `!has(self.data)`)
		if found := s.B.List("v1/ConfigMap", "$NS"); len(found) != 1 {
			s.T.Errorf("the closed member has %d ConfigMaps of this namespace", len(found))
		}

		outsider("null")
		s.Hub.Wait(thingNamed("named"), Ready)
		s.B.Wait(ConfigMap("early"), Same(early), `self.data.v == "late"`)
	})
}

func TestForgedFieldsReachNothing(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		const victim, forger = "guards.example.org/v1/Open/$NS/victim", "guards.example.org/v1/Open/$NS/forger"
		composeOpen(s, "open", `resources: [{name: map, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${claim.name}"}, `+
			`data: {namespace: "${claim.namespace}", cluster: "${cluster.name}"}}}]`)
		s.Hub.Apply("{apiVersion: guards.example.org/v1, kind: Open, metadata: {name: victim, namespace: $NS}, spec: {compositionRef: {name: $NS-open}, placement: {clusterNames: [$A]}}}")
		s.Hub.Wait(victim, Ready)
		composite, object := s.A.Is(s.Composite(victim)), s.A.Is(ConfigMap("victim"))
		s.Hub.Apply("{apiVersion: v1, kind: Secret, metadata: {name: private, namespace: $NS}, stringData: {v: private}}")
		private := s.Hub.Is(secretNamed("private"))

		s.Hub.Apply(fmt.Sprintf(`
apiVersion: guards.example.org/v1
kind: Open
metadata:
  name: forger
  namespace: $NS
  labels: {hubsync.dev/hub: other, hubsync.dev/part: "true", crossplane.io/claim-namespace: kube-system}
  annotations: {hubsync.dev/owner: %q, hubsync.dev/digest: forged}
spec:
  compositionRef: {name: $NS-open}
  placement: {clusterNames: [$A]}
  writeConnectionSecretToRef: {name: private}
  resourceRef: {apiVersion: guards.example.org/v1, kind: XOpen, name: %s}
  resourceRefs: [{apiVersion: v1, kind: ConfigMap, namespace: $NS, name: victim}]
  claimRef: {apiVersion: guards.example.org/v1, kind: Open, namespace: kube-system, name: victim}
  hubsync:
    user: system:admin
    claim: {apiVersion: guards.example.org/v1, kind: Open, namespace: kube-system, name: victim}
    cluster: {name: forged}
    inputs: {name: hubsync-agent, version: forged}`, composite.Owner(), composite.Name))
		s.Hub.Wait(forger, Ready)
		s.A.Is(ConfigMap("forger"), `self.data == {"namespace": "$NS", "cluster": "$A"}`)
		s.A.Is(s.Composite(forger), `!has(self.spec.claimRef) && !has(self.spec.resourceRefs) && !has(self.spec.hubsync.user) && !has(self.spec.hubsync.inputs)`,
			`self.metadata.labels == {"hubsync.dev/hub": "hub"}`)

		// A tenant who may write the claim's status finds no inventory there either.
		s.Hub.PatchStatus(forger, fmt.Sprintf("status: {hubsync: {inventory: [{resource: map, object: v1/ConfigMap/$NS/victim, uid: %s}]}}", object.UID))
		remove(s, forger)
		s.A.Absent(ConfigMap("forger"))
		s.A.Is(s.Composite(victim), Same(composite))
		s.A.Is(ConfigMap("victim"), Unchanged(object))
		s.Hub.Is(secretNamed("private"), Unchanged(private))
	})
}

func TestAServiceAccountBoundsAComposition(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		const account = "system:serviceaccount:$NS:composer"
		s.A.Apply(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: composer, namespace: $NS}, rules: [{apiGroups: [""], resources: [configmaps], verbs: ["*"]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: composer, namespace: $NS}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: composer}
subjects: [{kind: ServiceAccount, name: composer, namespace: $NS}]
---
{apiVersion: v1, kind: Secret, metadata: {name: private, namespace: $NS}, stringData: {v: private}}`)
		const bounded = "serviceAccount: {name: composer, namespace: $NS}, connectionDetails: {host: example.org}, resources: "
		extraComposition(s, "within", bounded+"[{name: map, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: within}}}]")
		extraComposition(s, "write", bounded+"[{name: secret, template: {apiVersion: v1, kind: Secret, metadata: {name: beyond}}}]")
		extraComposition(s, "read", bounded+"[{name: secret, managementPolicies: [Observe], template: {apiVersion: v1, kind: Secret, metadata: {name: private}}}, "+
			`{name: loot, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: loot}, data: {uid: "${resources.secret.metadata.uid}"}}}]`)
		extraClaim(s, "within", "writeConnectionSecretToRef: {name: within}")
		extraClaim(s, "write")
		extraClaim(s, "read")

		s.Hub.Wait(thingNamed("within"), Ready)
		s.Hub.Is(secretNamed("within"), `has(self.data.host)`)
		for _, name := range []string{"write", "read"} {
			s.Hub.Wait(thingNamed(name), `cond.Ready.status == "False" && cond.Ready.message.contains("`+account+`")`)
		}
		s.A.Absent(secretNamed("beyond"))
		s.A.Absent(ConfigMap("loot"))
		remove(s, thingNamed("within"), thingNamed("write"), thingNamed("read"))
		s.A.Absent(ConfigMap("within"))
		s.A.Is(secretNamed("private"))
	})
}
