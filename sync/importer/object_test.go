package importer

import (
	"strings"
	"testing"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/render"
)

const wrappedApp = composition + `  resources:
  - name: app
    base:
      apiVersion: kubernetes.crossplane.io/v1alpha2
      kind: Object
      spec:
        deletionPolicy: Orphan
        readiness: {policy: AllTrue}
        references:
        - patchesFrom: {apiVersion: v1, kind: ConfigMap, namespace: shared, fieldPath: data.host}
          toFieldPath: spec.host
        - dependsOn: {}
        connectionDetails:
        - {apiVersion: v1, kind: Secret, namespace: shared, name: login, fieldPath: data.password, toConnectionSecretKey: pw}
        forProvider:
          manifest: {apiVersion: example.org/v1, kind: Server, spec: {command: "${RUN}"}}
    patches:
    - {fromFieldPath: spec.name, toFieldPath: metadata.name}
    - {fromFieldPath: spec.name, toFieldPath: "spec.references[0].patchesFrom.name"}
    - {fromFieldPath: spec.space, toFieldPath: "spec.references[1].dependsOn.name"}
    - {fromFieldPath: spec.space, toFieldPath: spec.forProvider.manifest.metadata.namespace}
    - {fromFieldPath: spec.gate, toFieldPath: metadata.labels.gate, policy: {fromFieldPath: Required}}
    - {type: ToCompositeFieldPath, fromFieldPath: status.atProvider.manifest.status.url, toFieldPath: status.url}
    connectionDetails: [{name: password, fromConnectionSecretKey: pw}]
  - name: space
    base: {apiVersion: kubernetes.crossplane.io/v1alpha1, kind: Object, spec: {forProvider: {manifest: {apiVersion: v1, kind: Namespace}}}}
    patches: [{fromFieldPath: spec.space, toFieldPath: metadata.name}]
  - name: remote
    base: {apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, spec: {providerConfigRef: {name: far}, forProvider: {manifest: {apiVersion: v1, kind: Namespace}}}}
  - name: anywhere
    base: {apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, spec: {forProvider: {manifest: {apiVersion: v1, kind: Namespace}}}}
    patches: [{fromFieldPath: spec.cluster, toFieldPath: spec.providerConfigRef.name}]
`

func TestObjectsAreUnwrappedOnlyWhenAsked(t *testing.T) {
	for config, want := range map[string]string{
		"": "Object Object Object Object", "default": "Server Namespace Object Object", "far": "Object Object Namespace Object", "*": "Server Namespace Namespace Namespace",
	} {
		source := imported(t, wrappedApp, Options{UnwrapProviderConfigs: []string{config}}).Objects[0]
		var kinds []string
		for _, i := range "0123" {
			kinds = append(kinds, text(source, path("spec.resources["+string(i)+"].base.kind")))
		}
		if got := strings.Join(kinds, " "); got != want {
			t.Errorf("%q: got %s, want %s", config, got, want)
		}
	}
}

func TestUnwrappedObjectBehavesAsItDid(t *testing.T) {
	source := imported(t, wrappedApp, Options{UnwrapProviderConfigs: []string{"default"}}).Objects[0]
	expect(t, source, map[string]string{
		"spec.resources[0].managementPolicies": "[Observe, Create, Update, LateInitialize]",
		"spec.resources[0].dependsOn":          "[observed-configmap, space]",
		"spec.resources[1].managementPolicies": `["*"]`,
		"spec.resources[1].ifExists":           "Adopt",
		"spec.resources[1].readinessChecks":    "[{type: None}]",
		"spec.resources[4].managementPolicies": "[Observe]",
		"spec.allowedNamespaces":               `["*"]`,
	})
	const spec = "{name: web, space: prod, gate: open}"
	live := member{
		"observed-configmap": object(t, "{data: {host: db}}"),
		"observed-secret":    object(t, "{data: {password: aGk=}}"),
		"app":                object(t, "{status: {url: here}}"),
	}
	if got := mustRender(t, source, claimed(t, spec, nil)); got.waiting["app"] == "" {
		t.Error("app does not wait for its reference")
	}
	if got := mustRender(t, source, claimed(t, "{name: web, space: prod}", live)); !strings.Contains(got.waiting["app"], "spec.gate") {
		t.Errorf("app does not wait for a Required patch to its Object: %v", got.waiting)
	}
	got := mustRender(t, source, claimed(t, spec, live))
	expect(t, got.objects["app"].Manifest, map[string]string{"metadata": "{name: web, namespace: prod}", "spec": `{command: "${RUN}", host: db}`, "status": "null"})
	expect(t, got.objects["observed-configmap"].Manifest, map[string]string{"metadata": "{name: web, namespace: shared}"})
	expect(t, got.Status, map[string]string{"url": "here"})
	if password := string(got.Connection["password"]); password != "hi" {
		t.Errorf("password: got %q", password)
	}
}

func TestObjectThatIsItsOwnConnectionSecret(t *testing.T) {
	source := imported(t, composition+`  resources:
  - name: login
    base:
      apiVersion: kubernetes.crossplane.io/v1alpha1
      kind: Object
      spec:
        writeConnectionSecretToRef: {namespace: db}
        forProvider: {manifest: {apiVersion: v1, kind: Secret, metadata: {namespace: db}}}
    patches:
    - {fromFieldPath: metadata.name, toFieldPath: spec.forProvider.manifest.metadata.name}
    - {fromFieldPath: metadata.name, toFieldPath: spec.writeConnectionSecretToRef.name}
    connectionDetails: [{fromConnectionSecretKey: ca.crt}]
`, Options{UnwrapProviderConfigs: unwrapDefault}).Objects[0]
	got := mustRender(t, source, claimed(t, "{}", member{"login": object(t, "{data: {ca.crt: aGk=}}")}))
	if string(got.Connection["ca.crt"]) != "hi" || len(got.objects) != 1 {
		t.Errorf("got %q from %d objects", got.Connection, len(got.objects))
	}
}

// looseObject is a standalone Object with further fields of its spec.
func looseObject(name, fields string) string {
	return "---\n{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: " + name +
		"}, spec: {forProvider: {manifest: {apiVersion: example.org/v1, kind: Server, spec: {run: '${A} $${B}'}}}, " + fields + "}}\n"
}

func TestObjectPolicies(t *testing.T) {
	for fields, want := range map[string]string{
		"":                                      `["*"]`,
		"managementPolicy: Observe":             "[Observe]",
		"managementPolicy: ObserveDelete":       "[Observe, Delete]",
		"managementPolicy: ObserveCreateUpdate": "[Observe, Create, Update]",
		"managementPolicies: []":                "[]",
		"deletionPolicy: Orphan":                "[Observe, Create, Update, LateInitialize]",
		"deletionPolicy: Orphan, managementPolicies: [Observe, Delete]": "[Observe, Delete]",
	} {
		expect(t, imported(t, looseObject("a", fields), Options{}).Objects[0], map[string]string{"spec.resources[0].managementPolicies": want})
	}
}

func TestObjectReadiness(t *testing.T) {
	statuses := []string{`{}`, `{up: true, conditions: [{type: Ready, status: "True"}, {type: X, status: "False"}]}`, `{conditions: [{type: X, status: "True"}]}`}
	for policy, want := range map[string][3]bool{
		"SuccessfulCreate": {true, true, true},
		"DeriveFromObject": {false, true, false},
		"AllTrue":          {false, false, true},
		"DeriveFromCelQuery, celQuery: 'object.status.up == true // or not'": {false, true, false},
	} {
		source := imported(t, looseObject("a", "readiness: {policy: "+policy+"}"), Options{}).Objects[0]
		o := mustRender(t, source, render.Input{}).objects["a"]
		for i, status := range statuses {
			if ready, why := o.Ready(func() map[string]any { return object(t, "{status: "+status+"}") }); ready != want[i] {
				t.Errorf("%s with %s: got %v, %s", policy, status, ready, why)
			}
		}
	}
}

var looseObjects = looseObject("a", `references: [{patchesFrom: {name: b, fieldPath: status.atProvider.manifest.status.id}, toFieldPath: spec.peer},
  {patchesFrom: {apiVersion: v1, kind: ConfigMap, namespace: hub, name: c, fieldPath: "data[a.b]"}, toFieldPath: spec.setting}]`) +
	looseObject("b", "") + looseObject("c", "providerConfigRef: {name: east}") + `---
apiVersion: kubernetes.crossplane.io/v1alpha1
kind: Object
metadata: {name: copy}
spec:
  references: [{patchesFrom: {apiVersion: v1, kind: Secret, namespace: hub, name: s, fieldPath: data.key}}]
  forProvider: {manifest: {apiVersion: v1, kind: Secret, metadata: {namespace: default}}}
`

func TestStandaloneObjectsBecomeTemplates(t *testing.T) {
	templates := imported(t, looseObjects, Options{}).ofKind("ClusterTemplate")
	if len(templates) != 3 {
		t.Fatalf("got %d templates", len(templates))
	}
	expect(t, templates[0], map[string]string{"spec.inputs": "[{name: reference1, configMapRef: {name: c, namespace: hub}}]"})
	expect(t, templates[1], map[string]string{"metadata.name": "c", "spec.placement": "{clusterNames: [east]}"})
	in := render.Input{
		Inputs: map[string]map[string][]byte{"reference1": {"a.b": []byte("set"), "key": {0xff}}},
		Live:   member{"b": object(t, "{status: {id: 7}}")},
	}
	expect(t, mustRender(t, templates[0], in).objects["a"].Manifest, map[string]string{
		"metadata.name": "a", "spec": "{run: '${A} $${B}', peer: 7, setting: set}",
	})
	expect(t, mustRender(t, templates[2], in).objects["copy"].Manifest, map[string]string{"data": "{key: /w==}"})
}

const kubeSaw = `apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: {{.Namespace}}
data:
  url: http://api.{{ .Namespace }}.svc/${path}
  price: ${{.Namespace}}
---
apiVersion: toolchain.dev.openshift.com/v1alpha1
kind: ToolchainCluster
metadata: {name: member-api.one.example.org, namespace: host}
spec: {secretRef: {name: one}}
status: {operatorNamespace: ops}
---
{apiVersion: v1, kind: Secret, metadata: {name: one, namespace: host}, stringData: {kubeconfig: hi}}
`

func TestKubeSaw(t *testing.T) {
	result := imported(t, kubeSaw, Options{})
	expect(t, result.ofKind("MemberCluster")[0], map[string]string{"spec": "{mode: Push, secretRef: {name: one}, values: {operatorNamespace: ops}}"})
	expect(t, result.ofKind("Secret")[0], map[string]string{"metadata.namespace": "hubsync-system", "data.kubeconfig": "aGk="})
	withValues := render.Input{Cluster: v1alpha1.Cluster{Values: raw(object(t, "{operatorNamespace: ops}"))}}
	for _, c := range []struct {
		flag, want string
		in         render.Input
	}{{"", "ops", withValues}, {"", defaultOperatorNamespace, render.Input{}}, {"given", "given", withValues}} {
		source := imported(t, kubeSaw, Options{Namespace: c.flag}).ofKind("ClusterTemplate")[0]
		expect(t, mustRender(t, source, c.in).objects["configmap-settings"].Manifest, map[string]string{
			"metadata.namespace": c.want, "data.url": "http://api." + c.want + ".svc/${path}", "data.price": "$" + c.want,
		})
	}
}
