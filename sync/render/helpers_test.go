package render_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/render"
)

// marker is in every secret value.
const marker = "s3cr3t"

const testSchema = `
type: object
properties:
  spec:
    type: object
    properties:
      image: {type: string}
      unset: {type: string}
      replicas: {type: integer}
      ratio: {type: number}
      public: {type: boolean}
      tags: {type: object, additionalProperties: {type: string}}
      limits: {type: object, properties: {cpu: {type: string}}}
      extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
      users: {type: array, items: {type: object, properties: {name: {type: string}, role: {type: string}}}}
  status:
    type: object
    properties:
      url: {type: string}
      count: {type: integer}
      load: {type: number}
      hosts: {type: array, items: {type: string}}
      db: {type: object, properties: {host: {type: string}, port: {type: integer}}}
`

// preamble declares what testInput delivers.
const preamble = `
inputs: [{name: creds, secretRef: {name: creds}}, {name: settings, configMapRef: {name: settings}}]
generated: [{name: password}]
`

func parse[T any](t testing.TB, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return value
}

func value(t testing.TB, text string) any {
	t.Helper()
	v, err := manifest.ParseValue([]byte(text))
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return v
}

func object(t testing.TB, text string) map[string]any {
	t.Helper()
	m, _ := value(t, text).(map[string]any)
	return m
}

func testTypes(t testing.TB) render.Types {
	return render.Types{Schema: parse[extv1.JSONSchemaProps](t, testSchema), References: []string{"db", "cache"}}
}

func content(t testing.TB, text string) *v1alpha1.Content {
	t.Helper()
	return parse[v1alpha1.Content](t, preamble+text)
}

// compile checks and compiles a composition.
func compile(t testing.TB, text string) *render.Program {
	t.Helper()
	c := content(t, text)
	if err := render.Check(c, testTypes(t)); err != nil {
		t.Fatal(err)
	}
	program, err := render.Compile(c)
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// member holds live objects by name.
type member struct {
	objects map[string]map[string]any
	err     error
}

func (m member) Object(o *render.Object) (map[string]any, error) { return m.objects[o.Ref.Name], m.err }

func (m member) ConnectionDetails(o *render.Object) (map[string][]byte, error) {
	return map[string][]byte{"token": []byte("token-of-" + o.Ref.Name)}, m.err
}

func testInput(t testing.TB, live ...string) render.Input {
	m := member{objects: map[string]map[string]any{}}
	for _, text := range live {
		o := object(t, text)
		m.objects[manifest.RefOf(o).Name] = o
	}
	return render.Input{
		Composite: object(t, `
apiVersion: example.org/v1
kind: XApp
metadata: {name: shop-1, uid: u-1, labels: {team: a, hubsync.dev/hub: hub}}
spec:
  image: shop:1
  replicas: 3
  ratio: 2
  public: false
  tags: {b: "2", a: "1", c: "3"}
  extra: {text: "${spec.image}: [x]", nothing: null}
  users: [{name: ann, role: admin}, {name: bob}]`),
		Claim: &v1alpha1.ClaimRef{APIVersion: "example.org/v1", Kind: "App", Namespace: "team-a", Name: "shop"},
		Cluster: v1alpha1.Cluster{
			Name: "east", Labels: map[string]string{"region": "us"},
			Values: &runtime.RawExtension{Raw: []byte(`{"domain": "east.example.org"}`)},
		},
		Inputs: map[string]map[string][]byte{
			"creds":    {"user": []byte(marker + "-user"), "binary": {0xff, 0x00, 0xfe}},
			"settings": {"mode": []byte("fast"), "binary": {0xff}},
		},
		Generated:  map[string]string{"password": marker + "-password"},
		References: map[string]map[string]any{"db": object(t, `status: {host: db.local}`)},
		Live:       m,
	}
}

func mustRender(t testing.TB, program *render.Program, in render.Input) *render.Output {
	t.Helper()
	out, err := program.Render(in)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func names(out *render.Output) string {
	var all []string
	for _, o := range out.Objects {
		all = append(all, o.Ref.Name)
	}
	return strings.Join(all, " ")
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// wantError asserts a typed error that says what it should, and holds no secret.
func wantError(t testing.TB, err error, want string) {
	t.Helper()
	if _, typed := errors.AsType[*render.Error](err); !typed || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), marker) {
		t.Errorf("got error %v\nwant a *render.Error with %q and no secret", err, want)
	}
}

// configMap is the template of a ConfigMap, in flow style.
func configMap(name string, fields ...string) string {
	return `template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "` + name + `"}, ` + strings.Join(fields, ", ") + `}`
}

// probe is a composition with one object, whose field x holds the YAML.
func probe(x string) string {
	return `
resources:
- name: probe
  template:
    apiVersion: example.org/v1
    kind: Probe
    metadata: {name: probe}
    x: ` + x + "\n"
}
