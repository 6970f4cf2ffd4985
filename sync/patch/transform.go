package patch

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"hubsync.dev/hubsync/apis/v1alpha1"
)

// transform makes one value of another. It does not change its input, and its result is read-only.
type transform func(any) (any, error)

// applyTransforms returns the result of a chain, or the index of the transform that failed.
func applyTransforms(chain []transform, v any) (result any, failed int, err error) {
	for i, t := range chain {
		if v, err = t(v); err != nil {
			return nil, i, err
		}
		if err := checkSize(v); err != nil {
			return nil, i, err
		}
	}
	return v, 0, nil
}

func compileTransform(t *v1alpha1.Transform) (transform, error) {
	switch t.Type {
	case "map":
		return compileMap(t.Map)
	case "match":
		return settings(t.Type, t.Match, compileMatch)
	case "math":
		return settings(t.Type, t.Math, compileMath)
	case "string":
		return settings(t.Type, t.String, compileString)
	case "convert":
		return settings(t.Type, t.Convert, compileConvert)
	}
	return nil, unknown("type", t.Type, "map", "match", "math", "string", "convert")
}

// settings compiles the field of a transform that its type calls for.
func settings[T any](field string, value *T, compile func(T) (transform, error)) (transform, error) {
	if value == nil {
		return nil, required(field)
	}
	t, err := compile(*value)
	if err != nil {
		return nil, fmt.Errorf("%s.%w", field, err)
	}
	return t, nil
}

// constant decodes a result. Its numbers are float64, as Crossplane's are for the next transform.
func constant(field string, j *extv1.JSON) (v any, err error) {
	if j != nil && len(j.Raw) > 0 && json.Unmarshal(j.Raw, &v) != nil {
		return nil, fmt.Errorf("%s: not valid JSON", field)
	}
	return v, nil
}

func compileMap(pairs map[string]extv1.JSON) (transform, error) {
	if len(pairs) == 0 {
		return nil, required("map")
	}
	results := make(map[string]any, len(pairs))
	keys := slices.Sorted(maps.Keys(pairs))
	for _, key := range keys {
		var err error
		if results[key], err = constant("map["+key+"]", new(pairs[key])); err != nil {
			return nil, err
		}
	}
	if len(keys) > 10 {
		keys = append(keys[:10], "...")
	}
	errNoKey := fmt.Errorf("the value is not a key of the map (%s)", strings.Join(keys, ", "))
	return func(v any) (any, error) {
		key, ok := v.(string)
		if !ok {
			return nil, wrongType(v, "a string")
		}
		result, ok := results[key]
		if !ok {
			return nil, errNoKey
		}
		return result, nil
	}, nil
}

type pattern struct {
	matches func(string) bool
	result  any
}

func compilePattern(p *v1alpha1.MatchPattern) (pattern, error) {
	result, err := constant("result", p.Result)
	if err != nil {
		return pattern{}, err
	}
	switch p.Type {
	case "", "literal":
		if p.Literal == nil {
			return pattern{}, required("literal")
		}
		literal := *p.Literal
		return pattern{func(s string) bool { return s == literal }, result}, nil
	case "regexp":
		if p.Regexp == nil {
			return pattern{}, required("regexp")
		}
		re, err := regexp.Compile(*p.Regexp)
		if err != nil {
			return pattern{}, fmt.Errorf("regexp: %w", err)
		}
		return pattern{re.MatchString, result}, nil
	}
	return pattern{}, unknown("type", p.Type, "literal", "regexp")
}

func compileMatch(m v1alpha1.MatchTransform) (transform, error) {
	patterns, patternsErr := compileEach("patterns", m.Patterns, compilePattern)
	fallback, fallbackErr := constant("fallbackValue", m.FallbackValue)
	keep, keepErr := choose("fallbackTo", cmp.Or(m.FallbackTo, "Value"), map[string]bool{"Value": false, "Input": true})
	if err := cmp.Or(patternsErr, fallbackErr, keepErr); err != nil {
		return nil, err
	}
	if keep && fallback != nil {
		return nil, errors.New("fallbackValue: cannot be set when fallbackTo is Input")
	}
	return func(v any) (any, error) {
		s, ok := v.(string)
		if !ok && len(patterns) > 0 {
			return nil, wrongType(v, "a string")
		}
		for _, p := range patterns {
			if p.matches(s) {
				return p.result, nil
			}
		}
		if keep {
			return v, nil
		}
		return fallback, nil
	}, nil
}

func compileMath(m v1alpha1.MathTransform) (transform, error) {
	switch m.Type {
	case "", "Multiply":
		return settings("multiply", m.Multiply, multiply)
	case "ClampMin":
		return settings("clampMin", m.ClampMin, clamp(-1))
	case "ClampMax":
		return settings("clampMax", m.ClampMax, clamp(+1))
	}
	return nil, unknown("type", m.Type, "Multiply", "ClampMin", "ClampMax")
}

func multiply(factor int64) (transform, error) {
	return func(v any) (any, error) {
		switch n := v.(type) {
		case float64:
			return n * float64(factor), nil
		case int64:
			product := n * factor
			if n != 0 && (product/n != factor || n == -1 && factor == math.MinInt64) {
				return nil, errors.New("the product does not fit in 64 bits")
			}
			return product, nil
		}
		return nil, wrongType(v, "a number")
	}, nil
}

// clamp replaces the numbers on one side of a bound. As in Crossplane, a fraction is compared by its whole part.
func clamp(side int) func(int64) (transform, error) {
	return func(bound int64) (transform, error) {
		return func(v any) (any, error) {
			var order int
			switch n := v.(type) {
			case int64:
				order = cmp.Compare(n, bound)
			case float64:
				order = cmp.Compare(math.Trunc(n), float64(bound))
			default:
				return nil, wrongType(v, "a number")
			}
			if order == side {
				return bound, nil
			}
			return v, nil
		}, nil
	}
}
