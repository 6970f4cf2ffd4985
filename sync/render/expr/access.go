package expr

import (
	"errors"
	"fmt"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// step reads a variable, if it has a root, or else a field or an item.
type step struct {
	root  Ref
	field string
	// key gives the key, unless that is constant.
	key      interpreter.InterpretableV2
	constant bool

	optional, test bool
	// observed says that what is missing may yet come.
	observed  bool
	secretKey bool
	// from and path spell the operand and the result.
	from, path string
}

// access is a chain of steps. It walks plain maps and lists, and makes a CEL value of the last result only.
type access struct {
	id int64
	// operand is nil if the first step reads a variable.
	operand  interpreter.InterpretableV2
	steps    []step
	constant bool
}

func newAccess(id int64, s step, operand, key interpreter.InterpretableV2) *access {
	if !s.constant {
		s.key = key
	}
	if s.root.Variable != "" {
		return &access{id: id, steps: []step{s}, constant: true}
	}
	if chain, ok := operand.(*access); ok && !chain.steps[len(chain.steps)-1].test {
		return &access{id: id, operand: chain.operand, steps: append(slices.Clip(chain.steps), s), constant: chain.constant && s.constant}
	}
	return &access{id: id, operand: operand, steps: []step{s}}
}

func (a *access) ID() int64 { return a.id }

func (a *access) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, a.Exec)
}

func (a *access) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	value, optional, err := a.resolve(evaluatorOf(frame), frame)
	switch {
	case err != nil:
		return types.WrapErr(err)
	case !optional:
		return celValue(value)
	case value == nil:
		return types.OptionalNone
	}
	return types.OptionalOf(celValue(value))
}

// resolve returns the value, and whether it stands in an optional. That of an empty optional is nil.
func (a *access) resolve(ev *Evaluator, frame *interpreter.ExecutionFrame) (value any, optional bool, err error) {
	ev.charge(len(a.steps))
	if a.operand != nil {
		value = a.operand.Exec(frame)
	}
	for i := range a.steps {
		s := &a.steps[i]
		switch v := value.(type) {
		case *types.Err:
			return nil, false, v
		case *types.Optional:
			if value, optional = nil, true; v.HasValue() {
				value = v.GetValue()
			}
		}
		optional = optional || s.optional
		if value, err = s.take(ev, frame, value, optional || s.test); err != nil {
			return nil, false, err
		}
		if s.test {
			return value != nil, false, nil
		}
	}
	return value, optional, nil
}

// take returns the part of a value that the step reads. If that may be missing, then it and null are nil.
func (s *step) take(ev *Evaluator, frame *interpreter.ExecutionFrame, from any, mayLack bool) (any, error) {
	if s.root.Variable != "" {
		value, err := ev.vars.Value(s.root)
		if err == nil {
			return value, nil
		}
		if _, absent := errors.AsType[*AbsentError](err); absent && mayLack {
			return nil, nil
		}
		return nil, &safeError{err}
	}
	if m, ok := from.(map[string]any); ok && s.constant {
		if value, found := m[s.field]; found || mayLack {
			return value, nil
		}
		return nil, s.missing(nil)
	}
	if from == nil && mayLack {
		return nil, nil
	}
	key := ref.Val(types.String(s.field))
	if !s.constant {
		if key = s.key.Exec(frame); types.IsError(key) {
			return nil, key.(*types.Err)
		}
		ev.weigh(key)
	}
	if list, ok := from.([]any); ok {
		if i, ok := key.(types.Int); ok && i >= 0 && i < types.Int(len(list)) {
			return list[i], nil
		}
	}
	value, err := s.find(celValue(from), key)
	switch {
	case err != nil:
		return nil, err
	case mayLack && (value == nil || value == types.NullValue):
		return nil, nil
	case value == nil:
		return nil, s.missing(key)
	}
	return value, nil
}

// find returns nil for a key that the value lacks.
func (s *step) find(from, key ref.Val) (ref.Val, error) {
	switch v := from.(type) {
	case types.Null:
		return nil, nil
	case traits.Mapper:
		if value, found := v.Find(key); found {
			return value, nil
		}
		return nil, nil
	case traits.Lister:
		index, err := types.GetOrError(key)
		if err != nil {
			return nil, safef("%s is a list; choose an item by its number, as in %[1]s[0]", s.from)
		}
		if index < 0 || types.Int(index) >= v.Size().(types.Int) {
			return nil, nil
		}
		return v.Get(types.Int(index)), nil
	}
	return nil, safef("%s is of type %s, so %s cannot be read", s.from, from.Type().TypeName(), s.path)
}

func (s *step) missing(key ref.Val) error {
	path := s.path
	if !s.constant && !s.secretKey {
		path = fmt.Sprintf("%s[%.100v]", s.from, fmt.Sprint(key.Value()))
	}
	if s.observed {
		return &WaitError{Reason: path + " is not set yet"}
	}
	return safef("%s is not set; set it, or read it with ? and give a default with orValue()", path)
}
