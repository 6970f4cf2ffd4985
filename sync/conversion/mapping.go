package conversion

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/fieldpath"
	"hubsync.dev/hubsync/sync/render/expr"
)

// side is one version.
type side struct {
	version string
	schema  *props
}

// mapping is the declared way from one version to another. On its own it may lose something.
type mapping struct {
	from, to side
	// rules are in the order of their targets' depth, so that a list is in place before its items are filled.
	rules []rule
	back  *mapping
}

type rule struct {
	from, to fieldpath.Path
	// value is nil for a move.
	value *expr.Expr
}

func newMapping(from, to side, fields []v1alpha1.FieldConversion, own ownFields) (*mapping, error) {
	m := &mapping{from: from, to: to}
	m.back = &mapping{from: to, to: from, back: m}
	for i, field := range fields {
		if err := m.add(field, own); err != nil {
			return nil, fmt.Errorf("fields[%d].%w", i, err)
		}
	}
	m.addImpliedMoves()
	for _, each := range []*mapping{m, m.back} {
		slices.SortStableFunc(each.rules, func(a, b rule) int { return cmp.Compare(len(a.to), len(b.to)) })
	}
	return m, nil
}

func (m *mapping) add(field v1alpha1.FieldConversion, own ownFields) error {
	from, err := m.from.parse(field.From, own)
	if err != nil {
		return fmt.Errorf("from: %w", err)
	}
	to, err := m.to.parse(cmp.Or(field.To, field.From), own)
	switch {
	case err != nil:
		return fmt.Errorf("to: %w", err)
	case from[0] != to[0]:
		return fmt.Errorf("to: must lie below %s, as from does", from[0].Field)
	case !slices.Equal(m.from.collections(from), m.to.collections(to)):
		return errors.New("to: must have a [*] for each that from has, a list for a list and a map for a map")
	case (field.Forward == "") != (field.Backward == ""):
		return errors.New("forward and backward go together; give both, or neither to move the value as it is")
	}
	forward, backward := rule{from: from, to: to}, rule{from: to, to: from}
	if field.Forward == "" {
		if a, b := m.from.typeAt(from), m.to.typeAt(to); !a.Fits(b.Kind) && !b.Fits(a.Kind) {
			return fmt.Errorf("from is of type %s and to of type %s; add forward and backward", a.Kind, b.Kind)
		}
	} else if forward.value, err = m.compile(field.Forward, forward); err != nil {
		return fmt.Errorf("forward: %w", err)
	} else if backward.value, err = m.back.compile(field.Backward, backward); err != nil {
		return fmt.Errorf("backward: %w", err)
	}
	m.rules, m.back.rules = append(m.rules, forward), append(m.back.rules, backward)
	return nil
}

func (s side) parse(text string, own ownFields) (fieldpath.Path, error) {
	path, err := fieldpath.Parse(text)
	switch {
	case err != nil:
		return nil, err
	case len(path) < 2 || own[path[0].Field] == nil || path[1].Kind != fieldpath.Field:
		return nil, fmt.Errorf("%s must lie in a field of spec or status", text)
	case own.has(path[0].Field, path[1].Field):
		return nil, fmt.Errorf("%s is hubsync's own field, which is the same in every version", text)
	case path[len(path)-1].Kind != fieldpath.Field || slices.ContainsFunc(path, func(s fieldpath.Segment) bool { return s.Kind == fieldpath.Index }):
		return nil, fmt.Errorf("%s must end in a field, and name the items of a list by [*]", text)
	}
	if _, ok := schemaAt(s.schema, path); !ok {
		return nil, fmt.Errorf("the schema of %s has no %s", s.version, text)
	}
	return path, nil
}

func (s side) typeAt(path fieldpath.Path) *expr.Type {
	schema, _ := schemaAt(s.schema, path)
	return expr.FromSchema(schema, 0)
}

// collections says, for each wildcard of a path, whether it goes over a list.
func (s side) collections(path fieldpath.Path) (lists []bool) {
	for _, at := range wildcards(path) {
		lists = append(lists, s.typeAt(path[:at]).Kind == expr.List)
	}
	return lists
}

func wildcards(path fieldpath.Path) (positions []int) {
	for i, segment := range path {
		if segment.Kind == fieldpath.Wildcard {
			positions = append(positions, i)
		}
	}
	return positions
}

func (m *mapping) compile(source string, r rule) (*expr.Expr, error) {
	e, err := expr.Compile(source, func(ref expr.Ref) (*expr.Type, error) {
		if ref.Variable == expr.Self {
			return m.from.typeAt(r.from), nil
		}
		if ref.Variable == expr.Spec {
			return m.from.typeAt(fieldpath.Fields("spec")), nil
		}
		return nil, errors.New("a conversion sees only self and spec")
	})
	if want := m.to.typeAt(r.to).Kind; err == nil && !e.Type.Fits(want) {
		return nil, fmt.Errorf("gives a value of type %s, but %s is of type %s in %s", e.Type.Kind, r.to, want, m.to.version)
	}
	return e, err
}

// addImpliedMoves moves a list or map along with the fields of its items.
func (m *mapping) addImpliedMoves() {
	for _, r := range slices.Clone(m.rules) {
		targets := wildcards(r.to)
		for i, at := range wildcards(r.from) {
			from, to := r.from[:at], r.to[:targets[i]]
			if from[at-1].Kind == fieldpath.Field && !slices.Equal(from, to) && !slices.ContainsFunc(m.rules, func(o rule) bool { return slices.Equal(o.from, from) }) {
				m.rules, m.back.rules = append(m.rules, rule{from: from, to: to}), append(m.back.rules, rule{from: to, to: from})
			}
		}
	}
}

// variables are what an expression sees.
type variables struct{ self, spec any }

func (v *variables) Value(ref expr.Ref) (any, error) {
	if ref.Variable == expr.Self {
		return v.self, nil
	}
	return v.spec, nil
}

// source is a value that a rule takes.
type source struct {
	path  fieldpath.Path
	value any
}

// apply returns what the other version can hold of a body, and the values that could not be converted.
func (m *mapping) apply(body map[string]any) (out map[string]any, failures []failure) {
	out = runtime.DeepCopyJSON(body)
	sources := m.take(out)
	vars := &variables{spec: body["spec"]}
	evaluator := expr.NewEvaluator(vars)
	for i, r := range m.rules {
		// A field of the same name is not the counterpart, so it does not carry over.
		if !slices.ContainsFunc(m.rules[:i], func(o rule) bool { return slices.Equal(o.to, r.to) }) {
			for _, path := range r.to.Expand(out) {
				path.Delete(out)
			}
		}
		for _, s := range sources[i] {
			target, value := r.target(s.path), s.value
			var err error
			if r.value != nil && value != nil {
				vars.self, _ = s.path.Get(body)
				if value, err = evaluator.Eval(r.value); value == nil && err == nil {
					continue
				}
			}
			if err == nil {
				err = target.Set(out, runtime.DeepCopyJSONValue(value))
			}
			if err != nil {
				failures = append(failures, newFailure(target, "%s of %s has no counterpart in %s: %v", s.path, m.from.version, m.to.version, err))
			}
		}
	}
	conform(out, m.to.schema, nil, func(path fieldpath.Path, why string) {
		failures = append(failures, newFailure(path, "%s cannot hold what %s has for it: in %s it %s", path, m.from.version, m.to.version, why))
	})
	return out, failures
}

// take removes from a body the values of each rule, and the objects that held nothing else.
func (m *mapping) take(body map[string]any) [][]source {
	type removal struct{ path, pattern fieldpath.Path }
	var removals []removal
	sources := make([][]source, len(m.rules))
	for i, r := range m.rules {
		for _, path := range r.from.Expand(body) {
			value, _ := path.Get(body)
			sources[i], removals = append(sources[i], source{path, value}), append(removals, removal{path, r.from})
		}
	}
	slices.SortStableFunc(removals, func(a, b removal) int { return cmp.Compare(len(b.path), len(a.path)) })
	for _, r := range removals {
		r.path.Delete(body)
		for n := len(r.path) - 1; n > 1 && r.pattern[n-1].Kind == fieldpath.Field; n-- {
			parent, _ := r.path[:n].Get(body)
			if fields, ok := parent.(map[string]any); !ok || len(fields) > 0 {
				break
			}
			r.path[:n].Delete(body)
		}
	}
	return sources
}

// target fills the wildcards of the rule's target with the items and keys of a path that its source matches.
func (r rule) target(matched fieldpath.Path) fieldpath.Path {
	target, positions := slices.Clone(r.to), wildcards(r.to)
	for i, at := range wildcards(r.from) {
		target[positions[i]] = matched[at]
	}
	return target
}

// invents reports whether the object at a path exists only to hold what rules put there, and has no counterpart that could be deleted.
func (m *mapping) invents(path fieldpath.Path) bool {
	holds := false
	for _, r := range m.rules {
		if len(r.to) < len(path) || !r.to.Overlaps(path) {
			continue
		}
		if len(r.to) == len(path) || r.to[len(path)-1].Kind == fieldpath.Wildcard {
			return false
		}
		holds = true
	}
	_, shared := schemaAt(m.from.schema, path)
	return holds && !shared
}
