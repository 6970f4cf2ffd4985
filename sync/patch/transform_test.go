package patch

import (
	"reflect"
	"strings"
	"testing"
)

// transformed runs transforms on a value, both given as YAML.
func transformed(t *testing.T, input, transforms string) (any, error) {
	t.Helper()
	p := compiled(t, "patches: [{fromFieldPath: v, transforms: ["+transforms+"]}]")
	out := map[string]any{}
	err := p.Inbound(NewScope(object(t, "v: "+input), nil), out)
	return out["v"], err
}

func stringConvert(how string) string {
	return "{type: string, string: {type: Convert, convert: " + how + "}}"
}

func convert(settings string) string { return "{type: convert, convert: {toType: " + settings + "}}" }

func TestTransforms(t *testing.T) {
	const patterns = `{type: match, match: {patterns: [{literal: a, result: 1}, {type: regexp, regexp: "^a|z", result: {k: v}}]`
	for _, c := range [][3]string{
		{`a`, `{type: map, map: {a: [1, {b: 2.5}]}}`, `[1, {b: 2.5}]`},
		{`a`, `{type: map, map: {a: 3}}, {type: string, string: {fmt: "%dGi"}}`, `3Gi`},
		{`a`, patterns + `}}`, `1`},
		{`xz`, patterns + `}}`, `{k: v}`},
		{`b`, patterns + `}}`, `null`},
		{`b`, patterns + `, fallbackValue: false}}`, `false`},
		{`b`, patterns + `, fallbackTo: Input}}`, `b`},
		{`3`, `{type: math, math: {multiply: -2}}`, `-6`},
		{`1.5`, `{type: math, math: {type: Multiply, multiply: 2}}`, `3`},
		{`1`, `{type: math, math: {type: ClampMin, clampMin: 2}}`, `2`},
		{`3`, `{type: math, math: {type: ClampMin, clampMin: 2}}`, `3`},
		{`3`, `{type: math, math: {type: ClampMax, clampMax: 2}}`, `2`},
		{`2.5`, `{type: math, math: {type: ClampMax, clampMax: 2}}`, `2.5`},
		{`7`, `{type: string, string: {fmt: "%03d|%[1]v|%.1[1]f"}}`, `007|7|7.0`},
		{`7`, `{type: string, string: {type: Format, fmt: "%s"}}`, `"%!s(int64=7)"`},
		{`"${x}"`, `{type: string, string: {fmt: "%q"}}`, `'"${x}"'`},
		{`aB`, stringConvert("ToUpper"), `AB`},
		{`aB`, stringConvert("ToLower"), `ab`},
		{`12`, stringConvert("ToBase64"), `MTI=`},
		{`aGk=`, stringConvert("FromBase64"), `hi`},
		{`/w==`, stringConvert("FromBase64") + "," + stringConvert("ToBase64"), `/w==`},
		{`{b: 1, a: "<"}`, stringConvert("ToJson"), `'{"a":"\u003c","b":1}'`},
		{`abc`, stringConvert("ToSha1"), `a9993e364706816aba3e25717850c26c9cd0d89d`},
		{`abc`, stringConvert("ToSha256"), `ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad`},
		{`{}`, stringConvert("ToSha256"), `44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a`},
		{`abc`, stringConvert("ToSha512") + `, {type: string, string: {fmt: "%.16s"}}`, `ddaf35a193617aba`},
		{`Wikipedia`, stringConvert("ToAdler32"), `"300286872"`},
		{`aab`, `{type: string, string: {type: TrimPrefix, trim: a}}`, `ab`},
		{`100`, `{type: string, string: {type: TrimSuffix, trim: "0"}}`, `"10"`},
		{`"arn:42:x"`, `{type: string, string: {type: Regexp, regexp: {match: ':(\d+)'}}}`, `":42"`},
		{`"arn:42:x"`, `{type: string, string: {type: Regexp, regexp: {match: ':(\d+)', group: 1}}}`, `"42"`},
		{`[a, 1, true]`, `{type: string, string: {type: Join, join: {separator: ", "}}}`, `a, 1, true`},
		{`a.b.c`, `{type: string, string: {type: Replace, replace: {search: ".", replace: ""}}}`, `abc`},
		{`"12"`, convert("int"), `12`},
		{`2.9`, convert("int64"), `2`},
		{`true`, convert("int64"), `1`},
		{`true`, convert("float64"), `1`},
		{`"1.5"`, convert("float64"), `1.5`},
		{`250m`, convert("float64, format: quantity"), `0.25`},
		{`1Ki`, convert("float64, format: quantity"), `1024`},
		{`0.00000001`, convert("string"), `"0.00000001"`},
		{`false`, convert("string"), `"false"`},
		{`"T"`, convert("bool"), `true`},
		{`1`, convert("bool"), `true`},
		{`2`, convert("bool"), `false`},
		{`5`, convert("int, format: quantity"), `5`},
		{`'{"a":1}'`, convert("object, format: json"), `{a: 1}`},
		{`'[1]'`, convert("array, format: json"), `[1]`},
	} {
		got, err := transformed(t, c[0], c[1])
		if want := object(t, "v: "+c[2])["v"]; err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s through %s: got %#v, %v; want %#v", c[0], c[1], got, err, want)
		}
	}
}

func TestTransformErrorsQuoteNoValue(t *testing.T) {
	grow := `{type: string, string: {type: Replace, replace: {search: "", replace: ` + strings.Repeat("x", 200) + `}}}`
	for _, c := range [][3]string{
		{`hunter2`, `{type: map, map: {a: 1, b: 2}}`, "patches[0].transforms[0], on v: the value is not a key of the map (a, b)"},
		{`[hunter2]`, `{type: map, map: {a: 1}}`, "is a list, not a string"},
		{`1`, `{type: match, match: {patterns: [{literal: a}]}}`, "is an integer, not a string"},
		{`hunter2`, `{type: math, math: {multiply: 2}}`, "is a string, not a number"},
		{`9223372036854775807`, `{type: math, math: {multiply: 2}}`, "does not fit"},
		{`hunter2`, stringConvert("ToLower") + "," + stringConvert("FromBase64"), "transforms[1], on v: the value is not valid base64"},
		{`hunter2`, `{type: string, string: {type: Regexp, regexp: {match: "^x"}}}`, "does not match ^x"},
		{`hunter2`, `{type: string, string: {type: Join, join: {separator: ""}}}`, "not a list"},
		{`hunter2`, grow + "," + grow + "," + grow, "longer than 4 MiB"},
		{`hunter2`, convert("int"), "cannot be read as int64"},
		{`hunter2`, convert("bool"), "cannot be read as bool"},
		{`hunter2`, convert("float64, format: quantity"), "not a quantity"},
		{`"1e-999999999"`, convert("float64, format: quantity"), "not a quantity"},
		{`hunter2`, convert("object"), "a string cannot become object with the format none"},
		{`'["hunter2"]'`, convert("object, format: json"), "not the JSON of an object"},
		{`NaN`, convert("float64"), "not a finite number"},
	} {
		_, err := transformed(t, c[0], c[1])
		if err == nil || !strings.Contains(err.Error(), c[2]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s through %.80s: got %v, want %s", c[0], c[1], err, c[2])
		}
	}
}
