package conversion

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/fieldpath"
)

// v0 declares nothing, and merely differs from v2.
const databases = `
spec:
  group: example.org
  names: {kind: XDatabase, plural: xdatabases}
  claimNames: {kind: Database, plural: databases}
  versions:
  - name: v0
    served: true
    schema: {openAPIV3Schema: {properties: {spec: {properties: {
      engine: {type: integer}, backup: {type: object, x-kubernetes-preserve-unknown-fields: true},
      endpoints: {type: array, items: {type: object, properties: {zone: {type: string}}}},
      users: {type: array, items: {type: string}}}}}}}
  - name: v1
    served: true
    conversion:
      fields:
      - {from: spec.sizeGB, to: spec.storage.size, forward: 'string(self) + "Gi"', backward: 'self.endsWith("Mi") ? int(self.replace("Mi", "")) / 1024 : int(self.replace("Gi", ""))'}
      - {from: spec.kind, to: spec.engine}
      - {from: spec.backup.cron, to: spec.backup.schedule}
      - {from: "spec.ports[*].number", to: "spec.endpoints[*].port"}
      - {from: "spec.quotas[*].max", to: "spec.limits[*].hard.value"}
      - {from: spec.address, to: spec.host, forward: 'self.split(":")[0]', backward: 'self + ":" + string(spec.port)'}
      - {from: spec.address, to: spec.port, forward: 'int(self.split(":")[1])', backward: 'spec.host + ":" + string(self)'}
      - {from: status.url, to: status.endpoint}
    schema: {openAPIV3Schema: {properties: {
      status: {properties: {url: {type: string}}},
      spec: {properties: {
        sizeGB: {type: integer}, kind: {type: string}, engine: {type: boolean}, address: {type: string}, legacy: {type: string, default: old},
        flags: {type: array, x-kubernetes-list-type: set, items: {type: string}},
        backup: {type: object, properties: {cron: {type: string}}},
        quotas: {type: object, additionalProperties: {type: object, properties: {max: {type: number}}}},
        rules: {type: array, items: {type: object, properties: {allow: {type: string}, note: {type: string, default: none}}}},
        ports: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name],
          items: {type: object, required: [name], properties: {name: {type: string}, number: {type: integer}}}}}}}}}
  - name: v2
    served: true
    referenceable: true
    schema: {openAPIV3Schema: {properties: {
      status: {properties: {endpoint: {type: string}, lag: {type: object, properties: {seconds: {type: integer}}}}},
      spec: {properties: {
        engine: {type: string}, host: {type: string}, port: {type: integer}, owner: {type: string, nullable: true},
        storage: {type: object, properties: {size: {type: string}, class: {type: string, default: fast}}},
        backup: {type: object, properties: {schedule: {type: string}, keep: {type: integer}}},
        extra: {type: object, x-kubernetes-preserve-unknown-fields: true},
        limits: {type: object, additionalProperties: {type: object, properties: {hard: {type: object, properties: {value: {type: number}, unit: {type: string}}}}}},
        rules: {type: array, items: {type: object, properties: {allow: {type: string}, log: {type: boolean}}}},
        users: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name],
          items: {type: object, required: [name], properties: {name: {type: string}, roles: {type: array, x-kubernetes-list-type: set, items: {type: string}}}}},
        endpoints: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name],
          items: {type: object, required: [name], properties: {name: {type: string}, port: {type: integer}, tls: {type: boolean}}}}}}}}}
`

func parse[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func converter(t testing.TB) *Converter {
	t.Helper()
	c, err := New(new(parse[v1alpha1.ClaimDefinition](t, databases)))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func (c *Converter) schemaOf(version string) *props {
	if m := c.forward[version]; m != nil {
		return m.from.schema
	}
	return c.forward["v1"].to.schema
}

func claimOf(t testing.TB, version, spec string) map[string]any {
	t.Helper()
	return parse[map[string]any](t, "{apiVersion: example.org/"+version+", kind: Database, metadata: {name: db}, spec: "+spec+"}")
}

func to(t testing.TB, c *Converter, claim map[string]any, version string) map[string]any {
	t.Helper()
	converted, err := c.Convert(claim, version)
	if err != nil {
		t.Fatal(err)
	}
	return converted
}

func expectSpec(t *testing.T, claim map[string]any, want string) {
	t.Helper()
	if diff := cmp.Diff(parse[map[string]any](t, want), claim["spec"]); diff != "" {
		t.Errorf("spec (-want +got):\n%s", diff)
	}
}

func TestDeclaredFieldsNeedNoAnnotation(t *testing.T) {
	c := converter(t)
	for v1, v2 := range map[string]string{
		"{sizeGB: 10, kind: pg, placement: {count: 2}}":     "{storage: {size: 10Gi}, engine: pg, placement: {count: 2}}",
		"{ports: [{name: a, number: 1}, {name: b}]}":        "{endpoints: [{name: a, port: 1}, {name: b}]}",
		"{quotas: {a.b/c: {max: 1.5}, '*': {}}}":            "{limits: {a.b/c: {hard: {value: 1.5}}, '*': {}}}",
		"{address: 'db:5432', backup: {cron: '0 0 * * *'}}": "{host: db, port: 5432, backup: {schedule: '0 0 * * *'}}",
		"{}": "{}",
	} {
		old, current := claimOf(t, "v1", v1), claimOf(t, "v2", v2)
		if diff := cmp.Diff(current, to(t, c, old, "v2")) + cmp.Diff(old, to(t, c, current, "v1")); diff != "" {
			t.Errorf("%s:\n%s", v1, diff)
		}
	}
}

func TestEditsThroughAnOldVersion(t *testing.T) {
	const rules = "{rules: [{allow: a, log: true}, {allow: b, log: false}]}"
	c := converter(t)
	for name, test := range map[string]struct{ stored, edited, want string }{
		"another field":          {"{storage: {size: 1500Mi, class: slow}}", "{sizeGB: 1, kind: pg}", "{storage: {size: 1500Mi, class: slow}, engine: pg}"},
		"a rounded value":        {"{storage: {size: 1500Mi, class: slow}}", "{sizeGB: 2}", "{storage: {size: 2Gi, class: slow}}"},
		"a value removed":        {"{storage: {size: 1500Mi, class: slow}}", "{}", "{storage: {class: slow}}"},
		"a value it did not see": {"{storage: {size: 1Ti}}", "{sizeGB: 5}", "{storage: {size: 5Gi}}"},
		"the parent removed":     {"{backup: {schedule: x, keep: 3}}", "{}", "{}"},
		"the parent emptied":     {"{backup: {schedule: x, keep: 3}}", "{backup: {}}", "{backup: {keep: 3}}"},
		"keyed items": {"{endpoints: [{name: a, tls: true}, {name: b, tls: false}, {name: c, tls: true}]}",
			"{ports: [{name: d}, {name: b, number: 2}, {name: a}]}", "{endpoints: [{name: d}, {name: b, port: 2, tls: false}, {name: a, tls: true}]}"},
		"an item removed":   {rules, "{rules: [{allow: b}]}", "{rules: [{allow: b, log: false}]}"},
		"an item edited":    {rules, "{rules: [{allow: b}, {allow: b}]}", "{rules: [{allow: b, log: true}, {allow: b, log: false}]}"},
		"items swapped":     {rules, "{rules: [{allow: b}, {allow: a}]}", "{rules: [{allow: b, log: false}, {allow: a, log: true}]}"},
		"the list replaced": {rules, "{rules: [{allow: c}]}", "{rules: [{allow: c}]}"},
		"defaults":          {rules, "{legacy: old, rules: [{allow: a, note: none}, {allow: b, note: none}]}", rules},
	} {
		t.Run(name, func(t *testing.T) {
			seen := to(t, c, claimOf(t, "v2", test.stored), "v1")
			seen["spec"] = parse[map[string]any](t, test.edited)
			stored := to(t, c, seen, "v2")
			expectSpec(t, stored, test.want)
			expectSpec(t, to(t, c, stored, "v1"), test.edited)
		})
	}
}

// generate returns a value that a schema allows. Few words make for twins, and for values that expressions cannot read.
func generate(r *rand.Rand, schema *props, depth int) any {
	words := []string{"a", "b", "", "3Gi", "1500Mi", "007Gi", "db:5432", "db:x", "a.b[0]", "*", "<é>"}
	kinds := []string{"string", "integer", "number", "boolean", "object", "array"}
	if schema == nil {
		schema = &props{Type: kinds[r.IntN(max(6-depth/2, 4))], XPreserveUnknownFields: new(true), Nullable: true}
	}
	if schema.Nullable && r.IntN(6) == 0 {
		return nil
	}
	switch schema.Type {
	case "string":
		return words[r.IntN(len(words))]
	case "integer":
		return []int64{0, 1, -7, 1<<62 + 1}[r.IntN(4)]
	case "number":
		return float64(r.IntN(3)) + 0.5
	case "boolean":
		return r.IntN(2) == 0
	case "array":
		items, seen := []any{}, map[string]bool{}
		for range r.IntN(4) {
			item := generate(r, itemsOf(schema), depth+1)
			key := fmt.Sprint(item)
			if schema.XListMapKeys != nil {
				key = fmt.Sprint(item.(map[string]any)["name"])
			}
			if schema.XListType == nil || !seen[key] {
				items, seen[key] = append(items, item), true
			}
		}
		return items
	}
	fields := map[string]any{}
	for _, name := range sortedNames(schema) {
		if r.IntN(3) > 0 || slices.Contains(schema.Required, name) {
			fields[name] = generate(r, new(schema.Properties[name]), depth+1)
		}
	}
	if others, open := fieldOf(schema, ""); open {
		for range r.IntN(3) {
			fields[append(words, "schedule", "keep")[r.IntN(len(words)+2)]] = generate(r, others, depth+1)
		}
	}
	return fields
}

func sortedNames(schema *props) []string { return slices.Sorted(maps.Keys(schema.Properties)) }

func TestRoundTripsLoseNothing(t *testing.T) {
	c, r, versions := converter(t), rand.New(rand.NewPCG(4, 2)), []string{"v0", "v1", "v2"}
	for i := range 750 {
		start := versions[i%3]
		claim := claimOf(t, start, "{}")
		for _, part := range []string{"spec", "status"} {
			claim[part] = generate(r, new(c.schemaOf(start).Properties[part]), 0)
		}
		want, route := runtime.DeepCopyJSON(claim), []string{start}
		seen := claim
		for range 1 + r.IntN(4) {
			version := versions[r.IntN(3)]
			seen, route = to(t, c, seen, version), append(route, version)
			body, _ := c.own.split(runtime.DeepCopyJSON(seen))
			pruned := runtime.DeepCopyJSON(body)
			if conform(pruned, c.schemaOf(version), nil, nil); !cmp.Equal(body, pruned) {
				t.Fatalf("by %v, the API server would drop:\n%s", route, cmp.Diff(body, pruned))
			}
		}
		got := to(t, c, seen, start)
		unstructured.RemoveNestedField(got, "metadata", "annotations")
		if diff := cmp.Diff(want, got) + cmp.Diff(want, claim); diff != "" {
			t.Fatalf("claim %d by %v (-want +got):\n%s", i, route, diff)
		}
	}
}

// Whatever is written through a version reads the same through it, whatever was kept before.
func TestWritesReadBack(t *testing.T) {
	c, r := converter(t), rand.New(rand.NewPCG(7, 1))
	for i := range 500 {
		version := []string{"v0", "v1"}[i%2]
		stored := claimOf(t, "v2", "{}")
		stored["spec"] = generate(r, new(c.schemaOf("v2").Properties["spec"]), 0)
		seen := to(t, c, stored, version)
		maps.Copy(seen["spec"].(map[string]any), generate(r, new(c.schemaOf(version).Properties["spec"]), 0).(map[string]any))
		if diff := cmp.Diff(seen["spec"], to(t, c, to(t, c, seen, "v2"), version)["spec"]); diff != "" {
			t.Fatalf("claim %d in %s (-want +got):\n%s", i, version, diff)
		}
	}
}

func TestUnconvertedValues(t *testing.T) {
	c := converter(t)
	for _, test := range []struct{ version, spec, words, field string }{
		{"v1", "{address: 'db:x'}", "spec.address of v1 has no counterpart in v2", "spec.port"},
		{"v0", "{engine: 5}", "spec.engine cannot hold what v0 has", "spec.engine"},
	} {
		stored := to(t, c, claimOf(t, test.version, test.spec), "v2")
		if err := Unconverted(stored); err == nil || !strings.Contains(err.Error(), test.words) {
			t.Errorf("%s: got %v", test.spec, err)
		}
		if diff := cmp.Diff(claimOf(t, test.version, test.spec), to(t, c, stored, test.version)); diff != "" {
			t.Error(diff)
		}
		path, _ := fieldpath.Parse(test.field)
		if err := path.Set(stored, "mended"); err != nil || Unconverted(stored) != nil {
			t.Errorf("%s is still reported once it is set: %v", test.field, err)
		}
	}
}

func TestEditedAnnotationsChangeOnlyWhatTheSchemaAllows(t *testing.T) {
	c := converter(t)
	for _, text := range []string{
		"", "null", "{", `{"version":"v2","path":[]}`, `{"version":"v2","path":[null,null],"value":1}`, `{"version":"v2","path":["spec",{"at":-1}],"anchor":9}`,
		`{"version":"v2","path":["spec","placement"],"value":{"count":9}}`, `{"version":"v2","path":["metadata","name"],"value":"other"}`,
		`{"version":"v2","path":["spec","port"],"value":"text"}`, `{"version":"v2","path":["spec","nothing"],"value":1}`,
	} {
		claim := claimOf(t, "v1", "{kind: pg}")
		(&unstructured.Unstructured{Object: claim}).SetAnnotations(map[string]string{v1alpha1.AnnotationKept + "-x": text, v1alpha1.AnnotationKept: text})
		if diff := cmp.Diff(claimOf(t, "v2", "{engine: pg}"), to(t, c, claim, "v2")); diff != "" {
			t.Errorf("%s:\n%s", text, diff)
		}
	}
}

func TestManyKeptFieldsArePacked(t *testing.T) {
	c, extra := converter(t), map[string]any{}
	for i := range 5000 {
		extra[fmt.Sprint("key-", i)] = int64(i)
	}
	claim := claimOf(t, "v2", "{}")
	claim["spec"] = map[string]any{"extra": extra}
	if diff := cmp.Diff(claim, to(t, c, to(t, c, claim, "v1"), "v2")); diff != "" {
		t.Error(diff)
	}
}

func TestBadConversions(t *testing.T) {
	for field, want := range map[string]string{
		"{from: spec.sise, to: spec.port}":                                         "fields[0].from: the schema of v1 has no spec.sise",
		"{from: spec.sizeGB}":                                                      "to: the schema of v2 has no spec.sizeGB",
		"{from: metadata.name}":                                                    "must lie in a field of spec or status",
		"{from: spec.placement.count, to: spec.port}":                              "hubsync's own field",
		"{from: spec.kind, to: status.endpoint}":                                   "must lie below spec",
		"{from: 'spec.ports[0].number', to: spec.port}":                            "by [*]",
		"{from: 'spec.ports[*].number', to: spec.port}":                            "must have a [*] for each",
		"{from: spec.sizeGB, to: spec.host}":                                       "of type integer and to of type string",
		"{from: spec.sizeGB, to: spec.host, forward: string(self)}":                "go together",
		"{from: spec.sizeGB, to: spec.host, forward: self, backward: self}":        "forward: gives a value of type integer",
		"{from: spec.sizeGB, to: spec.port, forward: self, backward: values.size}": "sees only self and spec",
	} {
		def := parse[v1alpha1.ClaimDefinition](t, databases)
		def.Spec.Versions[1].Conversion.Fields = []v1alpha1.FieldConversion{parse[v1alpha1.FieldConversion](t, field)}
		if _, err := New(&def); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "versions[v1].conversion.fields[0]") {
			t.Errorf("%s: got %v, want %s", field, err, want)
		}
	}
}

func TestNeeded(t *testing.T) {
	const size = "schema: {openAPIV3Schema: {properties: {spec: {properties: {size: {type: %s}}}}}}"
	for old, want := range map[string]bool{
		"served: true, " + fmt.Sprintf(size, "string, description: other, maxLength: 3"): false,
		"served: false": false,
		"served: true":  true,
		"served: false, " + fmt.Sprintf(size, "integer"): true,
	} {
		def := parse[v1alpha1.ClaimDefinition](t, "spec: {claimNames: {}, versions: [{name: v1, "+old+"}, {name: v2, served: true, referenceable: true, "+fmt.Sprintf(size, "string")+"}]}")
		if c, err := New(&def); err != nil || c.Needed() != want {
			t.Errorf("%s: want %t (%v)", old, want, err)
		}
	}
}

func BenchmarkConvert(b *testing.B) {
	c := converter(b)
	claim := claimOf(b, "v2", "{engine: pg, host: db, port: 1, storage: {size: 1500Mi, class: slow}, endpoints: [{name: a, port: 1, tls: true}, {name: b, port: 2}]}")
	for b.Loop() {
		to(b, c, claim, "v1")
	}
}
