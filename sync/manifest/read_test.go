package manifest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func positions(documents []Document) string {
	var all []string
	for _, d := range documents {
		all = append(all, fmt.Sprintf("%s@%s", RefOf(d.Object), d.Position()))
	}
	return strings.Join(all, ", ")
}

func TestReadForms(t *testing.T) {
	const (
		a, b         = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n", "apiVersion: v1\nkind: Pod\nmetadata: {name: b}\n"
		jsonA, jsonB = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"}}`, `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"\u0062"}}`
	)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(a + "---\n" + b)
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		text         string
		lineA, lineB int
	}{
		"plain":        {a + "---\n" + b, 1, 5},
		"CRLF":         {strings.ReplaceAll(a+"---\n"+b, "\n", "\r\n"), 1, 5},
		"CR":           {strings.ReplaceAll(a+"---\n"+b, "\n", "\r"), 1, 5},
		"mixed ends":   {"# title\r" + a + "---\r" + strings.ReplaceAll(b, "\n", "\r\n"), 2, 6},
		"joined BOMs":  {"\ufeff" + a + "\ufeff---\n" + b, 1, 5},
		"UTF-16":       {utf16, 1, 5},
		"comments":     {"# title\n---\n\n# a\n" + a + "--- # none\n---\n" + b + "---\n", 5, 10},
		"end markers":  {"%YAML 1.2\n---\n" + a + "...\n---\n" + b + "...\n", 3, 8},
		"flow":         {"--- {apiVersion: v1, kind: Pod, metadata: {name: a}}\n---\n" + jsonB, 1, 3},
		"JSON stream":  {jsonA + "\n\t" + jsonB + "\n", 1, 2},
		"JSON array":   {"[\n" + jsonA + ",\n" + jsonB + "]", 2, 3},
		"List":         {"apiVersion: v1\nkind: List\nitems:\n- " + jsonA + "\n- " + jsonB, 4, 5},
		"typed List":   {"apiVersion: v1\nkind: PodList\nitems:\n- metadata: {name: a}\n- metadata: {name: b}", 4, 5},
		"empty List":   {a + "---\n{apiVersion: v1, kind: List, items: null}\n---\n" + b, 1, 7},
		"repeated key": {a + "---\nmetadata: {name: c}\n" + b, 1, 5},
	} {
		documents, err := Read(strings.NewReader(c.text), "f")
		if want := fmt.Sprintf("Pod a@f:%d, Pod b@f:%d", c.lineA, c.lineB); err != nil || positions(documents) != want {
			t.Errorf("%s: got %s, %v; want %s", name, positions(documents), err, want)
		}
	}
}

func TestScalarsSurviveWriting(t *testing.T) {
	want := map[string]any{
		"apiVersion": "v1", "kind": "Pod", "int": int64(9007199254740993), "float": 1.5, "bool": true, "word": "yes",
		"octal": int64(8), "date": "2020-01-02", "text": "a\n---\nb\n", "80": map[string]any{"a": int64(1)}, "merged": map[string]any{"a": int64(1)},
	}
	text := []byte(`{apiVersion: v1, kind: Pod, int: 9007199254740993, float: 1.5, bool: yes, word: "yes",
 octal: 010, date: 2020-01-02, text: "a\n---\nb\n", 80: &x {a: 1}, merged: {<<: *x}}`)
	for range 2 {
		documents, err := Read(bytes.NewReader(text), "f")
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, documents[len(documents)-1].Object); diff != "" {
			t.Error(diff)
		}
		var out bytes.Buffer
		if err := WriteYAML(&out, want, documents[0].Object); err != nil {
			t.Fatal(err)
		}
		text = out.Bytes()
	}
}

func TestReadErrors(t *testing.T) {
	const first = "apiVersion: v1\nkind: Pod\n---\n"
	laughs := "a0: &a0 [x, x]\n"
	for i := range 60 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range [][2]string{
		{first + "a: b\n\tc: d\n", "f:5: found a tab character"},
		{first + "a:\u00a0b\nc: d\n", "(line 4 has a no-break space)"},
		{"```yaml\n" + first, "(line 1 is a Markdown fence)"},
		{first + "just text", "f:4: not a Kubernetes object"},
		{first + "kind: Pod", "f:4: not a Kubernetes object: apiVersion and kind are required"},
		{first + "a: {{ .Secret }}", "f:4: a map key is not a string"},
		{first + "a: .inf", "f:4: the number +Inf cannot be stored"},
		{first + "a: &a [*a]", "f:4: anchor 'a' value contains itself"},
		{first + laughs, "f:4: YAML aliases expand to more than"},
		{"a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", 100) + "]", "YAML aliases expand to more than"},
		{"a: " + strings.Repeat("[", 200) + strings.Repeat("]", 200), "f:1: nested deeper than"},
		{"a: " + strings.Repeat("x", MaxDocumentBytes), "the document is larger than"},
		{strings.Repeat(" ", MaxFileBytes+1), "f: larger than the limit"},
	} {
		if _, err := Read(strings.NewReader(c[0]), "f"); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.60q: got %v, want %q", c[0], err, c[1])
		}
	}
}

func TestReadPaths(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"d/b.yaml", "d/a.JSON", "d/sub/c.yml", "d/README.md", "d/.git/x.yaml", "d/._b.yaml", "other/notes.txt"} {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte("{apiVersion: v1, kind: K}"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	documents, err := ReadPaths([]string{"d", "-", "./d/b.yaml", "other/notes.txt"}, strings.NewReader("{apiVersion: v1, kind: K}"))
	if want := "K @d/a.JSON:1, K @d/b.yaml:1, K @d/sub/c.yml:1, K @stdin:1, K @other/notes.txt:1"; err != nil || positions(documents) != want {
		t.Errorf("got %s, %v; want %s", positions(documents), err, want)
	}
	for _, path := range []string{"other", "missing"} {
		if _, err := ReadPaths([]string{path}, nil); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v, want an error that names it", path, err)
		}
	}
}

// FuzzRead checks that any input is read, or refused with the name of its file.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{"apiVersion: v1\nkind: &a K\nb: *a\n---\n", `{"apiVersion":"v1","kind":"List","items":[]} {}`, "\ufeff...\n%YAML 1.1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := Read(strings.NewReader(text), "f"); err != nil && !strings.HasPrefix(err.Error(), "f:") {
			t.Error(err)
		}
	})
}
