package render

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/render/expr"
)

// node is a compiled part of a template.
type node interface {
	// eval returns the value, which may be shared, or nil to leave the field or item out.
	eval(r *run) (any, error)
}

// literal is a value without expressions. It is within the limit of nesting, is all text, and has no field that is null.
type literal struct {
	value any
	// size is what a ruler would measure.
	size int
}

func (l *literal) eval(*run) (any, error) { return l.value, nil }

// is says whether a value is the literal's, and not a copy that may have been changed.
func (l *literal) is(value any) bool {
	switch own := l.value.(type) {
	case map[string]any:
		m, ok := value.(map[string]any)
		return ok && reflect.ValueOf(m).UnsafePointer() == reflect.ValueOf(own).UnsafePointer()
	case []any:
		list, _ := value.([]any)
		return len(own) > 0 && len(list) == len(own) && &list[0] == &own[0]
	}
	return l.value == value
}

// exprNode is a string that is one expression, whose value keeps its type.
type exprNode struct {
	expr  *expr.Expr
	field string
	// copied is true if the value may be changed, and so must share nothing with the variables.
	copied bool
}

func (n *exprNode) eval(r *run) (any, error) {
	value, err := r.evaluator.Eval(n.expr)
	if err != nil || !n.copied {
		return value, at(n.field, err)
	}
	// The copy would spell out all that the value shares.
	if r.copies.walk(value, nil, manifest.MaxDepth); r.copies.fault(true) != nil {
		return nil, objectFault(r.copies.fault(true))
	}
	return runtime.DeepCopyJSONValue(value), nil
}

// textNode is a string made of literal text and expressions.
type textNode struct {
	parts []node
	field string
}

func (n *textNode) eval(r *run) (any, error) {
	var text strings.Builder
	for _, part := range n.parts {
		piece, present, err := evalText(r, part, n.field)
		if !present {
			return nil, err
		}
		if r.text += len(piece); r.text > MaxOutputBytes {
			return nil, at(n.field, errTooMuch)
		}
		text.WriteString(piece)
	}
	return text.String(), nil
}

func evalText(r *run, n node, field string) (text string, present bool, err error) {
	value, err := n.eval(r)
	if err != nil || value == nil {
		return "", false, err
	}
	if text, present = expr.Format(value); !present {
		return "", false, notText(field, expr.KindOf(value))
	}
	return text, true, nil
}

type listNode struct {
	items []node
	// keepNulls is true for a list that was written without any expression.
	keepNulls bool
}

func (n *listNode) eval(r *run) (any, error) {
	items := make([]any, 0, len(n.items))
	for _, item := range n.items {
		value, err := item.eval(r)
		if err != nil {
			return nil, err
		}
		if value != nil || n.keepNulls {
			items = append(items, value)
		}
	}
	return items, nil
}

// item returns what gave an item, unless an earlier one was left out. n may be nil.
func (n *listNode) item(i int) node {
	if n == nil || i >= len(n.items) {
		return nil
	}
	return n.items[i]
}

type mapNode struct {
	// fields are sorted by name.
	fields []entry
	// computed come last, so that they are the ones to meet a duplicate.
	computed []computedEntry
	partial  bool
}

// entry is a field of a map or, without a name, a part of a list or a text.
type entry struct {
	name  string
	value node
}

// computedEntry is a field whose key holds an expression.
type computedEntry struct {
	field      string
	key, value node
}

func (n *mapNode) eval(r *run) (any, error) {
	fields := make(map[string]any, len(n.fields)+len(n.computed))
	for _, e := range n.fields {
		if err := n.tolerate(r, e.addTo(fields, r)); err != nil {
			return nil, err
		}
	}
	for _, e := range n.computed {
		if err := n.tolerate(r, e.addTo(fields, r)); err != nil {
			return nil, err
		}
	}
	if n.partial && len(fields) == 0 {
		return nil, nil
	}
	return fields, nil
}

// tolerate returns the error of a field, unless the map stands without it.
func (n *mapNode) tolerate(r *run, err error) error {
	if !n.partial {
		return err
	}
	r.skip(err)
	return nil
}

// field returns what gives the field of a name, or nil. n may be nil.
func (n *mapNode) field(name string) node {
	if n != nil {
		if i, ok := slices.BinarySearchFunc(n.fields, name, func(e entry, name string) int { return strings.Compare(e.name, name) }); ok {
			return n.fields[i].value
		}
	}
	return nil
}

func (e entry) addTo(fields map[string]any, r *run) error {
	value, err := e.value.eval(r)
	if err == nil && value != nil {
		fields[e.name] = value
	}
	return err
}

func (e computedEntry) addTo(fields map[string]any, r *run) error {
	name, present, err := evalText(r, e.key, e.field)
	if !present {
		return err
	}
	if _, taken := fields[name]; taken {
		return faultf(e.field, "gives the key %.100q, which the map already has", name)
	}
	return entry{name, e.value}.addTo(fields, r)
}

// skip notes the error of a field that is left out of a Summary. That its source is not there is no fault.
func (r *run) skip(err error) {
	if _, waits := waitOf(err); err != nil && r.skipped == nil && !waits && !errors.Is(err, errLeftOut) {
		r.skipped = err
	}
}
