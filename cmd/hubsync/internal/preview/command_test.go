package preview

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "write the golden files")

// execute runs the command in testdata, and returns stderr followed by stdout.
func execute(t *testing.T, args, stdin string) (string, error) {
	t.Helper()
	t.Chdir("testdata")
	var stdout, stderr bytes.Buffer
	cmd := Command()
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetArgs(strings.Fields(args))
	cmd.SetIn(strings.NewReader(stdin))
	cmd.SetOut(&stdout)
	cmd.SetErr(&stderr)
	err := cmd.Execute()
	if err != nil && stdout.Len() > 0 {
		t.Errorf("failed, yet printed %s", &stdout)
	}
	return stderr.String() + "# stdout\n" + stdout.String(), err
}

func claim(spec string) string {
	return "{apiVersion: example.org/v1, kind: App, metadata: {name: shop, namespace: team-a}, spec: {" + spec + "}}\n---\n"
}

func composition(fields string) string {
	return "{apiVersion: hubsync.dev/v1alpha1, kind: Composition, metadata: {name: full}, " +
		"spec: {compositeTypeRef: {apiVersion: example.org/v1, kind: XApp}, " + fields + "}}\n---\n"
}

func TestGolden(t *testing.T) {
	const lean = "image: i, compositionRef: {name: lean}, "
	for name, c := range map[string]struct{ args, stdin string }{
		"first-pass": {args: "-f app -f claim.yaml"},
		"observed":   {args: "-f app claim.yaml members.yaml --cluster west --observed observed.yaml --status"},
		"template":   {args: "-f template.yaml -o json"},
		"selector":   {"-f app -f -", claim("image: i, compositionSelector: {matchLabels: {style: lean}}")},
		"warnings":   {"-f app -f claim.yaml -f -", claim(lean+"size: huge, sise: small") + "{apiVersion: example.org/v1, kind: Ap}"},
		"reference":  {"-f app -f - --observed observed.yaml", claim(lean + "dbSelector: {matchLabels: {use: shop}}")},
		"no-target":  {"-f app -f - -o json", claim(lean + "dbRef: {name: orders}")},
		"composite": {"-f app/compositions.yaml -f -", `{apiVersion: example.org/v1, kind: XApp, metadata: {name: x},
			spec: {` + lean + `size: s, claimRef: {name: shop, namespace: team-b}}}`},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := execute(t, c.args, c.stdin)
			if err != nil {
				t.Fatal(err)
			}
			path := filepath.Join("golden", name+".txt")
			if *update {
				if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			want, err := os.ReadFile(path)
			if diff := cmp.Diff(string(want), got); err != nil || diff != "" {
				t.Errorf("%v\n%s", err, diff)
			}
		})
	}
}

func TestBadInput(t *testing.T) {
	const own = "-f app/definition.yaml -f claim.yaml -f -"
	for _, c := range []struct{ args, stdin, want string }{
		{"-f claim.yaml -o xml", "", `--output: "xml" is not one of yaml, json`},
		{"-f app", "", "the files hold no claim, composite or ClusterTemplate"},
		{"-f claim.yaml", "", "claim.yaml:1: App team-a/shop: no ClaimDefinition in the files defines this kind"},
		{"-f app -f claim.yaml -f members.yaml", "", "--cluster must name one of the MemberClusters in the files: east"},
		{"-f app -f -", claim("ports: [{port: http}]"), "stdin:1: App team-a/shop: spec.ports[0].port: is of type string"},
		{"-f app -f -", claim("compositionRef: {name: none}"), `spec.compositionRef names the Composition "none"`},
		{"-f app -f -", claim("compositionRef: {name: lean}"), `Composition lean: for App team-a/shop: resources[settings]: template.data.image: ${spec.image}: spec.image is not set`},
		{"-f app -f -", strings.Replace(claim(""), "/v1", "/v2", 1), `has no version "v2"`},
		{"-f -", "{apiVersion: apiextensions.crossplane.io/v1, kind: Composition}", "hubsync import"},
		{own, composition("resource: []"), `stdin:1: Composition full: unknown field "spec.resource"`},
		{own, composition("resources: [{when: true}]"), "when: expected string, found bool"},
		{own, composition(`status: {address: "${spec.imag}"}`), `stdin:1: Composition full: status.address: ${spec.imag}: spec has no field "imag"`},
		{own, composition("inputs: [{name: a, configMapRef: {name: b}}]"), "inputs[0]: ConfigMap hubsync-system/b is not in the files"},
	} {
		t.Run(c.want, func(t *testing.T) {
			if _, err := execute(t, c.args, c.stdin); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestReferencesAsOnTheHub(t *testing.T) {
	const files = `{apiVersion: hubsync.dev/v1alpha1, kind: ClaimDefinition, metadata: {name: xapps.example.org}, spec: {
  group: example.org, names: {kind: XApp, plural: xapps}, claimNames: {kind: App, plural: apps},
  references: [{name: backends, kind: Backend, refField: "spec.to[*].ref", selectorField: "spec.to[*].selector", fromFieldPath: status.host, toFieldPath: "spec.to[*].host"}],
  versions: [{name: v1, served: true, referenceable: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
    to: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [id], items: {type: object, required: [id], properties: {
      id: {type: string}, ref: {type: string}, host: {type: string}, selector: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}}}}}]}}
---
{apiVersion: example.org/v1, kind: Backend, metadata: {name: a, namespace: team-a, labels: {tier: test}}, status: {host: first}}
---
{apiVersion: example.org/v1, kind: Backend, metadata: {name: b, namespace: team-a, labels: {tier: live}}, status: {host: second}}
---
`
	got, err := execute(t, "-f -", files+
		composition(`resources: [{name: a, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {hosts: "${spec.to.map(t, t.host).join(' ')}"}}}]`)+
		claim(`to: [{id: named, ref: a}, {id: selected, selector: {matchExpressions: [{key: tier, operator: NotIn, values: [test]}]}}]`))
	if err != nil || !strings.Contains(got, "hosts: first second") {
		t.Errorf("%v\n%s", err, got)
	}
}
