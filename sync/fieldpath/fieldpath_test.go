package fieldpath

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/json"
)

func object(t testing.TB, text string) (m map[string]any) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &m); err != nil {
		t.Fatal(err)
	}
	return m
}

func mustParse(t testing.TB, text string) Path {
	t.Helper()
	p, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestParse(t *testing.T) {
	for text, want := range map[string]Path{
		"a.b":              Fields("a", "b"),
		"a.0":              Fields("a", "0"),
		"a['0']":           Fields("a", "0"),
		"a[-1]":            Fields("a", "-1"),
		"a[x.y/z].b":       Fields("a", "x.y/z", "b"),
		`a["x.y"]['it s']`: Fields("a", "x.y", "it s"),
		"[.a]b":            Fields(".a", "b"),
		"a[2][*].*":        {{Field: "a"}, {Kind: Index, Index: 2}, {Kind: Wildcard, Field: "*"}, {Kind: Wildcard, Field: "*"}},
	} {
		if got := mustParse(t, text); !slices.Equal(got, want) {
			t.Errorf("%s: got %#v", text, got)
		}
	}
	for text, want := range map[string]string{
		"":                              "empty",
		".a":                            "unexpected . at character 1",
		"a.":                            "unexpected . at character 2",
		"a..b":                          "unexpected . at character 3",
		"a.[0]":                         "unexpected [ at character 3",
		"a[]":                           "unexpected ] at character 3",
		"a[b[c]]":                       "unexpected [ at character 4",
		"a]":                            "unexpected ] at character 2",
		"a[0":                           "not closed",
		strings.Repeat("a.", 200) + "a": "more than 128",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

const sample = `{"a":{"n":null,"s":"x","l":[{"k":1},{"j":2},{"k":3}]},"m":{"z":1,"y":2}}`

func TestLookup(t *testing.T) {
	for text, want := range map[string]string{
		"a.l[2].k": "3 true <nil>",
		"a.n":      "<nil> true <nil>",
		"a.n.x":    "<nil> false <nil>",
		"a.l[3]":   "<nil> false <nil>",
		"a.s.x":    "<nil> false a.s is not an object",
		"a.l.k":    "<nil> false a.l is not an object",
		"a[0]":     "<nil> false a is not a list",
	} {
		v, ok, err := mustParse(t, text).Lookup(object(t, sample))
		if got := fmt.Sprint(v, ok, err); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestSet(t *testing.T) {
	for _, c := range []struct{ before, path, after, err string }{
		{`{}`, "a[1].b", `{"a":[null,{"b":"v"}]}`, ""},
		{`{"a":[1]}`, "a[2]", `{"a":[1,null,"v"]}`, ""},
		{`{"a":null}`, "a.b", `{"a":{"b":"v"}}`, ""},
		{`{"a":1}`, "a.b", `{"a":1}`, "a is not an object"},
		{`{"a":[]}`, "a[1].b[1025]", `{"a":[]}`, "a[1].b[1025]: the index must be between 0 and 1024"},
		{`{}`, "[0]", `{}`, "[0] must start with a field"},
	} {
		got := object(t, c.before)
		err := mustParse(t, c.path).Set(got, "v")
		if !reflect.DeepEqual(got, object(t, c.after)) || (err == nil) != (c.err == "") || err != nil && err.Error() != c.err {
			t.Errorf("%s in %s: got %v, %v", c.path, c.before, got, err)
		}
	}
}

func TestDelete(t *testing.T) {
	got := object(t, sample)
	for _, text := range []string{"a.l[0]", "a.l[1].k", "m", "a.n", "a.s.x", "b.c", "a.l[9]"} {
		mustParse(t, text).Delete(got)
	}
	if want := object(t, `{"a":{"s":"x","l":[{"j":2},{}]}}`); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestExpand(t *testing.T) {
	for text, want := range map[string]string{
		"a.l[*].k": "[a.l[0].k a.l[2].k]",
		"m[*]":     "[m.y m.z]",
		"[*].l[1]": "[a.l[1]]",
		"a.s[*]":   "[]",
		"a.s":      "[a.s]",
	} {
		if got := fmt.Sprint(mustParse(t, text).Expand(object(t, sample))); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestOverlaps(t *testing.T) {
	for pair, want := range map[[2]string]bool{{"a", "a.b"}: true, {"a[*].b", "a[1]"}: true, {"a.b", "a.c"}: false, {"a[0]", "a.0"}: false} {
		p, q := mustParse(t, pair[0]), mustParse(t, pair[1])
		if p.Overlaps(q) != want || q.Overlaps(p) != want {
			t.Errorf("%v: want %v", pair, want)
		}
	}
}

func FuzzPath(f *testing.F) {
	for _, seed := range []string{"a.l[1].j", "a['x.y'][*]", "''", "a.s.x", "[0]", "b[1024][3]", "a[07]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := Parse(text)
		if err != nil {
			return
		}
		if again := mustParse(t, p.String()); !slices.Equal(again, p) {
			t.Fatalf("%q prints as %q, which is %#v", text, p, again)
		}
		obj := object(t, sample)
		for _, match := range p.Expand(obj) {
			if _, ok := match.Get(obj); !ok {
				t.Fatalf("%q expands to %s, which is missing", text, match)
			}
		}
		if p.Set(obj, "v") != nil {
			if !reflect.DeepEqual(obj, object(t, sample)) {
				t.Fatalf("a failed Set of %q changed the object", text)
			}
			return
		}
		if got, _ := p.Get(obj); got != "v" {
			t.Fatalf("Get of %q after Set gives %v", text, got)
		}
		p.Delete(obj)
		if got, _ := p.Get(obj); got == "v" {
			t.Fatalf("Delete of %q left the value", text)
		}
	})
}
