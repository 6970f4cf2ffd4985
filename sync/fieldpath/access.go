package fieldpath

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Get returns the value at p, and whether there is one. A null counts as a value.
func (p Path) Get(obj map[string]any) (any, bool) {
	v, reached := p.walk(obj)
	if reached < len(p) {
		return nil, false
	}
	return v, true
}

// Lookup is Get, except that a value of the wrong type on the way is an error.
func (p Path) Lookup(obj map[string]any) (any, bool, error) {
	v, reached := p.walk(obj)
	if reached == len(p) {
		return v, true, nil
	}
	_, isList := v.([]any)
	_, isObject := v.(map[string]any)
	if wantsList := p[reached].Kind == Index; v == nil || wantsList && isList || !wantsList && isObject {
		return nil, false, nil
	}
	return nil, false, p.mismatch(reached)
}

// walk follows p as far as it leads, and returns the value there and the number of steps taken.
func (p Path) walk(v any) (any, int) {
	for i, s := range p {
		if s.Kind == Index {
			list, _ := v.([]any)
			if s.Index < 0 || s.Index >= len(list) {
				return v, i
			}
			v = list[s.Index]
			continue
		}
		object, _ := v.(map[string]any)
		next, ok := object[s.Field]
		if !ok {
			return v, i
		}
		v = next
	}
	return v, len(p)
}

func (p Path) mismatch(at int) error {
	switch {
	case at == 0:
		return fmt.Errorf("%s must start with a field", p)
	case p[at].Kind == Index:
		return fmt.Errorf("%s is not a list", p[:at])
	}
	return fmt.Errorf("%s is not an object", p[:at])
}

// Set puts value, itself and not a copy, at p. It creates what is missing or null on the way,
// and pads lists with nulls. After an error obj is unchanged.
func (p Path) Set(obj map[string]any, value any) error {
	if len(p) == 0 || obj == nil {
		return errors.New("cannot set a field without a path and an object")
	}
	_, err := p.set(obj, 0, value)
	return err
}

func (p Path) set(in any, at int, value any) (any, error) {
	if at == len(p) {
		return value, nil
	}
	s := p[at]
	if s.Kind != Index {
		object, ok := in.(map[string]any)
		if !ok && in != nil {
			return nil, p.mismatch(at)
		}
		child, err := p.set(object[s.Field], at+1, value)
		if err != nil {
			return nil, err
		}
		if object == nil {
			object = map[string]any{}
		}
		object[s.Field] = child
		return object, nil
	}
	list, ok := in.([]any)
	if !ok && in != nil {
		return nil, p.mismatch(at)
	}
	if s.Index < 0 || s.Index >= len(list) && s.Index > MaxIndex {
		return nil, fmt.Errorf("%s: the index must be between 0 and %d", p[:at+1], MaxIndex)
	}
	if s.Index >= len(list) {
		list = append(list, make([]any, s.Index+1-len(list))...)
	}
	child, err := p.set(list[s.Index], at+1, value)
	if err != nil {
		return nil, err
	}
	list[s.Index] = child
	return list, nil
}

// Delete removes the value at p, if there is one. The later items of a list move up.
func (p Path) Delete(obj map[string]any) {
	if _, ok := p.Get(obj); !ok || len(p) == 0 {
		return
	}
	parent, last := p[:len(p)-1], p[len(p)-1]
	switch v, _ := parent.Get(obj); v := v.(type) {
	case map[string]any:
		delete(v, last.Field)
	case []any:
		_ = parent.Set(obj, slices.Delete(v, last.Index, last.Index+1)) // The path exists, so this cannot fail.
	}
}

// Expand returns the paths of the values in obj that p matches: items in their order, keys sorted.
func (p Path) Expand(obj map[string]any) []Path {
	return expand(nil, obj, slices.Clone(p), 0)
}

// expand appends the matches of p[at:] in v. It uses p as scratch space, and leaves it as it was.
func expand(found []Path, v any, p Path, at int) []Path {
	if at == len(p) {
		return append(found, slices.Clone(p))
	}
	s := p[at]
	if s.Kind != Wildcard {
		if next, reached := p[at : at+1].walk(v); reached == 1 {
			return expand(found, next, p, at+1)
		}
		return found
	}
	switch v := v.(type) {
	case []any:
		for i, item := range v {
			p[at] = Segment{Kind: Index, Index: i}
			found = expand(found, item, p, at+1)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			p[at] = Segment{Field: key}
			found = expand(found, v[key], p, at+1)
		}
	}
	p[at] = s
	return found
}
