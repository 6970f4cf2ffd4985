package language

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "hubsync.dev/hubsync/test/testbed"
)

func TestPatchesInBothDirections(t *testing.T) {
	inRegions(t, func(s *Scenario) {
		s.Compose(`
values: {tier: gold}
patchSets: [{name: common, patches: [{fromFieldPath: "metadata.labels[crossplane.io/claim-name]", toFieldPath: metadata.labels.claim}]}]
resources:
- name: widget
  base: {apiVersion: language.example.org/v1, kind: Widget, metadata: {name: it}, spec: {note: "${literal}", keyed: [{name: a, ours: ""}, {name: b, ours: ""}]}}
  readinessChecks: [{type: MatchString, fieldPath: status.phase, matchString: Up}]
  connectionDetails: [{name: id, type: FromFieldPath, fromFieldPath: status.id}, {name: port, type: FromValue, value: "5432"}]
  patches:
  - {type: PatchSet, patchSetName: common}
  - {fromFieldPath: spec.p.size, toFieldPath: "spec.keyed[*].ours", transforms: [{type: math, math: {multiply: 2}}, {type: string, string: {fmt: "%dGi"}}]}
  - {fromFieldPath: spec.p.tags, toFieldPath: spec.tags}
  - {type: ToCompositeFieldPath, fromFieldPath: status.id, toFieldPath: status.s.id}
- name: map
  base: {apiVersion: v1, kind: ConfigMap, metadata: {name: it}}
  patches:
  - {fromFieldPath: status.s.id, toFieldPath: data.id, policy: {fromFieldPath: Required}}
  - {type: FromEnvironmentFieldPath, fromFieldPath: tier, toFieldPath: data.tier}
  - type: CombineFromComposite
    combine: {strategy: string, variables: [{fromFieldPath: spec.claimRef.namespace}, {fromFieldPath: spec.claimRef.name}], string: {fmt: "%s/%s"}}
    toFieldPath: data.claim`)
		s.Claim("p: {size: 2, tags: {a: b}}\nwriteConnectionSecretToRef: {name: connection}")
		s.Hub.Wait(Claim, Because("Ready", "NotReady", "status.phase"))
		s.A.Is(widget("it"), `self.spec.keyed.all(i, i.ours == "4Gi") && self.spec.note == "${literal}" && self.spec.tags.a == "b" && self.metadata.labels.claim == "it"`)
		s.A.Absent(ConfigMap("it"))

		s.A.PatchStatus(widget("it"), "status: {id: w-1, phase: Up}")
		s.Hub.Wait(Claim, Ready, `self.status.s.id == "w-1"`)
		s.A.Is(ConfigMap("it"), `self.data == {"id": "w-1", "tier": "gold", "claim": "$NS/it"}`)
		s.Hub.Is(secret("connection"), holdsText("id", "w-1"), holdsText("port", "5432"))

		s.Claim("p: {size: 3}")
		s.Hub.Wait(Claim, Ready)
		s.A.Is(widget("it"), `self.spec.keyed.all(i, i.ours == "6Gi") && !has(self.spec.tags)`)
		s.Hub.WaitGone(secret("connection"))
	})
}

// importText runs "hubsync import" on a text, and applies the output to the hub.
func importText(s *Scenario, text string, flags ...string) {
	s.T.Helper()
	file := filepath.Join(s.T.TempDir(), "crossplane.yaml")
	Must(s.T, os.WriteFile(file, []byte(s.Expand(text)), 0o600))
	s.Hub.Apply(s.CLI(append([]string{"import", "-f", file}, flags...)...))
}

func TestAnImportedCompositionOfObjects(t *testing.T) {
	const claim = "$NS.example.org/v1/Site/$NS/it"
	inRegions(t, func(s *Scenario) {
		importText(s, `
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xsites.$NS.example.org}
spec:
  group: $NS.example.org
  names: {kind: XSite, plural: xsites}
  claimNames: {kind: Site, plural: sites}
  versions:
  - name: v1
    served: true
    referenceable: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {title: {type: string}}}
          status: {type: object, properties: {address: {type: string}}}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: $NS}
spec:
  compositeTypeRef: {apiVersion: $NS.example.org/v1, kind: XSite}
  mode: Pipeline
  pipeline:
  - step: resources
    functionRef: {name: function-patch-and-transform}
    input:
      apiVersion: pt.fn.crossplane.io/v1beta1
      kind: Resources
      resources:
      - name: service
        base:
          apiVersion: kubernetes.crossplane.io/v1alpha2
          kind: Object
          spec: {forProvider: {manifest: {apiVersion: v1, kind: Service, metadata: {name: site}, spec: {ports: [{port: 80}]}}}}
        patches:
        - {fromFieldPath: spec.claimRef.namespace, toFieldPath: spec.forProvider.manifest.metadata.namespace}
        - {type: ToCompositeFieldPath, fromFieldPath: status.atProvider.manifest.spec.clusterIP, toFieldPath: status.address}
      - name: page
        base:
          apiVersion: kubernetes.crossplane.io/v1alpha1
          kind: Object
          spec: {managementPolicy: ObserveCreateUpdate, forProvider: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: page}}}}
        patches:
        - {fromFieldPath: spec.claimRef.namespace, toFieldPath: spec.forProvider.manifest.metadata.namespace}
        - {fromFieldPath: spec.title, toFieldPath: spec.forProvider.manifest.data.title}
        - {fromFieldPath: status.address, toFieldPath: spec.forProvider.manifest.data.address, policy: {fromFieldPath: Required}}`, "--unwrap-provider-config=default")
		claimKind(s, "Site", "it", "title: Hello, placement: {clusterNames: [$A]}")
		s.Hub.Wait(claim, Ready)
		address := s.A.Is("v1/Service/$NS/site").Content()["spec"].(map[string]any)["clusterIP"].(string)
		s.Hub.Is(claim, `self.status.address == "`+address+`"`)
		page := s.A.Is(ConfigMap("page"), `self.data == {"title": "Hello", "address": "`+address+`"}`)
		s.Hub.Delete(claim)
		s.Hub.WaitGone(claim)
		s.A.Absent("v1/Service/$NS/site")
		s.A.Is(ConfigMap("page"), Same(page))
	})
}

func TestImportedObjectsOfProviderKubernetes(t *testing.T) {
	data, err := os.ReadFile("../../../shared/corpus/objects/v1alpha2-patches-from-multiple-resources.yaml")
	if err != nil {
		t.Skip("there is no corpus:", err)
	}
	text := strings.NewReplacer("namespace: default", "namespace: $NS", "name: foo", "name: $NS", "name: kubernetes-provider", "name: $A").Replace(string(data))
	inRegions(t, func(s *Scenario) {
		importText(s, text)
		s.Hub.Wait(Template, Ready)
		s.A.Is(ConfigMap("$NS"), `self.data.size() == 3 && self.data.all(k, self.data[k] == "sample-value")`)
		s.Hub.Patch(ConfigMap("bar"), "data: {sample-key-from-bar: changed}")
		s.A.Wait(ConfigMap("$NS"), `self.data["sample-key-from-bar"] == "changed"`)
		s.Hub.Delete(Template)
		s.Hub.WaitGone(Template)
		s.A.Absent(ConfigMap("$NS"))
	})
}
