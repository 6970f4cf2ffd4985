package patch

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"hubsync.dev/hubsync/apis/v1alpha1"
)

// conversions holds, by toType and then by format, how a value becomes one of that type.
var conversions = map[string]map[string]transform{
	"string":  {"none": toString},
	"int":     {"none": toInteger},
	"int64":   {"none": toInteger},
	"bool":    {"none": toBool},
	"float64": {"none": toFloat, "quantity": fromQuantity},
	"object":  {"json": fromJSON[map[string]any]("an object")},
	"array":   {"json": fromJSON[[]any]("a list")},
}

func compileConvert(c v1alpha1.ConvertTransform) (transform, error) {
	formats, err := choose("toType", c.ToType, conversions)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(c.Format, "none")
	if t, ok := formats[name]; ok {
		return t, nil
	}
	if name != "none" && name != "quantity" && name != "json" {
		return nil, unknown("format", name, "none", "quantity", "json")
	}
	// A format that does not suit the type still passes a value that needs no conversion.
	return func(v any) (any, error) {
		if have := fmt.Sprintf("%T", v); have == c.ToType || have == "int64" && c.ToType == "int" {
			return v, nil
		}
		return nil, fmt.Errorf("%s cannot become %s with the format %s", describe(v), c.ToType, name)
	}, nil
}

const scalar = "a string, number or boolean"

// parsed hides a parser's error, which quotes its input.
func parsed[T any](v T, err error) (any, error) {
	if err != nil {
		return nil, fmt.Errorf("the string cannot be read as %T", v)
	}
	return v, nil
}

func toString(v any) (any, error) {
	switch typed := v.(type) {
	case string, int64, bool:
		return text(v), nil
	case float64:
		return strconv.FormatFloat(typed, 'f', -1, 64), nil
	}
	return nil, wrongType(v, scalar)
}

func toInteger(v any) (any, error) {
	switch typed := v.(type) {
	case int64:
		return v, nil
	case string:
		return parsed(strconv.ParseInt(typed, 10, 64))
	case bool:
		if typed {
			return int64(1), nil
		}
		return int64(0), nil
	case float64:
		if n, ok := whole(math.Trunc(typed)); ok {
			return n, nil
		}
		return nil, errors.New("the number does not fit in 64 bits")
	}
	return nil, wrongType(v, scalar)
}

func toFloat(v any) (any, error) {
	switch typed := v.(type) {
	case float64:
		return v, nil
	case string:
		return parsed(strconv.ParseFloat(typed, 64))
	}
	n, err := toInteger(v)
	if err != nil {
		return nil, err
	}
	return float64(n.(int64)), nil
}

func toBool(v any) (any, error) {
	switch typed := v.(type) {
	case bool:
		return v, nil
	case string:
		return parsed(strconv.ParseBool(typed))
	case int64:
		return typed == 1, nil
	case float64:
		return typed == 1, nil
	}
	return nil, wrongType(v, scalar)
}

var errQuantity = errors.New("the string is not a quantity such as 250m or 2Gi")

func fromQuantity(v any) (any, error) {
	s, ok := v.(string)
	if !ok {
		return toFloat(v)
	}
	// Parsing takes time that grows with the exponent, which a tenant chooses.
	if e := strings.IndexAny(s, "eE"); len(s) > 64 || e >= 0 && len(s)-e > len("e-308") {
		return nil, errQuantity
	}
	q, err := resource.ParseQuantity(s)
	if err != nil {
		return nil, errQuantity
	}
	return q.AsApproximateFloat64(), nil
}

func fromJSON[T any](what string) transform {
	return func(v any) (any, error) {
		s, ok := v.(string)
		if !ok {
			return nil, wrongType(v, "a string")
		}
		var decoded any
		err := json.Unmarshal([]byte(s), &decoded)
		if _, ok := decoded.(T); err != nil || !ok && decoded != nil {
			return nil, fmt.Errorf("the string is not the JSON of %s", what)
		}
		return decoded, nil
	}
}
