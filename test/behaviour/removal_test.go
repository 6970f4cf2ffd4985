package behaviour

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"hubsync.dev/hubsync/sync/kube"
	. "hubsync.dev/hubsync/test/testbed"
)

func TestRemovalsFlowDown(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		s.Compose(`
resources:
- name: role
  template:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: it, labels: "${claim.labels}", annotations: "${claim.annotations}"}
    rules: [{apiGroups: [""], resources: [pods], verbs: "${spec.p.verbs}"}]
- name: map
  base: {apiVersion: v1, kind: ConfigMap, metadata: {name: it}}
  patches:
  - {fromFieldPath: spec.p.keys, toFieldPath: data}
  - {fromFieldPath: spec.p.field, toFieldPath: "metadata.labels[field]"}`)
		claim := func(metadata, p string) {
			s.Hub.Apply(`{apiVersion: test.example.org/v1, kind: Thing, metadata: {name: it, namespace: $NS, ` + metadata + `},
  spec: {compositionRef: {name: $NS}, placement: {clusterNames: [$A]}, p: ` + p + `}}`)
			s.Hub.Wait(Claim, Ready)
		}
		const role = "rbac.authorization.k8s.io/v1/Role/$NS/it"
		claim(`labels: {a: x, b: x, argocd.argoproj.io/instance: x}, annotations: {c: x, kubectl.kubernetes.io/last-applied-configuration: "{}"}`,
			`{verbs: [get, list], field: x, keys: {k: x, j: x}}`)
		s.A.Is(s.Composite(Claim), `self.metadata.labels == {"a": "x", "b": "x", "hubsync.dev/hub": "hub"}`, `!self.metadata.annotations.exists(k, k.contains("last-applied"))`)
		s.A.Is(role, `self.metadata.labels.b == "x" && self.metadata.annotations.c == "x"`)

		claim(`labels: {a: x}`, `{verbs: [get], keys: {k: x}}`)
		const unmarked = `!("b" in self.metadata.labels) && !("c" in self.metadata.annotations)`
		s.Hub.Is(Claim, unmarked, `self.spec.p == {"verbs": dyn(["get"]), "keys": dyn({"k": "x"})}`)
		s.A.Is(s.Composite(Claim), unmarked, `self.spec.p == {"verbs": dyn(["get"]), "keys": dyn({"k": "x"})}`)
		s.A.Is(role, unmarked, `self.rules[0].verbs == ["get"]`)
		s.A.Is(ConfigMap("it"), `self.data == {"k": "x"}`, `!("field" in self.metadata.labels)`)

		// The last key of a map that has no schema, which the API server would leave as null.
		claim(`labels: {a: x}`, `{verbs: [get], keys: {k: x}}`)
		s.Hub.Patch(Claim, "spec: {p: {keys: {k: null}}}")
		s.Hub.Wait(Claim, Ready)
		s.A.Is(s.Composite(Claim), `self.spec.p.keys == {}`)
		s.A.Is(ConfigMap("it"), `!has(self.data)`)
	})
}

// triggers stands in for a provider's CRD, whose tags are a required map.
const triggers = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: triggers.glue.aws.upbound.io}
spec:
  group: glue.aws.upbound.io
  scope: Cluster
  names: {kind: Trigger, plural: triggers}
  versions:
  - name: v1beta1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              forProvider:
                type: object
                required: [tags]
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  tags: {type: object, additionalProperties: {type: string}}
`

func TestTagRemoval(t *testing.T) {
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join("../../../shared/corpus/tag-removal", name))
		if err != nil {
			t.Skip("the corpus is not beside the project")
		}
		return strings.NewReplacer("apiextensions.crossplane.io/v1", "hubsync.dev/v1alpha1", "kind: CompositeResourceDefinition", "kind: ClaimDefinition").Replace(string(data))
	}
	definition, composition, claim := read("definition.yaml"), read("composition.yaml"), read("claim.yaml")
	stage.Each(t, func(s *Scenario) {
		const ref = "dataservices.example.org/v1alpha1/AWSGlueTrigger/$NS/ateam-glue-test-trigger-instance1"
		s.A.Apply(triggers)
		s.Hub.Apply(definition + "\n---\n" + composition)
		placed := strings.Replace(claim, "upbound-system", "$NS", 1) + "\n  placement: {clusterNames: [$A]}\n"
		tags := func(want string) {
			s.T.Helper()
			s.A.Wait(s.Composite(ref), "self.spec.parameters.tags"+want)
			var triggers []*kube.Object
			Eventually(s.T, func() error {
				if triggers = s.A.List("glue.aws.upbound.io/v1beta1/Trigger", ""); len(triggers) != 1 {
					return os.ErrNotExist
				}
				return nil
			})
			s.A.Wait(triggers[0].Ref().Encode(), "self.spec.forProvider.tags"+want)
			s.Hub.Wait(ref, `cond.Synced.status == "True"`, "self.spec.parameters.tags"+want)
		}
		s.Hub.Apply(placed)
		tags(".size() == 3")
		s.Hub.Apply(regexp.MustCompile(`(?m)^ +test: new_tag\n`).ReplaceAllString(placed, ""))
		tags(`.all(k, k.startsWith("example.org/"))`)
		s.Hub.Patch(ref, "spec: {parameters: {tags: {example.org/deployment-id: null, example.org/asset-id: null}}}")
		tags(" == {}")
	})
}

func TestLastKeyOfARequiredMap(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		const trigger = "glue.aws.upbound.io/v1beta1/Trigger//$NS"
		s.B.Apply(triggers)
		s.Compose(`
resources:
- name: trigger
  template: {apiVersion: glue.aws.upbound.io/v1beta1, kind: Trigger, metadata: {name: $NS}, spec: {forProvider: {tags: "${spec.?p.orValue({})}"}}}`)
		s.Claim("p: {a.b/c: x}\nplacement: {clusterNames: [$B]}")
		first := s.B.Wait(trigger, `self.spec.forProvider.tags.size() == 1`)
		s.Claim("placement: {clusterNames: [$B]}")
		emptied := s.B.Wait(trigger, `self.spec.forProvider.tags == {}`, Same(first), `self.metadata.annotations["hubsync.dev/digest"] != "`+first.Digest()+`"`)
		s.B.Holds(trigger, Unchanged(emptied))
	})
}

func TestPastedManifests(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		const account = "v1/ServiceAccount/$NS/pasted"
		pasted := func(label string) {
			s.Template(`
resources:
- name: pasted
  template:
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: pasted
      namespace: $NS
      uid: 0f0e9c5e-0000-4000-8000-000000000000
      resourceVersion: "4711"
      creationTimestamp: "2024-01-01T00:00:00Z"
      labels: {edition: ` + label + `}
      annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}"}
      ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: elsewhere, uid: 0f0e9c5e-0000-4000-8000-000000000001}]
      managedFields: [{manager: kubectl, operation: Update, apiVersion: v1, fieldsType: FieldsV1, fieldsV1: {"f:secrets": {}}}]
    secrets: []
    imagePullSecrets: []
    status: {}`)
			s.Hub.Wait(Template, Ready)
		}
		pasted("first")
		s.A.Is(account, `!self.metadata.annotations.exists(k, k.contains("last-applied"))`, `self.metadata.ownerReferences.map(o, o.kind) == ["TemplateInstance"]`)
		s.A.Patch(account, "{secrets: [{name: theirs}], imagePullSecrets: [{name: theirs}]}")
		pasted("second")
		s.A.Is(account, `self.metadata.labels.edition == "second"`, `self.secrets[0].name == "theirs" && self.imagePullSecrets[0].name == "theirs"`)
	})
}
