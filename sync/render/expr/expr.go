// Package expr compiles and evaluates the CEL expressions of compositions.
//
// cel-go parses, checks and interprets them. This package adds what a composition needs beyond that:
// it follows where each value comes from, tells a field that is not there yet from a wrong one,
// walks maps in a fixed order, and charges for a call before it is made.
package expr

import (
	"errors"
	"fmt"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/interpreter"
)

// Variable is a name that expressions can read.
type Variable string

// The variables.
const (
	Spec       Variable = "spec"
	Composite  Variable = "composite"
	Claim      Variable = "claim"
	Cluster    Variable = "cluster"
	Values     Variable = "values"
	Item       Variable = "item"
	Self       Variable = "self"
	Inputs     Variable = "inputs"
	Generated  Variable = "generated"
	References Variable = "references"
	Resources  Variable = "resources"
)

// known says whether there is such a variable, and named whether it is read one name at a time.
func (v Variable) known() (known, named bool) {
	switch v {
	case Spec, Composite, Claim, Cluster, Values, Item, Self:
		return true, false
	case Inputs, Generated, References, Resources:
		return true, true
	}
	return false, false
}

// Ref is a variable or, for inputs, generated, references and resources, one name in it.
type Ref struct {
	Variable Variable
	Name     string
}

func (r Ref) String() string {
	if r.Name == "" {
		return string(r.Variable)
	}
	return string(r.Variable) + selector(r.Name)
}

// Declarations gives the type of what an expression reads, or says why it may not read it.
type Declarations func(Ref) (*Type, error)

// Vars gives the value of what an expression reads, as JSON's types. The error may be a *WaitError or an *AbsentError.
type Vars interface {
	Value(Ref) (any, error)
}

// WaitError says that an expression needs observed state which is not there yet.
type WaitError struct{ Reason string }

func (w *WaitError) Error() string { return w.Reason }

// AbsentError says that a Ref has no value. Optional access gives an empty optional, and plain access gives Err.
type AbsentError struct{ Err error }

func (a *AbsentError) Error() string { return a.Err.Error() }
func (a *AbsentError) Unwrap() error { return a.Err }

// Expr is a compiled expression. It is safe for concurrent use.
type Expr struct {
	// Type is what is known of the result.
	Type *Type
	// Reads lists what the expression refers to.
	Reads []Ref

	source string
	plan   interpreter.InterpretableV2
	// secret is true if a message of the interpreter could hold a secret value.
	secret bool
}

// Compile compiles one expression, without ${ and }.
func Compile(source string, declare Declarations) (*Expr, error) {
	lang, err := loadLanguage()
	if err != nil {
		return nil, err
	}
	e := &Expr{source: strings.TrimSpace(source)}
	if e.source == "" {
		return nil, errors.New("the expression is empty; write $${ for a literal ${")
	}
	parsed, issues := lang.env.Parse(e.source)
	if issues.Err() != nil {
		return nil, e.wrap(fmt.Errorf("%w; if this is no expression, write $${ for a literal ${", firstIssue(issues)))
	}
	a := newAnalyzer(parsed.NativeRep(), declare)
	result := *a.visit(parsed.NativeRep().Expr(), nil)
	if a.err != nil {
		return nil, e.wrap(a.err)
	}
	checked, issues := lang.env.Check(parsed)
	if issues.Err() != nil {
		return nil, e.wrap(firstIssue(issues))
	}
	result.Kind = kindOf(checked.OutputType())
	e.Type, e.Reads, e.secret = &result, a.reads, a.secret

	// Calls are planned without the checker's overloads, since a number may turn out to be an int or a double.
	tree := ast.NewAST(checked.NativeRep().Expr(), nil)
	e.plan, err = lang.interpreter.NewInterpretable(tree, interpreter.CustomDecoratorV2(
		func(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
			return lang.decorate(node, a.steps)
		}))
	if err != nil {
		return nil, e.wrap(err)
	}
	return e, nil
}

// String returns the source, on one line and cut short.
func (e *Expr) String() string {
	return "${" + Shorten(strings.Join(strings.Fields(e.source), " "), 120) + "}"
}

// Shorten cuts the text of a message that has more than so many bytes.
func Shorten(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "..."
}

func (e *Expr) wrap(err error) error { return fmt.Errorf("%s: %w", e, err) }

func firstIssue(issues *cel.Issues) error {
	issue := issues.Errors()[0]
	message := strings.TrimSuffix(issue.Message, " (in container '')")
	if issue.Location.Line() < 1 {
		return errors.New(message)
	}
	return fmt.Errorf("%s at %d:%d", message, issue.Location.Line(), issue.Location.Column()+1)
}

// Evaluator evaluates expressions against one set of variables, within one budget. It is not safe for concurrent use.
type Evaluator struct {
	vars Vars
	// spent is the cost so far, and limit what it may reach in this expression.
	spent, limit int
}

// NewEvaluator returns an evaluator with a budget of MaxTotalCost.
func NewEvaluator(vars Vars) *Evaluator { return &Evaluator{vars: vars} }

// Eval returns the value of an expression as JSON's types, or nil for null and for an empty optional.
// The value may share parts with the variables.
func (ev *Evaluator) Eval(e *Expr) (value any, err error) {
	ev.limit = min(ev.spent+MaxCost, MaxTotalCost)
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *safeError:
			value, err = nil, cause
		default:
			value, err = nil, fmt.Errorf("the interpreter failed: %v", cause)
		}
		if err != nil {
			err = e.explain(err)
		}
	}()
	if path, ok := e.plan.(*access); ok && path.operand == nil && path.constant {
		value, _, err = path.resolve(ev, nil) // It has no part to evaluate.
		return value, err
	}
	result := e.plan.Eval((*activation)(ev))
	if failure, ok := result.(*types.Err); ok {
		return nil, failure
	}
	ev.weigh(result)
	return native(result)
}

// safeError is an error that holds no value of a variable.
type safeError struct{ error }

func (e *safeError) Unwrap() error { return e.error }

func safef(format string, args ...any) *safeError { return &safeError{fmt.Errorf(format, args...)} }

func (e *Expr) explain(err error) error {
	if wait, ok := errors.AsType[*WaitError](err); ok {
		return wait
	}
	if safe, ok := errors.AsType[*safeError](err); ok {
		return e.wrap(safe.error)
	}
	if e.secret {
		return e.wrap(errors.New("failed; the cause is withheld because the expression reads a secret value"))
	}
	const most = 300
	if message := err.Error(); len(message) > most {
		err = errors.New(Shorten(message, most))
	}
	return e.wrap(err)
}

// activation lets the nodes of a plan find their evaluator, under a name that no expression can spell.
type activation Evaluator

const evaluatorName = "@evaluator"

func (a *activation) ResolveName(name string) (any, bool) { return a, name == evaluatorName }
func (a *activation) Parent() interpreter.Activation      { return nil }

func evaluatorOf(frame *interpreter.ExecutionFrame) *Evaluator {
	found, _ := frame.ResolveName(evaluatorName)
	return (*Evaluator)(found.(*activation))
}
