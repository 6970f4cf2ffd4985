package expr

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// analyzer gives each part of a parsed expression its Type. It replaces every read of a variable, field or item
// with a call that the checker knows the result of, and that decorate turns into an access.
type analyzer struct {
	declare Declarations
	factory ast.ExprFactory
	nextID  int64

	steps  map[int64]step
	reads  []Ref
	secret bool
	err    error
}

// local is a variable of a comprehension, in a chain from the innermost.
type local struct {
	name  string
	t     *Type
	outer *local
}

func (l *local) find(name string) *Type {
	for ; l != nil; l = l.outer {
		if l.name == name {
			return l.t
		}
	}
	return nil
}

func newAnalyzer(tree *ast.AST, declare Declarations) *analyzer {
	return &analyzer{declare: declare, factory: ast.NewExprFactory(), nextID: ast.MaxID(tree), steps: map[int64]step{}}
}

func (a *analyzer) fail(err error) *Type {
	a.err = cmp.Or(a.err, err)
	return &Type{}
}

func (a *analyzer) newID() int64 {
	a.nextID++
	return a.nextID
}

// visit returns the type of a value that is used, and not only read from.
func (a *analyzer) visit(e ast.Expr, locals *local) *Type {
	t := a.infer(e, locals)
	a.secret = a.secret || t.Origins()&Secret != 0
	return t
}

func (a *analyzer) infer(e ast.Expr, locals *local) *Type {
	if r, ok := asRead(e); ok {
		return a.read(e, r, locals)
	}
	switch e.Kind() {
	case ast.IdentKind:
		return a.ident(e, locals)
	case ast.CallKind:
		return a.call(e.AsCall(), locals)
	case ast.ComprehensionKind:
		return a.comprehension(e.AsComprehension(), locals)
	case ast.ListKind:
		items, flow := a.visitAll(e.AsList().Elements(), locals)
		t := &Type{Flow: flow, empty: len(items) == 0}
		if len(items) == 1 && len(e.AsList().OptionalIndices()) == 0 {
			// Macros build their lists from literals of one item.
			t.Kind, t.Elem = List, items[0]
		}
		return t
	case ast.MapKind:
		t := &Type{empty: e.AsMap().Size() == 0}
		for _, entry := range e.AsMap().Entries() {
			t.Flow |= a.visit(entry.AsMapEntry().Key(), locals).Origins() | a.visit(entry.AsMapEntry().Value(), locals).Origins()
		}
		return t
	case ast.StructKind:
		return a.fail(fmt.Errorf("there is no type %s; write a map as {'key': value}", e.AsStruct().TypeName()))
	}
	return &Type{}
}

func (a *analyzer) visitAll(list []ast.Expr, locals *local) (all []*Type, flow Flow) {
	for _, e := range list {
		t := a.visit(e, locals)
		all, flow = append(all, t), flow|t.Origins()
	}
	return all, flow
}

func (a *analyzer) ident(e ast.Expr, locals *local) *Type {
	if t := locals.find(e.AsIdent()); t != nil {
		return t
	}
	variable := Variable(e.AsIdent())
	switch known, named := variable.known(); {
	case named:
		return a.fail(fmt.Errorf("%s must be followed by a literal name, as in %[1]s.name or %[1]s['a-name']", variable))
	case known:
		return a.root(e, Ref{Variable: variable}, read{})
	}
	// A type, the namespace of a function, or a mistake that the checker reports.
	return &Type{}
}

func (a *analyzer) root(e ast.Expr, ref Ref, r read) *Type {
	t, err := a.declare(ref)
	if err != nil {
		return a.fail(err)
	}
	if !slices.Contains(a.reads, ref) {
		a.reads = append(a.reads, ref)
	}
	if t = t.withOptional(r.optional); r.test {
		t = &Type{Kind: Bool, Flow: t.Origins() &^ Secret}
	}
	a.replace(e, t, step{root: ref, optional: r.optional, test: r.test, path: ref.String()})
	return t
}

// read is x.field, x.?field, x[key], x[?key] or has(x.field).
type read struct {
	operand ast.Expr
	// field is the key if that is a literal string. Otherwise, key is set.
	field          string
	key            ast.Expr
	optional, test bool
}

func asRead(e ast.Expr) (read, bool) {
	if e.Kind() == ast.SelectKind {
		s := e.AsSelect()
		return read{operand: s.Operand(), field: s.FieldName(), test: s.IsTestOnly()}, true
	}
	name := e.AsCall().FunctionName()
	if name != operators.Index && name != operators.OptIndex && name != operators.OptSelect {
		return read{}, false
	}
	args := e.AsCall().Args()
	r := read{operand: args[0], key: args[1], optional: name != operators.Index}
	if field, ok := args[1].AsLiteral().(types.String); ok {
		r.field, r.key = string(field), nil
	}
	return r, true
}

func (a *analyzer) read(e ast.Expr, r read, locals *local) *Type {
	name := r.operand.AsIdent()
	if _, named := Variable(name).known(); named && r.key == nil && locals.find(name) == nil {
		return a.root(e, Ref{Variable: Variable(name), Name: r.field}, r)
	}
	operand := a.infer(r.operand, locals)
	s := step{field: r.field, optional: r.optional, test: r.test, from: cmp.Or(a.steps[r.operand.ID()].path, name, "the value")}
	args := []ast.Expr{r.operand}
	var t *Type
	var key Flow
	if r.key == nil {
		var err error
		if t, err = operand.Field(r.field); err != nil {
			return a.fail(fmt.Errorf("%s %w", s.from, err))
		}
		s.path = s.from + selector(r.field)
	} else {
		s.path = s.from + "[...]"
		if index, ok := r.key.AsLiteral().(types.Int); ok {
			s.path = fmt.Sprintf("%s[%d]", s.from, index)
		}
		t, key = operand.element(), a.visit(r.key, locals).Origins()
		args = append(args, r.key)
	}
	s.observed, s.secretKey = t.Origins()&Observed != 0, key&Secret != 0
	if t = t.chosen(key).withOptional(operand.optional || r.optional); r.test {
		t = &Type{Kind: Bool, Flow: operand.outline()}
	}
	a.replace(e, t, s, args...)
	return t
}

func (a *analyzer) replace(e ast.Expr, t *Type, s step, args ...ast.Expr) {
	for len(args) < 2 {
		args = append(args, a.factory.NewLiteral(a.newID(), types.NullValue))
		s.constant = true
	}
	a.steps[e.ID()] = s
	e.SetKindCase(a.factory.NewCall(e.ID(), readFunction(t.celType()), args...))
}

func (a *analyzer) call(call ast.CallExpr, locals *local) *Type {
	operands := call.Args()
	if call.IsMemberFunction() {
		operands = append([]ast.Expr{call.Target()}, operands...)
	}
	args, flow := a.visitAll(operands, locals)
	switch name := call.FunctionName(); {
	case name == operators.Conditional:
		return either(args[1], args[2]).chosen(args[0].Origins())
	case name == orValueFunction && len(args) == 2:
		return either(args[0].withOptional(false), args[1])
	case name == operators.Add && (args[0].empty || args[1].empty):
		return either(args[0], args[1])
	case name == operators.In && args[1].Kind == Map:
		flow = args[0].Origins() | args[1].outline()
	case name == "size" && len(args) == 1:
		flow = args[0].outline()
	case name == sha256Function && flow&Secret != 0:
		flow = flow&^Secret | Digest
	}
	return &Type{Flow: flow}
}

func (a *analyzer) comprehension(c ast.ComprehensionExpr, locals *local) *Type {
	over := a.visit(c.IterRange(), locals)
	start := a.visit(c.AccuInit(), locals)

	first, second := &Type{Flow: over.outline()}, over.element()
	if !c.HasIterVar2() && over.Kind != Map {
		first = second
	}
	inner := &local{c.IterVar(), first, &local{c.AccuVar(), start, locals}}
	if c.HasIterVar2() {
		inner = &local{c.IterVar2(), second, inner}
	}
	goesOn := a.visit(c.LoopCondition(), inner).Origins()
	end := either(start, a.visit(c.LoopStep(), inner)).chosen(over.outline() | goesOn)

	moved := a.factory.NewUnspecifiedExpr(a.newID())
	moved.SetKindCase(c.IterRange())
	if s, ok := a.steps[c.IterRange().ID()]; ok {
		a.steps[moved.ID()] = s
		delete(a.steps, c.IterRange().ID())
	}
	c.IterRange().SetKindCase(a.factory.NewCall(c.IterRange().ID(), orderedFunction, moved))

	return a.visit(c.Result(), &local{c.AccuVar(), end, locals})
}

var identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// selector spells the read of a field.
func selector(field string) string {
	if identifier.MatchString(field) {
		return "." + field
	}
	return "['" + strings.Trim(strconv.Quote(field), `"`) + "']"
}
