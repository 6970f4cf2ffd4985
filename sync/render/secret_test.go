package render_test

import (
	"slices"
	"strconv"
	"testing"

	"hubsync.dev/hubsync/sync/render"
)

const secretResources = `
- {name: one, template: {apiVersion: v1, kind: Secret, metadata: {name: one}}}
- {name: many, forEach: "['one']", template: {apiVersion: v1, kind: Secret, metadata: {name: "${item}", namespace: other}}}
`

const liveSecret = `
kind: Secret
metadata: {name: one, annotations: {kubectl.kubernetes.io/last-applied-configuration: ` + marker + `, note: plain}}
data: {key: ` + marker + `}`

func secret(fields string) string {
	return "resources: [{name: s, template: {apiVersion: v1, kind: Secret, " + fields + "}}]"
}

func TestSecretValuesStayInSecrets(t *testing.T) {
	const leak = "holds a secret value"
	for _, source := range []string{
		`generated.password`, `inputs.creds`, `inputs.creds.user`, `inputs.creds[spec.image]`, `inputs.?creds.user.orValue('')`,
		`base64.encode(generated.password)`, `sha256(generated.password)`, `size(generated.password)`,
		`[generated.password][0]`, `{'a': generated.password}.a`, `{generated.password: 1}.map(k, k)`,
		`generated.password == 'a' ? 1 : 2`, `(generated.password == 'a' ? spec.tags : spec.tags).a`,
		`spec.tags[generated.password]`, `spec.?unset.orValue(generated.password)`, `[] + [generated.password]`,
		`cel.bind(p, generated.password, p)`, `inputs.creds.transformList(k, v, v)`, `inputs.creds.map(k, inputs.creds[k])`,
		`generated.password.split('').map(c, 1)`, `spec.users.filter(u, u.name == generated.password)[0].name`,
		`spec.users.exists(u, u.name == generated.password)`, `inputs.creds.?user.optMap(u, u)`,
		`resources.one`, `resources.one.data`, `resources.one.?data.key`, `resources.one[spec.image]`, `toJSON(resources.one)`,
		`{'metadata': resources.one}.metadata`, `resources.many[0].data`, `resources.many.map(s, s.data.key)`,
		`resources.one.transformList(k, v, v)`,
	} {
		t.Run(source, func(t *testing.T) {
			_, err := render.Compile(content(t, probe(strconv.Quote("${"+source+"}"))+secretResources))
			wantError(t, err, leak)
		})
	}
	for text, want := range map[string]string{
		`status: {url: "${generated.password}"}`:                                                        leak,
		`status: {url: "${sha256(generated.password)}"}`:                                                leak,
		secret(`metadata: {name: "${generated.password}"}`):                                             leak,
		secret(`metadata: {labels: {a: "${sha256(generated.password)}"}}`):                              leak,
		secret(`metadata: {annotations: {a: "${generated.password}"}}`):                                 leak,
		secret(`stringData: {"${generated.password}": a}`):                                              leak,
		secret(`data: {a: "${generated.password}"}`):                                                    "put it under stringData",
		`resources: [{name: a, ` + configMap("a", `data: "${inputs.creds}"`) + `}]`:                     leak,
		`resources: [{name: a, forEach: inputs.creds, ` + configMap("${item.value}") + `}]`:             leak,
		`resources: [{name: a, forEach: "generated.password.split('')", ` + configMap("${item}") + `}]`: leak,
		`resources: [{name: a, base: {apiVersion: v1, kind: Secret}, patches: [{type: ToCompositeFieldPath, fromFieldPath: data.a, toFieldPath: status.url}]}]`: "would copy a Secret's data",
		`
resources:
- {name: a, base: {apiVersion: v1, kind: Secret}, patches: [{type: ToEnvironmentFieldPath, fromFieldPath: data, toFieldPath: s}]}
- {name: b, base: {apiVersion: v1, kind: ConfigMap}, patches: [{type: FromEnvironmentFieldPath, fromFieldPath: s.a, toFieldPath: data.a}]}`: "would copy a Secret's data",
	} {
		t.Run(text, func(t *testing.T) {
			_, err := render.Compile(content(t, text))
			wantError(t, err, want)
		})
	}
}

func TestWhatIsNoSecret(t *testing.T) {
	for source, want := range map[string]string{
		`resources.one.metadata.annotations`:                                      `{note: plain}`,
		`resources.many.filter(s, true).map(s, s.metadata.name)`:                  `[one]`,
		`[has(inputs.creds.user), 'x' in inputs.creds]`:                           `[true, false]`,
		`[has(resources.one), size(resources.many), has(resources.one.data.key)]`: `[true, 1, true]`,
	} {
		t.Run(source, func(t *testing.T) {
			out := mustRender(t, compile(t, probe(strconv.Quote("${"+source+"}"))+secretResources), testInput(t, liveSecret))
			i := slices.IndexFunc(out.Objects, func(o *render.Object) bool { return o.Ref.Name == "probe" })
			equal(t, "x", out.Objects[i].Manifest["x"], value(t, want))
		})
	}
}

func TestSecretsReachSecrets(t *testing.T) {
	out := mustRender(t, compile(t, `
resources:
- name: copy
  when: generated.password != ''
  template:
    apiVersion: v1
    kind: Secret
    metadata: {name: copy, annotations: {sum: "${sha256(generated.password).substring(0, 0)}x"}}
    stringData: ${inputs.creds}
- name: each
  forEach: inputs.creds
  template: {apiVersion: v1, kind: Secret, metadata: {name: "${item.key}"}, data: {value: "${base64.encode(item.value)}"}}
`), testInput(t))
	equal(t, "names", names(out), "copy binary user")
	equal(t, "copy", out.Objects[0].Manifest["data"], value(t, `{binary: /wD+, user: czNjcjN0LXVzZXI=}`))
	equal(t, "each", out.Objects[1].Manifest["data"], value(t, `{value: /wD+}`))
}

func TestErrorsQuoteNoSecret(t *testing.T) {
	for source, want := range map[string]string{
		`timestamp(generated.password)`:                          "withheld",
		`fromYAML('*' + generated.password)`:                     "withheld",
		`'a'.matches('(' + generated.password)`:                  "withheld",
		`[1, 2].transformMapEntry(i, v, {inputs.creds.user: v})`: "withheld",
		`spec.tags[generated.password]`:                          "spec.tags[...] is not set",
		`inputs.creds.other`:                                     "inputs.creds.other is not set",
		`[generated.password]`:                                   "template.stringData[a]: must be a string",
	} {
		t.Run(source, func(t *testing.T) {
			_, err := compile(t, secret(`stringData: {a: `+strconv.Quote("${"+source+"}")+`}`)).Render(testInput(t))
			wantError(t, err, want)
		})
	}
	_, err := compile(t, secret(`data: {a: "${inputs.creds.user}"}`)).Render(testInput(t))
	wantError(t, err, "template.data[a]: is not base64")
}
