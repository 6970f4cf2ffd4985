package expr

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// decorate replaces each call, list and map of a plan with a node of this package.
func (l *language) decorate(node interpreter.InterpretableV2, steps map[int64]step) (interpreter.InterpretableV2, error) {
	if literal, ok := node.(interpreter.InterpretableConstructor); ok {
		return &pricedLiteral{literal, priceOfLiteral(literal)}, nil
	}
	planned, ok := node.(interpreter.InterpretableCall)
	if !ok {
		return node, nil
	}
	name, args := planned.Function(), planned.Args()
	if s, ok := steps[node.ID()]; ok {
		return newAccess(node.ID(), s, args[0], args[1]), nil
	}
	c := &call{id: node.ID(), name: name, args: args, price: priceOf(name), promote: promotionOf(name)}
	switch name {
	case orFunction, orValueFunction:
		return &fallback{id: node.ID(), optional: args[0], otherwise: args[1], unwrap: name == orValueFunction}, nil
	case operators.Equals:
		c.function = &functions.Overload{Binary: types.Equal}
	case operators.NotEquals:
		c.function = &functions.Overload{Binary: func(a, b ref.Val) ref.Val { return types.Bool(types.Equal(a, b) != types.True) }}
	default:
		if c.function, ok = l.functions.FindOverload(name); !ok {
			return nil, fmt.Errorf("the function %s is not available", name)
		}
	}
	if name == overloads.Matches {
		return c, c.compilePattern()
	}
	return c, nil
}

// call is a function call that is paid for before it is made.
type call struct {
	id       int64
	name     string
	args     []interpreter.InterpretableV2
	function *functions.Overload
	price    price
	promote  func(args []ref.Val)
}

func (c *call) ID() int64 { return c.id }

func (c *call) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, c.Exec)
}

func (c *call) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	args := make([]ref.Val, len(c.args))
	for i, arg := range c.args {
		if args[i] = arg.Exec(frame); types.IsError(args[i]) && !c.function.NonStrict {
			return args[i]
		}
	}
	ev := evaluatorOf(frame)
	ev.charge(1)
	c.price(ev, args)
	if c.promote != nil {
		c.promote(args)
	}
	result := c.invoke(args)
	if failure, ok := result.(*types.Err); ok && strings.HasPrefix(failure.Error(), "no such overload") {
		return c.mismatch(args)
	}
	return result
}

func (c *call) invoke(args []ref.Val) ref.Val {
	switch f := c.function; {
	case f.OperandTrait != 0 && !args[0].Type().HasTrait(f.OperandTrait):
		if receiver, ok := args[0].(traits.Receiver); ok {
			return receiver.Receive(c.name, "", args[1:])
		}
	case len(args) == 1 && f.Unary != nil:
		return f.Unary(args[0])
	case len(args) == 2 && f.Binary != nil:
		return f.Binary(args[0], args[1])
	case f.Function != nil:
		return f.Function(args...)
	}
	return c.mismatch(args)
}

func (c *call) mismatch(args []ref.Val) ref.Val {
	names := make([]string, len(args))
	for i, arg := range args {
		names[i] = arg.Type().TypeName()
	}
	operator, _ := operators.FindReverse(c.name)
	return types.WrapErr(safef("%s cannot be applied to (%s)", cmp.Or(operator, c.name), strings.Join(names, ", ")))
}

// compilePattern compiles the pattern of matches once, if it is a literal.
func (c *call) compilePattern() error {
	literal, ok := c.args[1].(interpreter.InterpretableConst)
	if !ok {
		return nil
	}
	source, _ := literal.Value().(types.String)
	cost := patternCost(source)
	if cost > MaxCost/100 {
		// It is compiled when it has been paid for.
		return nil
	}
	pattern, err := regexp.Compile(string(source))
	c.price = func(ev *Evaluator, args []ref.Val) { ev.charge(ev.weigh(args[0]) * cost) }
	c.function = &functions.Overload{Binary: func(text, _ ref.Val) ref.Val {
		if s, ok := text.(types.String); ok {
			return types.Bool(pattern.MatchString(string(s)))
		}
		return types.NoSuchOverloadErr()
	}}
	return err
}

// promotionOf returns what turns ints into doubles where a function needs those: JSON does not keep 2.0 apart from 2.
func promotionOf(name string) func([]ref.Val) {
	all := func(args []ref.Val) {
		for i, arg := range args {
			if n, ok := arg.(types.Int); ok {
				args[i] = types.Double(n)
			}
		}
	}
	switch name {
	case "math.ceil", "math.floor", "math.round", "math.trunc", "math.isInf", "math.isNaN", "math.isFinite":
		return all
	case operators.Add, operators.Subtract, operators.Multiply, operators.Divide:
		return func(args []ref.Val) {
			if args[0].Type() == types.DoubleType || args[1].Type() == types.DoubleType {
				all(args)
			}
		}
	}
	return nil
}

// fallback is or() and orValue(), which evaluate their argument only if they need it.
type fallback struct {
	id                  int64
	optional, otherwise interpreter.InterpretableV2
	unwrap              bool
}

func (f *fallback) ID() int64 { return f.id }

func (f *fallback) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, f.Exec)
}

func (f *fallback) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	value := f.optional.Exec(frame)
	switch optional, ok := value.(*types.Optional); {
	case ok && !optional.HasValue():
		return f.otherwise.Exec(frame)
	case ok && f.unwrap:
		return optional.GetValue()
	}
	return value
}

// orderedMap is a map that is walked in the order of its keys. Go's order would give other output each time.
type orderedMap struct {
	traits.Mapper
	keys []ref.Val
}

func (m orderedMap) Iterator() traits.Iterator {
	return types.NewRefValList(types.DefaultTypeAdapter, m.keys).Iterator()
}

func ordered(value ref.Val) ref.Val {
	if m, ok := value.(traits.Mapper); ok {
		return orderedMap{m, sortedKeys(m)}
	}
	return value
}

func sortedKeys(m traits.Mapper) []ref.Val {
	return slices.SortedFunc(elements(m), func(a, b ref.Val) int {
		if a.Type() != b.Type() {
			return strings.Compare(a.Type().TypeName(), b.Type().TypeName())
		}
		if comparer, ok := a.(traits.Comparer); ok {
			order, _ := comparer.Compare(b).(types.Int)
			return int(order)
		}
		// CEL allows no other keys, though its interpreter takes them.
		panic(safef("a map key is of type %s", a.Type().TypeName()))
	})
}
