package expr

import (
	"regexp"
	"regexp/syntax"
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// Limits. One unit of cost is one call, one field read, one item passed over, or bytesPerUnit bytes of text.
const (
	// MaxCost is the cost of one expression.
	MaxCost = 1_000_000
	// MaxTotalCost is the cost of all the expressions of one Evaluator.
	MaxTotalCost = 10_000_000
	// MaxLength is the length of one expression, in characters.
	MaxLength = 20_000
	// MaxNesting is how deep the parts of one expression may be nested.
	MaxNesting = 64

	bytesPerUnit = 16
)

// charge ends the evaluation once it costs too much. It panics, because || and && would absorb an error.
func (ev *Evaluator) charge(cost int) {
	if cost <= ev.limit-ev.spent {
		ev.spent += cost
		return
	}
	if ev.spent = ev.limit; ev.limit == MaxTotalCost {
		panic(safef("the expressions together exceed the cost limit of %d; use fewer or smaller loops", MaxTotalCost))
	}
	panic(safef("exceeds the cost limit of %d; use smaller lists or fewer nested loops", MaxCost))
}

// weigh charges for a value and all its parts, and returns the cost.
// A part that is shared counts each time, as it would in the output.
func (ev *Evaluator) weigh(value ref.Val) int {
	before := ev.spent
	ev.charge(1 + textLength(value)/bytesPerUnit)
	switch v := value.(type) {
	case *types.Optional:
		if v.HasValue() {
			ev.weigh(v.GetValue())
		}
	case traits.Lister:
		for item := range elements(v) {
			ev.weigh(item)
		}
	case traits.Mapper:
		for key := range elements(v) {
			ev.weigh(key)
			ev.weigh(v.Get(key))
		}
	}
	return ev.spent - before
}

// pricedLiteral is a list or map that is paid for each time it is built.
type pricedLiteral struct {
	interpreter.InterpretableV2
	cost int
}

func (l *pricedLiteral) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, l.Exec)
}

func (l *pricedLiteral) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	evaluatorOf(frame).charge(l.cost)
	return l.InterpretableV2.Exec(frame)
}

func priceOfLiteral(literal interpreter.InterpretableConstructor) int {
	// Even the smallest Go map takes some hundreds of bytes.
	const perMap = 16
	if literal.Type() == types.MapType {
		return perMap + len(literal.InitVals())
	}
	return 1 + len(literal.InitVals())
}

// price charges for the time and the memory that a call could take.
type price func(ev *Evaluator, args []ref.Val)

func priceOf(function string) price {
	switch function {
	case operators.NotStrictlyFalse, overloads.TypeConvertDyn, overloads.TypeConvertType,
		"optional.of", "optional.ofNonZeroValue", "hasValue", "value", "first", "last":
		return func(*Evaluator, []ref.Val) {}
	case overloads.Size:
		return func(ev *Evaluator, args []ref.Val) { ev.charge(textLength(args[0]) / bytesPerUnit) }
	case orderedFunction, "cel.@mapInsert":
		return func(ev *Evaluator, args []ref.Val) { ev.charge(count(args[len(args)-1])) }
	case operators.Add:
		return priceAdd
	case operators.In:
		return priceIn
	}
	extra := surchargeOf(function)
	return func(ev *Evaluator, args []ref.Val) {
		var weights [4]int
		for i, arg := range args {
			weights[min(i, len(weights)-1)] = ev.weigh(arg)
		}
		if extra != nil {
			ev.charge(extra(args, weights))
		}
	}
}

func priceAdd(ev *Evaluator, args []ref.Val) {
	// A macro appends to its result in place.
	if _, inPlace := args[0].(traits.MutableLister); !inPlace {
		ev.charge(count(args[0]))
	}
	ev.charge(count(args[1]) + (textLength(args[0])+textLength(args[1]))/bytesPerUnit)
}

func priceIn(ev *Evaluator, args []ref.Val) {
	weight := ev.weigh(args[0])
	if _, isList := args[1].(traits.Lister); isList {
		ev.charge(weight * count(args[1]))
	}
}

var longPrecision = regexp.MustCompile(`%\.\d{3}`)

// surchargeOf returns the further cost of a function that can take more than the size of its arguments, or nil.
func surchargeOf(function string) func(args []ref.Val, weights [4]int) int {
	switch function {
	case "lists.range":
		return func(args []ref.Val, _ [4]int) int {
			n, _ := args[0].(types.Int)
			return int(max(n, 0))
		}
	case "distinct":
		return func(args []ref.Val, weights [4]int) int { return count(args[0]) * weights[0] / 4 }
	case "sets.contains", "sets.equivalent", "sets.intersects":
		return func(args []ref.Val, weights [4]int) int { return count(args[0]) * weights[1] / 2 }
	case "indexOf", "lastIndexOf":
		return func(_ []ref.Val, weights [4]int) int { return weights[0] * weights[1] }
	case overloads.Matches, "regex.extract":
		return func(args []ref.Val, weights [4]int) int { return weights[0] * patternCost(args[1]) }
	case "regex.extractAll", "regex.replace":
		return func(args []ref.Val, weights [4]int) int {
			return weights[0]*patternCost(args[1]) + (textLength(args[0])+1)*max(weights[2], 1)
		}
	case "split":
		return func(args []ref.Val, _ [4]int) int { return strings.Count(text(args[0]), text(args[1])) }
	case "replace":
		return func(args []ref.Val, weights [4]int) int {
			return strings.Count(text(args[0]), text(args[1])) * weights[2]
		}
	case "join":
		return func(args []ref.Val, weights [4]int) int { return count(args[0]) * weights[1] }
	case "format":
		return func(args []ref.Val, _ [4]int) int {
			if longPrecision.MatchString(text(args[0])) {
				return MaxCost
			}
			return 0
		}
	case "fromJSON", "fromYAML":
		return func(args []ref.Val, _ [4]int) int { return textLength(args[0]) / 2 }
	case "toYAML":
		return func(_ []ref.Val, weights [4]int) int { return 4 * weights[0] }
	}
	return nil
}

// patternCost is the cost of matching one unit of text.
func patternCost(pattern ref.Val) int {
	tree, err := syntax.Parse(text(pattern), syntax.Perl)
	if err != nil {
		// The call itself reports it.
		return 1
	}
	return 1 + patternSize(tree)/4
}

// patternSize is about the number of states of a pattern. A counted repeat makes many more than are written.
func patternSize(tree *syntax.Regexp) int {
	size := 1
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		size += patternSize(sub)
	}
	return size * max(1, tree.Min, tree.Max)
}

func text(value ref.Val) string {
	s, _ := value.(types.String)
	return string(s)
}

func textLength(value ref.Val) int {
	if b, ok := value.(types.Bytes); ok {
		return len(b)
	}
	return len(text(value))
}

// count returns the length of a list or map, and 0 for anything else.
func count(value ref.Val) int {
	switch value.(type) {
	case traits.Lister, traits.Mapper:
		return int(value.(traits.Sizer).Size().(types.Int))
	}
	return 0
}
