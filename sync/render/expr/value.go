package expr

import (
	"iter"
	"maps"
	"math"
	"strconv"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

func celValue(value any) ref.Val { return types.DefaultTypeAdapter.NativeToValue(value) }

// elements yields the items of a list, or the keys of a map.
func elements(value traits.Iterable) iter.Seq[ref.Val] {
	return func(yield func(ref.Val) bool) {
		for it := value.Iterator(); it.HasNext() == types.True; {
			if !yield(it.Next()) {
				return
			}
		}
	}
}

// native returns a value as JSON's types. Null and an empty optional are nil, and the latter is left out of lists and maps.
func native(value ref.Val) (any, error) {
	switch v := value.(type) {
	case types.Null:
		return nil, nil
	case types.String, types.Int, types.Bool:
		return v.Value(), nil
	case types.Bytes:
		return string(v), nil
	case types.Uint:
		if v > math.MaxInt64 {
			return nil, safef("the number is too large to be stored")
		}
		return int64(v), nil
	case types.Double:
		if math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) {
			return nil, safef("the result is not a finite number")
		}
		return float64(v), nil
	case types.Timestamp:
		return v.UTC().Format(time.RFC3339Nano), nil
	case types.Duration:
		return v.String(), nil
	case *types.Optional:
		if !v.HasValue() {
			return nil, nil
		}
		return native(v.GetValue())
	case traits.Lister:
		return nativeList(v)
	case traits.Mapper:
		return nativeMap(v)
	}
	return nil, safef("a value of type %s cannot be stored", value.Type().TypeName())
}

func nativeList(list traits.Lister) (any, error) {
	out := make([]any, 0, count(list))
	for item := range elements(list) {
		value, err := native(item)
		if err != nil {
			return nil, err
		}
		if value != nil || item == types.NullValue {
			out = append(out, value)
		}
	}
	return out, nil
}

func nativeMap(m traits.Mapper) (any, error) {
	if plain, ok := m.Value().(map[string]any); ok {
		return plain, nil
	}
	out := make(map[string]any, count(m))
	for _, key := range sortedKeys(m) {
		name, ok := key.(types.String)
		if !ok {
			return nil, safef("a map key is of type %s; put it in string()", key.Type().TypeName())
		}
		field := m.Get(key)
		value, err := native(field)
		if err != nil {
			return nil, err
		}
		if value != nil || field == types.NullValue {
			out[string(name)] = value
		}
	}
	return out, nil
}

// Format spells a string, number or boolean. It reports false for anything else.
func Format(value any) (string, bool) {
	switch v := value.(type) {
	case string:
		return v, true
	case int64:
		return strconv.FormatInt(v, 10), true
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), true
	case bool:
		return strconv.FormatBool(v), true
	}
	return "", false
}

// KindOf returns the kind of a value of JSON's types.
func KindOf(value any) Kind {
	switch value.(type) {
	case string:
		return String
	case int64:
		return Int
	case float64:
		return Number
	case bool:
		return Bool
	case []any:
		return List
	case map[string]any:
		return Map
	}
	return Any
}

// Merge returns base with over laid on it: maps key by key, anything else whole. A null removes its key.
// It changes neither, and the result shares parts with both.
func Merge(base, over map[string]any) map[string]any {
	out := make(map[string]any, len(base)+len(over))
	maps.Copy(out, base)
	for key, value := range over {
		below, _ := out[key].(map[string]any)
		switch above, isMap := value.(map[string]any); {
		case value == nil:
			delete(out, key)
		case isMap:
			out[key] = Merge(below, above)
		default:
			out[key] = value
		}
	}
	return out
}
