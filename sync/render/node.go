package render

import (
	"errors"
	"maps"
	"strings"

	"hubsync.dev/hubsync/sync/render/expr"
)

// node is a compiled part of a template.
type node interface {
	// eval returns the value, which may be shared, or nil to leave the field or item out.
	eval(r *run) (any, error)
}

type literal struct{ value any }

func (l literal) eval(*run) (any, error) { return l.value, nil }

// exprNode is a string that is one expression, whose value keeps its type.
type exprNode struct {
	expr  *expr.Expr
	field string
}

func (n *exprNode) eval(r *run) (any, error) {
	value, err := r.evaluator.Eval(n.expr)
	return value, at(n.field, err)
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

type listNode []node

func (n listNode) eval(r *run) (any, error) {
	items := make([]any, 0, len(n))
	for _, item := range n {
		value, err := item.eval(r)
		if err != nil {
			return nil, err
		}
		if value != nil {
			items = append(items, value)
		}
	}
	return items, nil
}

type mapNode struct {
	fixed map[string]any
	// entries has those with a computed key last, so that these are the ones to meet a duplicate.
	entries []entry
	partial bool
}

// entry has either a name or a key.
type entry struct {
	name, field string
	key, value  node
}

func (n *mapNode) eval(r *run) (any, error) {
	fields := maps.Clone(n.fixed)
	for i := range n.entries {
		switch err := n.entries[i].addTo(fields, r); {
		case err == nil:
		case !n.partial:
			return nil, err
		default:
			r.skip(err)
		}
	}
	if n.partial && len(fields) == 0 {
		return nil, nil
	}
	return fields, nil
}

func (e *entry) addTo(fields map[string]any, r *run) error {
	name := e.name
	if e.key != nil {
		var present bool
		var err error
		if name, present, err = evalText(r, e.key, e.field); !present {
			return err
		}
		if _, taken := fields[name]; taken {
			return faultf(e.field, "gives the key %.100q, which the map already has", name)
		}
	}
	value, err := e.value.eval(r)
	if err == nil && value != nil {
		fields[name] = value
	}
	return err
}

// skip notes the error of a field that is left out of a Summary. That its source is not there is no fault.
func (r *run) skip(err error) {
	if _, waits := waitOf(err); err != nil && r.skipped == nil && !waits && !errors.Is(err, errLeftOut) {
		r.skipped = err
	}
}
