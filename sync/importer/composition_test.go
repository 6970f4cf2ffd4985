package importer

import (
	"reflect"
	"strings"
	"testing"
)

func TestResourcesModeKeepsCrossplanesDefaults(t *testing.T) {
	result := imported(t, composition+`
  patchSets:
  - {name: named, patches: [{fromFieldPath: spec.name, toFieldPath: metadata.name}]}
  - {name: unused, patches: []}
  resources:
  - base: {apiVersion: example.org/v1, kind: Bucket, metadata: {name: ignored}, spec: {script: "echo ${HOME} {{ .Namespace }}"}}
  - name: own
    base: `+bucket+`
    patches: [{type: PatchSet, patchSetName: named}, {fromFieldPath: spec.claimRef.namespace, toFieldPath: metadata.namespace}]
    readinessChecks: [{type: None}]
  - name: chosen
    base: {apiVersion: example.org/v1, kind: Bucket, metadata: {namespace: shared}}
    patches: [{fromFieldPath: spec.name, toFieldPath: metadata.namespace, transforms: [{type: string, string: {fmt: "app-%s"}}]}]
`, Options{})
	expect(t, result.Objects[0], map[string]string{
		"spec.resources[0].name":               "resource-0",
		"spec.resources[0].base.metadata.name": "null",
		"spec.resources[0].readinessChecks":    `[{type: MatchCondition, matchCondition: {type: Ready, status: "True"}}]`,
		"spec.resources[0].managementPolicies": `["*"]`,
		"spec.resources[0].ifExists":           "null",
		"spec.resources[1].ifExists":           "Adopt",
		"spec.resources[1].readinessChecks":    "[{type: None}]",
		"spec.patchSets[1]":                    "null",
		"spec.allowedNamespaces":               `["app-*", shared]`,
	})
	got := mustRender(t, result.Objects[0], claimed(t, "{name: web}", nil))
	expect(t, got.objects["resource-0"].Manifest, map[string]string{"spec.script": `"echo ${HOME} {{ .Namespace }}"`})
	expect(t, got.objects["own"].Manifest, map[string]string{"metadata": "{name: web, namespace: team}"})
}

func TestCompositeGetsCrossplanesConnectionSecretRef(t *testing.T) {
	source := imported(t, oneResource("patches: [{fromFieldPath: spec.writeConnectionSecretToRef}]")+"  writeConnectionSecretsToNamespace: system", Options{}).Objects[0]
	for spec, want := range map[string]string{
		"{}": "{name: abc, namespace: system}",
		"{writeConnectionSecretToRef: {name: given, namespace: parent}}": "{name: given, namespace: parent}",
	} {
		in := claimed(t, spec, nil)
		in.Composite["metadata"] = object(t, "{name: shop-1, uid: abc}")
		expect(t, mustRender(t, source, in).objects["r"].Manifest, map[string]string{"spec.writeConnectionSecretToRef": want})
	}
}

func TestNestedCompositeOfV2HasItsSettingsInItsSpec(t *testing.T) {
	source := imported(t, xrd+"---\n"+pipeline+patchStep(`resources: [{name: r, base: {apiVersion: example.org/v1, kind: XApp, spec: {size: 1, crossplane: {compositionUpdatePolicy: Manual}}},
      patches: [{fromFieldPath: spec.inner, toFieldPath: spec.crossplane.compositionRef.name}]}]`), Options{}).Objects[1]
	expect(t, mustRender(t, source, claimed(t, "{inner: small}", nil)).objects["r"].Manifest, map[string]string{
		"spec": "{size: 1, compositionUpdatePolicy: Manual, compositionRef: {name: small}}",
	})
}

func TestSelectedResourcesGetCrossplanesLabels(t *testing.T) {
	source := imported(t, composition+`  resources:
  - name: cluster
    base: {apiVersion: example.org/v1, kind: Cluster, spec: {subnets: {matchLabels: {type: subnet}}}}
    patches: [{fromFieldPath: spec.claimRef.name, toFieldPath: "spec.subnets.matchLabels[crossplane.io/claim-name]"}]
  - {name: subnet, base: {apiVersion: example.org/v1, kind: Subnet, metadata: {labels: {type: subnet}}}}
`, Options{}).Objects[0]
	got := mustRender(t, source, claimed(t, "{}", nil))
	expect(t, got.objects["subnet"].Manifest, map[string]string{"metadata.labels": "{type: subnet, crossplane.io/claim-name: shop}"})
	expect(t, got.objects["cluster"].Manifest, map[string]string{"metadata.labels": "null"})
}

func TestLineEndingsDoNotMatter(t *testing.T) {
	want := imported(t, kubeSaw, Options{})
	for _, ending := range []string{"\r\n", "\r"} {
		if got := imported(t, strings.ReplaceAll(kubeSaw, "\n", ending), Options{}); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %v", ending, got)
		}
	}
}

func TestMisplacedFieldIsOnlyNoted(t *testing.T) {
	notes := imported(t, oneResource("patches: [{fromFieldPath: a, fmt: b}]"), Options{}).Notes
	if len(notes) != 1 || !strings.Contains(notes[0], "spec.resources[0].patches[0].fmt: left out") {
		t.Errorf("got %q", notes)
	}
}

func patchStep(fields string) string {
	return "  - {step: s, functionRef: {name: any-name}, input: {apiVersion: pt.fn.crossplane.io/v1beta1, kind: Resources, " + fields + "}}\n"
}

const pipeline = composition + "  mode: Pipeline\n  pipeline:\n"

func TestPipelineStepsBecomeOneList(t *testing.T) {
	const set = "{type: PatchSet, patchSetName: s}"
	result := imported(t, pipeline+
		patchStep(`patchSets: [{name: s, patches: [{fromFieldPath: spec.a}]}], resources: [{name: patched, base: `+bucket+`, patches: [`+set+`]},
      {name: replaced, base: `+bucket+`, patches: [`+set+`, {type: ToCompositeFieldPath, fromFieldPath: status.id}]},
      {name: plain, base: {apiVersion: v1, kind: ConfigMap, metadata: {name: kept}}}]`)+
		patchStep(`patchSets: [{name: s, patches: [{fromFieldPath: spec.b}]}], resources: [{name: patched, patches: [`+set+`,
      {type: ToCompositeFieldPath, fromFieldPath: status.id, toFieldPath: spec.a}]}, {name: replaced, base: `+bucket+`, patches: [`+set+`]}]`)+
		"  - {step: ready, functionRef: {name: crossplane-contrib-function-auto-ready}}\n", Options{})
	live := member{"replaced": object(t, "{status: {id: r}}"), "patched": object(t, "{status: {id: p}}")}
	got := mustRender(t, result.Objects[0], claimed(t, "{a: 1, b: 2}", live))
	expect(t, got.objects["patched"].Manifest, map[string]string{"spec": "{a: 1, b: 2}"})
	expect(t, got.objects["replaced"].Manifest, map[string]string{"spec": "{b: 2}"})
	expect(t, got.Status, map[string]string{"id": "r"})
	expect(t, result.Objects[0], map[string]string{
		"spec.resources[0].patches[2]": "null", "spec.resources[2].readinessChecks": "null", "spec.resources[2].base.metadata.name": "kept",
	})
}

func environmentConfigOf(name, labels, data string) string {
	return "---\n{apiVersion: apiextensions.crossplane.io/v1beta1, kind: EnvironmentConfig, metadata: {name: " + name + ", labels: " + labels + "}, data: " + data + "}\n"
}

var selectedEnvironment = pipeline + `  - step: environment
    functionRef: {name: environments}
    input:
      apiVersion: environmentconfigs.fn.crossplane.io/v1beta1
      kind: Input
      spec:
        defaultData: {net: {a: default, b: default, c: default, d: default}}
        environmentConfigs:
        - ref: {name: first}
        - type: Selector
          selector: {matchLabels: [{key: region, valueFromFieldPath: spec.region}, {type: Value, key: for, value: net}]}
        - type: Selector
          selector: {mode: Multiple, maxMatch: 2, sortByFieldPath: data.weight, matchLabels: [{type: Value, key: for, value: last}]}
` + patchStep(`resources: [{name: r, base: `+bucket+`, patches: [{type: FromEnvironmentFieldPath, fromFieldPath: net, toFieldPath: spec}]}]`) +
	environmentConfigOf("first", "{}", "{net: {b: first, c: first}}") +
	environmentConfigOf("eu", "{region: eu, for: net}", "{net: {c: eu, d: eu}}") +
	environmentConfigOf("us", "{region: us, for: net}", "{net: {d: us}}") +
	environmentConfigOf("w10", "{for: last}", "{weight: 10, net: {d: ten}}") +
	environmentConfigOf("w9", "{for: last}", "{weight: 9, net: {d: nine}}") +
	environmentConfigOf("w11", "{for: last}", "{weight: 11, net: {d: eleven}}")

func TestEnvironmentConfigsMergeInOrder(t *testing.T) {
	source := imported(t, selectedEnvironment, Options{}).Objects[0]
	for region, want := range map[string]string{"eu": "{a: default, b: first, c: eu, d: ten}", "us": "{a: default, b: first, c: first, d: ten}"} {
		expect(t, mustRender(t, source, claimed(t, "{region: "+region+"}", nil)).objects["r"].Manifest, map[string]string{"spec": want})
	}
	if _, err := renderOf(t, source, claimed(t, "{region: mars}", nil)); err == nil || !strings.Contains(err.Error(), "(eu, us)") {
		t.Errorf("a region with no config: got %v", err)
	}
	if got, _ := renderOf(t, source, claimed(t, "{}", nil)); !strings.Contains(got.waiting["r"], "spec.region") {
		t.Errorf("no region: got %v", got.waiting)
	}
}

func TestResourcesModeWritesTheEnvironmentFromTheManifest(t *testing.T) {
	source := imported(t, composition+`  resources:
  - name: writer
    base: {apiVersion: example.org/v1, kind: Network, spec: {cidr: 10.0.0.0/8, zone: a}}
    patches:
    - {fromFieldPath: spec.zone}
    - {type: ToEnvironmentFieldPath, fromFieldPath: spec.cidr, toFieldPath: net.cidr}
    - {type: ToEnvironmentFieldPath, fromFieldPath: spec.zone, toFieldPath: net.zone, transforms: [{type: string, string: {fmt: "eu-%s"}}]}
  - {name: reader, base: `+bucket+`, patches: [{type: FromEnvironmentFieldPath, fromFieldPath: net, toFieldPath: spec}]}
`, Options{}).Objects[0]
	for spec, want := range map[string]string{"{}": "eu-a", "{zone: b}": "eu-b"} {
		expect(t, mustRender(t, source, claimed(t, spec, nil)).objects["reader"].Manifest, map[string]string{"spec": "{cidr: 10.0.0.0/8, zone: " + want + "}"})
	}
}

var namespacedApp = `apiVersion: apiextensions.crossplane.io/v2
kind: CompositeResourceDefinition
metadata: {name: apps.example.org}
spec: {group: example.org, names: {kind: App, plural: apps}, versions: [{name: v1, served: true, referenceable: true}]}
---
apiVersion: example.org/v1
kind: App
metadata: {name: shop, namespace: team, uid: abc, finalizers: [composite.apiextensions.crossplane.io], annotations: {crossplane.io/paused: "true"}}
spec: {size: 1, crossplane: {compositionRef: {name: app}, compositionRevisionRef: {name: app-1}, resourceRefs: []}}
status: {conditions: []}
---
` + strings.Replace(pipeline, "XApp", "App", 1) +
	patchStep(`resources: [{name: r, base: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: other}}, patches: [{fromFieldPath: metadata.name}]}]`)

func TestNamespacedCompositeBecomesAClaim(t *testing.T) {
	result := imported(t, namespacedApp, Options{})
	expect(t, result.Objects[0], map[string]string{"metadata.name": "xapps.example.org", "spec.names.kind": "XApp", "spec.claimNames.kind": "App"})
	expect(t, result.Objects[1], map[string]string{"spec.compositeTypeRef.kind": "XApp", "spec.allowedNamespaces": "null"})
	expect(t, result.Objects[2], map[string]string{
		"metadata": `{name: shop, namespace: team, annotations: {hubsync.dev/paused: "true"}}`, "spec": "{size: 1, compositionRef: {name: app}}", "status": "null",
	})
	expect(t, mustRender(t, result.Objects[1], claimed(t, "{}", nil)).objects["r"].Manifest, map[string]string{"metadata": "{name: shop, namespace: team}"})
}

func claim(spec string) string {
	return xrd + "---\n{apiVersion: example.org/v1, kind: App, metadata: {name: shop}, spec: " + spec + "}\n"
}

func TestClaimLosesOnlyCrossplanesBookkeeping(t *testing.T) {
	result := imported(t, claim("{size: 1, resourceRef: {name: x}, compositeDeletePolicy: Foreground, publishConnectionDetailsTo: {name: s}}"), Options{})
	expect(t, result.Objects[1], map[string]string{"spec": "{size: 1, writeConnectionSecretToRef: {name: s}}"})
}

func TestComposedByMember(t *testing.T) {
	result := imported(t, xrd+"---\n"+pipeline+"  - {step: s, functionRef: {name: function-kcl}}\n", Options{ComposedByMember: true})
	if len(result.Objects) != 1 {
		t.Fatalf("got %v", result.Objects)
	}
	expect(t, result.Objects[0], map[string]string{"spec.composedBy": "Member"})
}
