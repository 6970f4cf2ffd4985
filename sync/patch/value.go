package patch

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"unicode/utf8"

	"dario.cat/mergo"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/fieldpath"
)

// MaxString is the longest string that a patch may make, in bytes. No API server stores a longer one.
const MaxString = 4 << 20

var errTooLong = fmt.Errorf("the result is longer than %d MiB", MaxString>>20)

func checkSize(v any) error {
	if s, ok := v.(string); ok && len(s) > MaxString {
		return errTooLong
	}
	return nil
}

// put writes a copy of value at path, and returns what is there now.
func put(target map[string]any, path fieldpath.Path, value any, how *v1alpha1.MergeOptions) (any, error) {
	value, err := copyValue(value)
	if err != nil {
		return nil, err
	}
	if how != nil && value != nil {
		if old, _ := path.Get(target); old != nil {
			if value, err = merge(old, value, how); err != nil {
				return nil, err
			}
		}
	}
	return value, path.Set(target, value)
}

// merge uses the library that Crossplane does, whose treatment of empty values compositions rely on.
func merge(old, value any, how *v1alpha1.MergeOptions) (any, error) {
	var options []func(*mergo.Config)
	if !how.KeepMapValues {
		options = append(options, mergo.WithOverride)
	}
	if how.AppendSlice {
		options = append(options, mergo.WithAppendSlice)
		value = withoutItemsOf(old, value)
	}
	into := map[string]any{"": old}
	if mergo.Merge(&into, map[string]any{"": value}, options...) != nil {
		return nil, errors.New("a list cannot be appended to a value that is not a list")
	}
	// As in Crossplane, appending nothing to nothing gives null.
	if list, ok := into[""].([]any); ok && len(list) == 0 && how.AppendSlice && reflect.TypeOf(old) == reflect.TypeOf(value) {
		return nil, nil
	}
	return into[""], nil
}

// withoutItemsOf drops from value the items that old has, if both are lists.
func withoutItemsOf(old, value any) any {
	have, _ := old.([]any)
	add, _ := value.([]any)
	if len(have) == 0 || len(add) == 0 {
		return value
	}
	key := func(item any) string {
		text, _ := json.Marshal(item) // Decoded JSON always encodes.
		return string(text)
	}
	seen := make(sets.Set[string], len(have))
	for _, item := range have {
		seen.Insert(key(item))
	}
	return slices.DeleteFunc(add, func(item any) bool { return seen.Has(key(item)) })
}

// copyValue copies v as a trip through JSON would: whole numbers become integers, and bad UTF-8 is replaced.
func copyValue(v any) (any, error) {
	var err error
	switch typed := v.(type) {
	case nil, bool, int64:
		return v, nil
	case string:
		if !utf8.ValidString(typed) {
			return string([]rune(typed)), nil
		}
		return v, nil
	case float64:
		if math.IsNaN(typed) || math.IsInf(typed, 0) {
			return nil, errors.New("the value is not a finite number")
		}
		if n, ok := whole(typed); ok {
			return n, nil
		}
		return v, nil
	case []any:
		out := make([]any, len(typed))
		for i, item := range typed {
			if out[i], err = copyValue(item); err != nil {
				return nil, err
			}
		}
		return out, nil
	case map[string]any:
		out := make(map[string]any, len(typed))
		for key, item := range typed {
			if out[key], err = copyValue(item); err != nil {
				return nil, err
			}
		}
		return out, nil
	}
	text, err := json.Marshal(v)
	if err != nil {
		return nil, wrongType(v, "JSON")
	}
	var out any
	err = json.Unmarshal(text, &out)
	return out, err
}

// whole returns f as an integer, if it is one and fits.
func whole(f float64) (int64, bool) {
	if f != math.Trunc(f) || f < math.MinInt64 || f >= math.MaxInt64 {
		return 0, false
	}
	return int64(f), true
}
