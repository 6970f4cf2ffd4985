package expr

import (
	"reflect"
	"strings"
	"testing"
)

// anything gives every variable the same value.
type anything map[string]any

func (a anything) Value(Ref) (any, error) { return map[string]any(a), nil }

// FuzzEval checks that what compiles does not crash the interpreter, and gives the same value twice.
func FuzzEval(f *testing.F) {
	for _, seed := range []string{
		`spec.a[0] + 1`, `spec.?m.k.orValue('')`, `has(resources.r.m) ? spec.m.map(k, k) : []`,
		`cel.bind(x, spec.m, x.transformMap(k, v, [v]))`, `toYAML(fromJSON('{"a": 1}').merge(spec.m))`, `'%s'.format([spec.a.sort()])`,
	} {
		f.Add(seed)
	}
	vars := anything{"a": []any{int64(1), 2.5}, "m": map[string]any{"k": "v", "l": nil}}
	f.Fuzz(func(t *testing.T, source string) {
		e, err := Compile(source, func(Ref) (*Type, error) { return &Type{}, nil })
		if err != nil {
			return
		}
		first, err := NewEvaluator(vars).Eval(e)
		if err != nil && strings.Contains(err.Error(), "the interpreter failed") {
			t.Fatal(err)
		}
		if second, _ := NewEvaluator(vars).Eval(e); !reflect.DeepEqual(first, second) {
			t.Errorf("gave %v, then %v", first, second)
		}
	})
}
