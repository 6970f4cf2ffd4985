package expr

import (
	"reflect"
	"strings"
	"testing"
)

func TestSplit(t *testing.T) {
	text, code := func(s string) Part { return Part{Text: s} }, func(s string) Part { return Part{Text: s, Expr: true} }
	for s, want := range map[string][]Part{
		``:                   nil,
		`$ { } $a`:           {text(`$ { } $a`)},
		`a${b}${c}d`:         {text("a"), code("b"), code("c"), text("d")},
		`$${a} $$${b}`:       {text("${a} $${b}")},
		`${{'a': {}}}}`:      {code(`{'a': {}}`), text("}")},
		`${'\'}' + "${x}"}`:  {code(`'\'}' + "${x}"`)},
		`${r'\' + '}'}`:      {code(`r'\' + '}'`)},
		`${'''it's }'''}`:    {code(`'''it's }'''`)},
		`${''}`:              {code(`''`)},
		"${a // it's }\n}//": {code("a // it's }\n"), text("//")},
	} {
		if got, err := Split(s); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("Split(%q) = %v, %v; want %v", s, got, err, want)
		}
	}
	for _, s := range []string{`${`, `${a`, `${'}`, `${{}`, `${'\`} {
		if got, err := Split(s); err == nil {
			t.Errorf("Split(%q) = %v, want an error", s, got)
		}
	}
}

// FuzzSplit checks that the parts, written out again, are the input, and that escaping makes any text literal.
func FuzzSplit(f *testing.F) {
	for _, seed := range []string{`a${b}c`, `$${a}`, `${{'}': r"\"}}`, "${'''a''' // }\n}"} {
		f.Add(seed)
	}
	escape := func(s string) string { return strings.ReplaceAll(s, "${", "$${") }
	f.Fuzz(func(t *testing.T, s string) {
		if parts, err := Split(escape(s)); err != nil || s != "" && !reflect.DeepEqual(parts, []Part{{Text: s}}) {
			t.Errorf("escaped, %q gives %v, %v", s, parts, err)
		}
		parts, err := Split(s)
		if err != nil {
			return
		}
		var again strings.Builder
		for _, part := range parts {
			if part.Expr {
				again.WriteString("${" + part.Text + "}")
			} else {
				again.WriteString(escape(part.Text))
			}
		}
		if again.String() != s {
			t.Errorf("%q came back as %q", s, again.String())
		}
	})
}
