package render_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/render"
)

func TestWaiting(t *testing.T) {
	program := compile(t, `
resources:
- {name: third, `+configMap("third", `data: {a: "${resources.second.metadata.name}"}`)+`}
- {name: second, `+configMap("second", `data: {a: "${resources.first.status.ips[0]}"}`)+`}
- {name: lenient, `+configMap("lenient", `data: {a: "${resources.first.?status.ips[0].orValue('none')}"}`)+`}
- {name: first, `+configMap("first")+`}
- {name: gated, when: "${has(resources.first.status)}", `+configMap("gated")+`}
`)
	const first = `{metadata: {name: first}, status: {ips: [a]}}`
	for _, step := range []struct {
		live               []string
		objects, undecided string
		reason             string
	}{
		{nil, "first", "third second lenient gated", "resources.first (ConfigMap first) does not exist yet"},
		{[]string{`metadata: {name: first}`}, "first lenient", "third second gated", "resources.first.status is not set yet"},
		{[]string{`{metadata: {name: first}, status: {ips: []}}`}, "first lenient gated", "third second gated", "resources.first.status.ips[0] is not set yet"},
		{[]string{first}, "first second lenient gated", "third gated", "resources.second (ConfigMap second) does not exist yet"},
		{[]string{first, `metadata: {name: second}`}, "first second lenient gated third", "gated", ""},
	} {
		out := mustRender(t, program, testInput(t, step.live...))
		equal(t, "objects", names(out), step.objects)
		equal(t, "undecided", strings.Join(out.Undecided, " "), step.undecided)
		if waiting := fmt.Sprint(out.Waiting); !strings.Contains(waiting, step.reason) || step.reason == "" && len(out.Waiting) > 0 {
			t.Errorf("waiting: %s; want %q", waiting, step.reason)
		}
	}
	equal(t, "observed", []bool{program.Observes("first"), program.Observes("second"), program.Observes("third")}, []bool{true, true, false})
}

func TestOtherObservedStateWaits(t *testing.T) {
	for _, x := range []string{`"${composite.status.url}"`, `"${references.db.status.port}"`, `"${references.cache.status}"`, `"${[references.db].map(r, r.spec)}"`} {
		out := mustRender(t, compile(t, probe(x)), testInput(t))
		equal(t, x, out.Undecided, []string{"probe"})
	}
}

func TestAnErrorIsNeverAnAbsence(t *testing.T) {
	in, down := testInput(t), errors.New("down")
	in.Live = member{err: down}
	_, err := compile(t, probe(`"${has(resources.a.status) || true}"`)+`- {name: a, `+configMap("a")+`}`).Render(in)
	if !errors.Is(err, down) {
		t.Errorf("got %v, want the error of Live", err)
	}
	in.Inputs = nil
	_, err = compile(t, probe(`"${inputs.?settings.mode}"`)).Render(in)
	wantError(t, err, "inputs.settings has not been delivered")
}

func TestAbsentResources(t *testing.T) {
	const others = `
- {name: left, when: spec.public, template: {apiVersion: v1, kind: Service}}
- {name: seen, managementPolicies: [Observe], template: {apiVersion: v1, kind: Service, metadata: {name: seen}}}`
	out := mustRender(t, compile(t, probe(`"${[has(resources.left), resources.?left.spec.orValue(1), has(resources.seen)]}"`)+others), testInput(t))
	equal(t, "x", out.Objects[1].Manifest["x"], value(t, `[false, 1, false]`))
	equal(t, "undecided", out.Undecided, nil)

	_, err := compile(t, probe(`"${resources.left.spec}"`)+others).Render(testInput(t))
	wantError(t, err, "resources.left is left out by its when")
}

func TestForEach(t *testing.T) {
	program := compile(t, `
resources:
- {name: users, forEach: "${spec.users}", `+configMap("${item.name}")+`}
- {name: tags, forEach: spec.tags, `+configMap("${item.key}${item.value}")+`}
- {name: none, forEach: "spec.?limits", `+configMap("${item.key}")+`}
- {name: ports, forEach: resources.users, `+configMap("port-${item.data.port}")+`}
- {name: sum, `+configMap("${resources.users.map(u, u.metadata.name).join('-')}-${size(resources.none)}")+`}
`)
	out := mustRender(t, program, testInput(t, `metadata: {name: ann}`, `{metadata: {name: bob}, data: {port: "80"}}`))
	equal(t, "objects", names(out), "ann bob a1 b2 c3 port-80 ann-bob-0")
	equal(t, "waiting", out.Waiting, []render.Wait{{Resource: "ports", Reason: "item.data is not set yet"}})
}

func TestIdentities(t *testing.T) {
	out := mustRender(t, compile(t, `
resources:
- {name: a, base: {apiVersion: v1, kind: ConfigMap}}
- {name: b, template: {apiVersion: v1, kind: ConfigMap, metadata: {generateName: job-, name: "${spec.?unset}"}}}`), testInput(t))
	equal(t, "names", names(out), manifest.Name("shop-1", "shop-1", "a")+" "+manifest.Name("job", "shop-1", "b"))
	equal(t, "ref", manifest.RefOf(out.Objects[0].Manifest), out.Objects[0].Ref)

	for resources, want := range map[string]string{
		`{name: a, forEach: spec.users, ` + configMap("x") + `}`:                                   "two items give ConfigMap x",
		`{name: a, ` + configMap("shop") + `}, {name: b, ` + configMap("${claim.name}") + `}`:      `gives ConfigMap shop, as the resource "a" does`,
		`{name: a, ` + configMap("../${claim.name}") + `}`:                                         `template.metadata.name: "../shop" may not contain '/'`,
		`{name: a, template: {apiVersion: v1, kind: Pod, metadata: {namespace: "${spec.image}"}}}`: "is not the name of a namespace",
		`{name: a, template: {apiVersion: v1, kind: Pod, "${'kind'}": Secret}}`:                    "which the map already has",
	} {
		_, err := compile(t, "resources: ["+resources+"]").Render(testInput(t))
		wantError(t, err, want)
	}
}

func TestDependsOn(t *testing.T) {
	program := compile(t, `
resources:
- {name: app, dependsOn: [left, migrate], `+configMap("app")+`}
- {name: left, when: "false", `+configMap("left")+`}
- {name: migrate, template: {apiVersion: batch/v1, kind: Job, metadata: {name: migrate}}}
- {name: waits, `+configMap("${composite.status.url}")+`}
- {name: late, dependsOn: [waits], `+configMap("late")+`}`)
	for live, want := range map[string]string{
		`metadata: {name: other}`:                          "migrate",
		`{metadata: {name: migrate}, status: {active: 1}}`: "migrate",
		`{metadata: {name: migrate}, status: {conditions: [{type: Complete, status: "True"}]}}`: "",
	} {
		out := mustRender(t, program, testInput(t, live))
		equal(t, "objects", names(out), "migrate app late")
		equal(t, "unready", []string{out.Objects[1].Unready, out.Objects[2].Unready}, []string{want, "waits"})
	}
}

func TestManifestsAndLevels(t *testing.T) {
	const install = `
{apiVersion: apps/v1, kind: Deployment, metadata: {name: operator, annotations: {a: "${kept}"}}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: crd}}`
	c := content(t, `
resources:
- {name: plain, `+configMap("plain")+`}
- {name: user, dependsOn: [install], `+configMap("user")+`}
- {name: install, manifestsFrom: {configMapRef: {name: m}}}
- {name: lateNamespace, dependsOn: [early], base: {apiVersion: v1, kind: Namespace, metadata: {name: late}}}
- {name: early, `+configMap("early")+`}
- {name: namespace, base: {apiVersion: v1, kind: Namespace, metadata: {name: ns}}}`)
	pack := func(text string) (*render.Program, error) {
		packed, err := render.PackManifests([]byte(text))
		if again, _ := render.PackManifests([]byte(text)); err != nil || !bytes.Equal(packed, again) {
			t.Fatalf("packing fails or varies: %v", err)
		}
		c.Manifests = map[string][]byte{"install": packed}
		return render.Compile(c)
	}
	program, err := pack(install)
	if err != nil {
		t.Fatal(err)
	}
	levels := map[string]int32{}
	for _, o := range mustRender(t, program, testInput(t)).Objects {
		levels[o.Ref.Name] = o.Level
	}
	equal(t, "levels", levels, map[string]int32{"crd": 0, "ns": 0, "early": 1, "late": 2, "plain": 3, "operator": 3, "user": 4})
	equal(t, "kinds", fmt.Sprint(program.Kinds()),
		"[/v1, Kind=ConfigMap /v1, Kind=Namespace apiextensions.k8s.io/v1, Kind=CustomResourceDefinition apps/v1, Kind=Deployment]")

	for text, want := range map[string]string{
		"# nothing":                      "there is no object",
		install + "\n---" + install:      "ConfigMap m:6: Deployment operator is also on line 2",
		"{apiVersion: v1, kind: Secret}": "ConfigMap m:1: metadata.name is required",
	} {
		_, err := pack(text)
		wantError(t, err, want)
	}
	// Gzip streams may be joined, so this unpacks to more than PackManifests would take.
	blank, _ := render.PackManifests(bytes.Repeat([]byte("\n"), 1<<20))
	c.Manifests["install"] = bytes.Repeat(blank, 100)
	_, err = render.Compile(c)
	wantError(t, err, "larger than the limit")
}

func TestTrustedNamespace(t *testing.T) {
	const patched = `base: {apiVersion: v1, kind: Pod}, patches: `
	metadata := func(m string) string { return `template: {apiVersion: v1, kind: Pod, metadata: ` + m + `}` }
	for fields, want := range map[string]bool{
		metadata(`{namespace: fixed, name: "${claim.name}"}`):                                                true,
		metadata(`{namespace: "${values.ns}-${cluster.name}-${inputs.settings.mode}"}`):                      true,
		metadata(`{namespace: "${item}"}`) + `, forEach: "[values.ns]"`:                                      true,
		metadata(`{namespace: fixed, name: "${item.name}"}`) + `, forEach: spec.users`:                       true,
		metadata(`{namespace: "${item.name}"}`) + `, forEach: spec.users`:                                    false,
		metadata(`{namespace: "${item.key}"}`) + `, forEach: spec.tags`:                                      false,
		metadata(`{namespace: "${claim.name}"}`):                                                             false,
		metadata(`{namespace: "${spec.public ? 'a' : 'b'}"}`):                                                false,
		metadata(`"${{'namespace': claim.labels.team}}"`):                                                    false,
		metadata(`{"${'namespace'}": "${claim.name}"}`):                                                      false,
		metadata(`{"${spec.users[0].name}": kube-system}`):                                                   false,
		patched + `[{type: FromEnvironmentFieldPath, fromFieldPath: ns, toFieldPath: metadata.namespace}]`:   true,
		patched + `[{type: FromEnvironmentFieldPath, fromFieldPath: team, toFieldPath: metadata.namespace}]`: false,
		patched + `[{fromFieldPath: "spec.users[0].name", toFieldPath: metadata.namespace}]`:                 false,
		patched + `[{fromFieldPath: spec.tags, toFieldPath: metadata}]`:                                      false,
	} {
		program := compile(t, `
values: {ns: system}
environment: {patches: [{fromFieldPath: metadata.labels.team, toFieldPath: team}]}
resources: [{name: a, `+fields+`}]`)
		equal(t, fields, mustRender(t, program, testInput(t)).Objects[0].TrustedNamespace, want)
	}
}

func TestValuesAndIgnoredFields(t *testing.T) {
	o := mustRender(t, compile(t, probe(`"${values}"`)+`
  ignoreFields: [{path: a}, {path: b, when: spec.public}, {path: "c[*].d", when: "${!spec.public}"}]
values: {size: {cpu: 1, memory: 1}, zones: [a, b], debug: true}
overrides:
- {clusterSelector: {}, values: {size: {cpu: 2}, zones: [c]}}
- {clusterSelector: {matchLabels: {region: eu}}, values: {size: {memory: 9}}}
- {clusterSelector: {matchLabels: {region: us}}, values: {size: {cpu: 3}, debug: null}}`), testInput(t)).Objects[0]
	equal(t, "values", o.Manifest["x"], value(t, `{size: {cpu: 3, memory: 1}, zones: [c]}`))
	equal(t, "ignore", o.Ignore, []string{"a", "c[*].d"})
}

func TestPastedTemplate(t *testing.T) {
	out := mustRender(t, compile(t, `
resources:
- name: pasted
  template:
    apiVersion: v1
    kind: Service
    metadata:
      name: ${claim.name}
      uid: u
      annotations: {kubectl.kubernetes.io/last-applied-configuration: "${NOT CEL"}
    spec: {clusterIP: 10.0.0.1, type: ClusterIP}
    status: {a: "${nor this}"}
- name: owned
  template:
    apiVersion: v1
    kind: Pod
    metadata: {name: owned, ownerReferences: [{uid: of-another-cluster}, {uid: "${composite.metadata.uid}"}]}
`), testInput(t))
	equal(t, "pasted", out.Objects[0].Manifest, object(t, `{apiVersion: v1, kind: Service, metadata: {name: shop}, spec: {type: ClusterIP}}`))
	equal(t, "owned", out.Objects[1].Manifest["metadata"], value(t, `{name: owned, ownerReferences: [{uid: u-1}]}`))
}

func TestPatches(t *testing.T) {
	program := compile(t, `
resources:
- name: early
  base: {apiVersion: v1, kind: ConfigMap, metadata: {name: early}}
  patches: [{fromFieldPath: "metadata.labels[zone]", toFieldPath: data.zone, policy: {fromFieldPath: Required}}]
- name: source
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: source}, data: {image: "${spec.image}"}}
  patches:
  - {fromFieldPath: spec.claimRef.namespace, toFieldPath: data.ref}
  - {fromFieldPath: metadata.labels, toFieldPath: metadata.labels}
  - {type: ToEnvironmentFieldPath, fromFieldPath: status.id, toFieldPath: id}
  - {type: ToCompositeFieldPath, fromFieldPath: status.id, toFieldPath: status.url}
- name: zone
  base: {apiVersion: v1, kind: ConfigMap, metadata: {name: zone}}
  patches: [{type: ToCompositeFieldPath, fromFieldPath: data.zone, toFieldPath: "metadata.labels[zone]"}]
- name: sink
  base: {apiVersion: v1, kind: ConfigMap, metadata: {name: sink}, data: {kept: "${literal}"}}
  patches: [{type: FromEnvironmentFieldPath, fromFieldPath: id, toFieldPath: data.id, policy: {fromFieldPath: Required}}]`)

	in := testInput(t)
	in.Assume = func(*render.Object) map[string]any {
		return object(t, `{status: {id: assumed}, data: {zone: assumed}}`)
	}
	out := mustRender(t, program, in)
	equal(t, "first pass", out.Undecided, []string{"early", "sink"})
	equal(t, "source", out.Objects[1].Manifest, object(t, `
apiVersion: v1
kind: ConfigMap
metadata:
  name: source
  labels: {team: a, crossplane.io/composite: shop-1, crossplane.io/claim-name: shop, crossplane.io/claim-namespace: team-a}
data: {image: "shop:1", ref: team-a}`))

	in = testInput(t, `{metadata: {name: source}, status: {id: i-1}}`, `{metadata: {name: zone}, data: {zone: z}}`)
	out = mustRender(t, program, in)
	equal(t, "second pass", names(out), "zone early source sink")
	equal(t, "sink", out.Objects[3].Manifest["data"], value(t, `{kept: "${literal}", id: i-1}`))
	equal(t, "observes", program.Observes("source"), true)
	summary, err := program.Summarize(in, out)
	equal(t, "status", summary.Status, object(t, `url: i-1`))
	equal(t, "error", err, nil)
	equal(t, "composite", in.Composite, testInput(t).Composite)
}

func TestSummarize(t *testing.T) {
	program := compile(t, `
resources:
- name: db
  template: {apiVersion: v1, kind: Service, metadata: {name: db}}
  connectionDetails: [{fromConnectionSecretKey: token}, {name: host, fromFieldPath: spec.ip}]
- {name: left, when: "false", `+configMap("left")+`}
status:
  url: ${resources.left.data.url}
  count: ${size(spec.unset)}
  load: ${spec.ratio}
  hosts: [fixed, "${resources.db.spec.ip}"]
  db: {host: "${resources.db.spec.ip}", port: "${resources.db.spec.port}"}
connectionDetails:
  password: ${generated.password}
  uri: db://${resources.db.spec.ip}:${spec.replicas}`)
	out := mustRender(t, program, testInput(t))

	summary, err := program.Summarize(testInput(t), out)
	wantError(t, err, "status.count: ${size(spec.unset)}: spec.unset is not set")
	equal(t, "before", summary, render.Summary{Status: object(t, `load: 2`), Connection: map[string][]byte{"password": []byte(marker + "-password")}})

	summary, _ = program.Summarize(testInput(t, `{metadata: {name: db}, spec: {ip: 10.0.0.1}}`), out)
	equal(t, "status", summary.Status, object(t, `{load: 2, hosts: [fixed, 10.0.0.1], db: {host: 10.0.0.1}}`))
	equal(t, "connection", fmt.Sprintf("%s", summary.Connection),
		"map[host:10.0.0.1 password:"+marker+"-password token:token-of-db uri:db://10.0.0.1:3]")
}

func TestCallersOwnTheMetadata(t *testing.T) {
	program := compile(t, `
resources:
- {name: a, base: {apiVersion: v1, kind: Pod, metadata: {name: a, labels: {a: b}}}}
- {name: b, template: {apiVersion: v1, kind: Pod, metadata: {name: b, labels: "${spec.tags}"}}}
- {name: c, template: {apiVersion: v1, kind: Pod, metadata: {labels: {a: b}}}}
- {name: d, base: {apiVersion: v1, kind: Pod, metadata: {name: d, labels: {a: b}}}, patches: [{fromFieldPath: spec.image}]}
- {name: e, template: {apiVersion: v1, kind: Pod, metadata: "${{'name': 'e', 'labels': spec.tags}}"}}
- {name: f, template: {apiVersion: v1, kind: Pod, metadata: {name: f, "${'labels'}": "${spec.tags}"}}}`)
	in := testInput(t)
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			out, err := program.Render(in)
			if err != nil {
				t.Error(err)
				return
			}
			for _, o := range out.Objects {
				labels := o.Manifest["metadata"].(map[string]any)["labels"].(map[string]any)
				equal(t, "another caller's label", labels["mine"], nil)
				labels["mine"] = "yes"
			}
		})
	}
	all.Wait()
	equal(t, "composite", in.Composite, testInput(t).Composite)
}

func TestReadsStatus(t *testing.T) {
	patched := func(from string) string {
		return `resources: [{name: a, base: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}, patches: [{fromFieldPath: ` + from + `, toFieldPath: data.x}]}]`
	}
	for text, want := range map[string]bool{
		probe(`"${composite.status.url}"`):             true,
		probe(`"${has(composite.status.url)}"`):        true,
		probe(`"${[composite].map(c, c.status.url)}"`): true,
		probe(`"${composite.metadata.name}"`):          false,
		probe(`"${references.db.status.port}"`):        false,
		patched("status.url"):                          true,
		patched("spec.image"):                          false,
	} {
		equal(t, text, compile(t, text).ReadsStatus(), want)
	}
}
