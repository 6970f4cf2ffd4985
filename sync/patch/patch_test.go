package patch

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"hubsync.dev/hubsync/apis/v1alpha1"
)

func object(t testing.TB, text string) map[string]any {
	t.Helper()
	m := map[string]any{}
	if err := utilyaml.Unmarshal([]byte(text), &m); err != nil {
		t.Fatal(err)
	}
	return m
}

// compile compiles the fields of a resource, beside which there may be patchSets.
func compile(t testing.TB, text string) (*Program, error) {
	t.Helper()
	var r struct {
		v1alpha1.Resource
		PatchSets []v1alpha1.PatchSet `json:"patchSets"`
	}
	if err := yaml.UnmarshalStrict([]byte(text), &r); err != nil {
		t.Fatal(err)
	}
	sets, err := CompileSets(r.PatchSets)
	if err != nil {
		return nil, err
	}
	return Compile(&r.Resource, sets)
}

func compiled(t testing.TB, text string) *Program {
	t.Helper()
	p, err := compile(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func equal(t *testing.T, what string, got map[string]any, want string) {
	t.Helper()
	if !reflect.DeepEqual(got, object(t, want)) {
		t.Errorf("%s: got %v, want %s", what, got, want)
	}
}

const (
	composite = `{spec: {a: one, b: 2, none: null, empty: [], list: [p, q], map: {k: new, e: new, l: [p], z: 1}}}`
	combineAB = `combine: {strategy: string, string: {fmt: "%s-%d"}, variables: [{fromFieldPath: spec.a}, {fromFieldPath: spec.b}]}`
)

func TestInbound(t *testing.T) {
	const old = `{m: {k: old, e: "", l: [p], o: 1}}`
	merging := func(policy string) string {
		return `{fromFieldPath: spec.map, toFieldPath: m, policy: {` + policy + `}}`
	}
	for _, c := range [][3]string{
		{`{fromFieldPath: spec.a}`, `{}`, `{spec: {a: one}}`},
		{`{fromFieldPath: spec.none, toFieldPath: v}`, `{v: 1}`, `{v: null}`},
		{`{fromFieldPath: spec.absent.x, toFieldPath: v}`, `{v: 1}`, `{v: 1}`},
		{`{type: CombineFromComposite, toFieldPath: "v[1]", ` + combineAB + `}`, `{}`, `{v: [null, one-2]}`},
		{`{type: CombineFromEnvironment, toFieldPath: v, ` + combineAB + `}`, `{}`, `{}`},
		{`{type: FromEnvironmentFieldPath, fromFieldPath: region}`, `{}`, `{region: eu}`},
		{`{type: ToCompositeFieldPath, fromFieldPath: v}`, `{v: 1}`, `{v: 1}`},
		{`{fromFieldPath: spec.a, toFieldPath: "l[*].v"}`, `{l: [{v: 1}, {}, {v: null}]}`, `{l: [{v: one}, {}, {v: one}]}`},
		{`{fromFieldPath: spec.map, toFieldPath: "l[*]"}, {fromFieldPath: spec.a, toFieldPath: "l[0].k"}`, `{l: [1, 2]}`,
			`{l: [{k: one, e: new, l: [p], z: 1}, {k: new, e: new, l: [p], z: 1}]}`},
		{merging(`toFieldPath: Replace`), old, `{m: {k: new, e: new, l: [p], z: 1}}`},
		{merging(`mergeOptions: {}`), old, `{m: {k: new, e: new, l: [p], o: 1, z: 1}}`},
		{merging(`toFieldPath: ForceMergeObjects`), old, `{m: {k: new, e: new, l: [p], o: 1, z: 1}}`},
		{merging(`mergeOptions: {keepMapValues: true}`), old, `{m: {k: old, e: new, l: [p], o: 1, z: 1}}`},
		{merging(`toFieldPath: MergeObjects`), old, `{m: {k: old, e: new, l: [p], o: 1, z: 1}}`},
		{merging(`toFieldPath: MergeObjectsAppendArrays`), old, `{m: {k: old, e: new, l: [p, p], o: 1, z: 1}}`},
		{merging(`toFieldPath: ForceMergeObjectsAppendArrays`), old, `{m: {k: new, e: new, l: [p, p], o: 1, z: 1}}`},
		{`{fromFieldPath: spec.list, toFieldPath: l, policy: {mergeOptions: {appendSlice: true}}}`, `{l: [q, r]}`, `{l: [q, r, p]}`},
		{`{fromFieldPath: spec.empty, toFieldPath: l, policy: {mergeOptions: {appendSlice: true}}}`, `{l: []}`, `{l: null}`},
	} {
		source, manifest := object(t, composite), object(t, c[1])
		if err := compiled(t, "patches: ["+c[0]+"]").Inbound(NewScope(source, object(t, "region: eu")), manifest); err != nil {
			t.Errorf("%s: %v", c[0], err)
		}
		equal(t, c[0], manifest, c[2])
		equal(t, "the composite after "+c[0], source, composite)
	}
}

func TestInboundErrors(t *testing.T) {
	for _, c := range []struct {
		patch, want string
		waits       bool
	}{
		{`{fromFieldPath: status.id, policy: {fromFieldPath: Required}}`, "patches[0] waits for status.id of the composite", true},
		{`{type: CombineFromEnvironment, toFieldPath: v, policy: {fromFieldPath: Required}, ` + combineAB + `}`, "patches[0] waits for spec.a of the environment", true},
		{`{type: PatchSet, patchSetName: s}`, "patches[0] (patch set s).patches[0]: cannot read the composite: spec.a is not an object", false},
		{`{fromFieldPath: spec.a, toFieldPath: v.w}`, "patches[0]: cannot write v.w of the resource: v is not an object", false},
		{`{fromFieldPath: spec.a, toFieldPath: "l[*]"}`, "patches[0]: cannot write l[*] of the resource: the wildcard matches no field that exists", false},
	} {
		p := compiled(t, "patchSets: [{name: s, patches: [{fromFieldPath: spec.a.b}]}]\npatches: ["+c.patch+"]")
		err := p.Inbound(NewScope(object(t, composite), nil), object(t, "v: 1"))
		if _, waits := errors.AsType[*Wait](err); fmt.Sprint(err) != c.want || waits != c.waits {
			t.Errorf("%s: got %v", c.patch, err)
		}
	}
}

func TestOutbound(t *testing.T) {
	p := compiled(t, `patches:
- {type: ToCompositeFieldPath, fromFieldPath: status.absent, policy: {fromFieldPath: Required}}
- {type: ToCompositeFieldPath, fromFieldPath: spec.a.broken, toFieldPath: status.broken}
- {type: ToCompositeFieldPath, fromFieldPath: spec.list, toFieldPath: status.ids, policy: {toFieldPath: AppendArray}}
- {type: CombineToComposite, toFieldPath: metadata.labels.id, `+combineAB+`}
- {type: ToEnvironmentFieldPath, fromFieldPath: spec.b, toFieldPath: nested.b}
- {type: CombineToEnvironment, toFieldPath: id, `+combineAB+`}`)
	const stored, values = `{status: {ids: [stale], kept: 1}}`, `{nested: {a: 1}}`
	source, env := object(t, stored), object(t, values)
	s := NewScope(source, env)
	if err := p.Outbound(s, nil); err != nil || s.Status() != nil {
		t.Fatalf("without an object: %v, %v", err, s.Status())
	}
	if err := p.Outbound(s, object(t, composite)); err == nil || !strings.HasPrefix(err.Error(), "patches[1]:") {
		t.Errorf("got %v", err)
	}
	equal(t, "status", s.Status(), `{ids: [p, q]}`)
	equal(t, "composite", s.Composite(), `{metadata: {labels: {id: one-2}}, status: {ids: [p, q], kept: 1}}`)
	equal(t, "environment", s.Environment(), `{nested: {a: 1, b: 2}, id: one-2}`)
	equal(t, "the caller's composite", source, stored)
	equal(t, "the caller's values", env, values)
}

func TestEnvironment(t *testing.T) {
	var env v1alpha1.Environment
	if err := yaml.UnmarshalStrict([]byte(`patches:
- {fromFieldPath: spec.a, toFieldPath: ., policy: {toFieldPath: ForceMergeObjects}, transforms: [{type: map, map: {one: {net: {id: 7}}}}]}
- {type: CombineFromComposite, toFieldPath: name, `+combineAB+`}
- {type: ToCompositeFieldPath, fromFieldPath: net.id, toFieldPath: status.net}`), &env); err != nil {
		t.Fatal(err)
	}
	p, err := CompileEnvironment(&env)
	if err != nil {
		t.Fatal(err)
	}
	s := NewScope(object(t, composite), object(t, `{net: {id: 1, zone: a}}`))
	if err := p.Apply(s); err != nil {
		t.Fatal(err)
	}
	equal(t, "environment", s.Environment(), `{net: {id: 7, zone: a}, name: one-2}`)
	equal(t, "status", s.Status(), `{net: 7}`)
	var got []string
	for _, f := range p.Flows() {
		got = append(got, fmt.Sprint(f.From, f.Reads, f.To, f.Write))
	}
	want := []string{"the composite [spec.a] the environment [*]", "the composite [spec.a spec.b] the environment name", "the environment [net.id] the composite status.net"}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("flows: got %q", got)
	}
}

func TestCompileErrors(t *testing.T) {
	transform := func(text string) string { return "patches: [{fromFieldPath: a, transforms: [" + text + "]}]" }
	for text, want := range map[string]string{
		`patches: [{}]`:                                                                   "patches[0].fromFieldPath: a value is required",
		`patches: [{type: Copy}]`:                                                         `patches[0].type: "Copy"`,
		`patches: [{fromFieldPath: a, toFieldPath: .}]`:                                   "patches[0].toFieldPath: field path",
		`patches: [{type: CombineFromComposite, ` + combineAB + `}]`:                      "patches[0].toFieldPath: a value is required",
		`patches: [{type: CombineToComposite, toFieldPath: a}]`:                           "patches[0].combine: a value is required",
		`patches: [{type: PatchSet, patchSetName: s}]`:                                    `patches[0].patchSetName: there is no patch set named "s"`,
		`patchSets: [{name: s, patches: [{type: PatchSet}]}]`:                             "patchSets[0].patches[0].type",
		`patches: [{fromFieldPath: a, policy: {fromFieldPath: required}}]`:                "patches[0].policy.fromFieldPath",
		transform(`{type: map}`):                                                          "patches[0].transforms[0].map: a value is required",
		transform(`{type: math, math: {type: ClampMin, multiply: 1}}`):                    "patches[0].transforms[0].math.clampMin: a value is required",
		transform(`{type: string, string: {type: Convert, convert: Up}}`):                 "patches[0].transforms[0].string.convert",
		transform(`{type: match, match: {patterns: [{type: regexp, regexp: "("}]}}`):      "patches[0].transforms[0].match.patterns[0].regexp: error parsing",
		transform(`{type: string, string: {type: Regexp, regexp: {match: a, group: 1}}}`): "patches[0].transforms[0].string.regexp.group",
		`readinessChecks: [{type: MatchString, fieldPath: a}]`:                            "readinessChecks[0].matchString: a value is required",
		`readinessChecks: [{type: NonEmpty}]`:                                             "readinessChecks[0].fieldPath: a value is required",
		`connectionDetails: [{value: v}]`:                                                 "connectionDetails[0].name: a value is required",
		`connectionDetails: [{name: a/b, value: v}]`:                                      "connectionDetails[0].name: a valid config key",
	} {
		if _, err := compile(t, text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestReady(t *testing.T) {
	live := object(t, `{status: {s: up, i: 0, t: true, m: {}, conditions: [{type: Ready, status: "True"}, {type: Synced, status: "False"}]}}`)
	for checks, want := range map[string]string{
		`{type: None}, {type: NonEmpty, fieldPath: status.m}`:                "",
		`{type: None}, {type: NonEmpty, fieldPath: status.x}`:                "status.x is not set",
		`{type: MatchString, fieldPath: status.s, matchString: up}`:          "",
		`{type: MatchString, fieldPath: status.m, matchString: up}`:          `status.m is not "up"`,
		`{type: MatchInteger, fieldPath: status.i, matchInteger: 0}`:         "",
		`{type: MatchInteger, fieldPath: status.i, matchInteger: 1}`:         "status.i is not 1",
		`{type: MatchTrue, fieldPath: status.t}`:                             "",
		`{type: MatchFalse, fieldPath: status.t}`:                            "status.t is not false",
		`{type: MatchFalse, fieldPath: status.x}`:                            "status.x is not set",
		`{type: MatchCondition, matchCondition: {}}`:                         "",
		`{type: MatchCondition, matchCondition: {type: Synced}}`:             "condition Synced is not True",
		`{type: MatchCondition, matchCondition: {type: X, status: Unknown}}`: "",
	} {
		if ready, reason := compiled(t, "readinessChecks: ["+checks+"]").Ready(live); reason != want || ready != (want == "") {
			t.Errorf("%s: got %v, %q", checks, ready, reason)
		}
	}
}

func TestConnectionDetails(t *testing.T) {
	p := compiled(t, `connectionDetails:
- {fromConnectionSecretKey: password}
- {name: user, fromConnectionSecretKey: username}
- {fromConnectionSecretKey: absent}
- {name: empty, value: ""}
- {name: port, fromFieldPath: spec.port}
- {name: later, type: FromFieldPath, fromFieldPath: status.host, value: unused}
- {name: token, fromFieldPath: data.token, transforms: [`+stringConvert("FromBase64")+`]}`)
	got := map[string][]byte{}
	p.ConnectionDetails(got, object(t, `{spec: {port: 5432}, data: {token: /w==}}`), map[string][]byte{"password": []byte("p"), "username": []byte("u")})
	want := map[string][]byte{"password": []byte("p"), "user": []byte("u"), "empty": {}, "port": []byte("5432"), "token": {0xff}}
	if !reflect.DeepEqual(got, want) || !p.ReadsConnectionSecret() {
		t.Errorf("got %q", got)
	}
}

func randomValue(r *rand.Rand, depth int) any {
	switch n := r.IntN(10); {
	case depth > 0 && n < 4:
		m := map[string]any{}
		for range r.IntN(4) {
			m[string(rune('a'+r.IntN(3)))] = randomValue(r, depth-1)
		}
		return m
	case depth > 0 && n < 6:
		return []any{randomValue(r, depth-1), randomValue(r, depth-1)}[:r.IntN(3)]
	}
	return []any{nil, "", "s", int64(0), int64(1), 1.5, true, false}[r.IntN(8)]
}

// Whatever a tenant's value is merged into, and from several goroutines, the source stays as it was.
func TestMergeOfAnyValues(t *testing.T) {
	for policy := range mergePolicies {
		p := compiled(t, "patches: [{fromFieldPath: v, policy: {toFieldPath: "+policy+"}}, {fromFieldPath: w, toFieldPath: v, policy: {toFieldPath: "+policy+"}}]")
		var group sync.WaitGroup
		for seed := range uint64(2) {
			group.Go(func() {
				r := rand.New(rand.NewPCG(seed, 1))
				for range 2000 {
					source := map[string]any{"v": randomValue(r, 3), "w": randomValue(r, 3)}
					before := runtime.DeepCopyJSON(source)
					err := p.Inbound(NewScope(source, nil), map[string]any{"v": randomValue(r, 3)})
					if !reflect.DeepEqual(source, before) || err != nil && !strings.Contains(err.Error(), "appended") {
						t.Errorf("%s: %v became %v, with %v", policy, before, source, err)
						return
					}
				}
			})
		}
		group.Wait()
	}
}

func BenchmarkInbound(b *testing.B) {
	p := compiled(b, `patches:
- {fromFieldPath: spec.a, toFieldPath: metadata.name, transforms: [{type: string, string: {fmt: "%s-db"}}]}
- {fromFieldPath: spec.b, toFieldPath: spec.forProvider.size, transforms: [{type: math, math: {multiply: 1024}}]}
- {fromFieldPath: spec.a, toFieldPath: spec.forProvider.class, transforms: [{type: map, map: {one: small}}]}
- {fromFieldPath: spec.map, toFieldPath: spec.forProvider.tags}
- {fromFieldPath: spec.absent}
- {type: CombineFromComposite, toFieldPath: "metadata.annotations[example.org/id]", `+combineAB+`}`)
	s := NewScope(object(b, composite), nil)
	b.ReportAllocs()
	for b.Loop() {
		if err := p.Inbound(s, map[string]any{}); err != nil {
			b.Fatal(err)
		}
	}
}
