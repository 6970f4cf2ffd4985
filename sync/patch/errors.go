package patch

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"hubsync.dev/hubsync/sync/fieldpath"
)

// Wait is the error of a patch whose Required source is missing. It may appear later, so this is no fault.
type Wait struct { //nolint:errname // It is an outcome, not a fault.
	Patch string
	From  Place
	Path  fieldpath.Path
}

func (w *Wait) Error() string {
	return fmt.Sprintf("%s waits for %s of %s", w.Patch, w.Path, w.From)
}

func required(field string) error {
	return fmt.Errorf("%s: a value is required", field)
}

func unknown(field, got string, choices ...string) error {
	return fmt.Errorf("%s: %q is not one of %s", field, got, strings.Join(choices, ", "))
}

// choose returns the entry that a field names.
func choose[V any](field, got string, choices map[string]V) (V, error) {
	v, ok := choices[got]
	if !ok {
		return v, unknown(field, got, slices.Sorted(maps.Keys(choices))...)
	}
	return v, nil
}

func parse(field, text string) (fieldpath.Path, error) {
	if text == "" {
		return nil, required(field)
	}
	p, err := fieldpath.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", field, err)
	}
	return p, nil
}

func wrongType(v any, want string) error {
	return fmt.Errorf("the value is %s, not %s", describe(v), want)
}

// describe gives the type of a value and no more, since the value may be secret.
func describe(v any) string {
	switch v.(type) {
	case nil:
		return "null"
	case string:
		return "a string"
	case bool:
		return "a boolean"
	case int64:
		return "an integer"
	case float64:
		return "a number"
	case []any:
		return "a list"
	case map[string]any:
		return "an object"
	}
	return "of another type"
}
