package render

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"hubsync.dev/hubsync/sync/fieldpath"
	"hubsync.dev/hubsync/sync/render/expr"
)

// secrets are the origins that only some places take.
const secrets = expr.Secret | expr.Digest

// place is a position in a template.
type place struct {
	// field spells it for errors, and keys holds the keys that lead to it.
	field string
	keys  []string
	// takes holds the secret origins that may end up here.
	takes expr.Flow
	// want is what the schema asks for, if there is one.
	want *expr.Type
}

// anyKey stands in place.keys for a key that an expression gives.
const anyKey = "${}"

func (p place) key(key string) place {
	if spelled := fieldpath.Fields(key).String(); strings.HasPrefix(spelled, "[") {
		p.field += spelled
	} else {
		p.field += "." + spelled
	}
	p.keys, p.want = append(slices.Clip(p.keys), key), nil
	return p
}

// mayHold says whether the place may be the field at the path, or one above it.
func (p place) mayHold(path ...string) bool {
	for i, key := range p.keys {
		if i >= len(path) || key != path[i] && key != anyKey {
			return false
		}
	}
	return true
}

// check compares what is known of a value with what the schema asks for.
func (p place) check(got *expr.Type) error {
	if p.want == nil {
		return nil
	}
	if !got.Fits(p.want.Kind) {
		return faultf(p.field, "is of type %s, but the definition's schema says %s", got.Kind, p.want.Kind)
	}
	for _, name := range slices.Sorted(maps.Keys(got.Fields)) {
		inner, err := p.schemaField(name)
		if err == nil {
			err = inner.check(got.Fields[name])
		}
		if err != nil {
			return err
		}
	}
	if got.Elem == nil {
		return nil
	}
	return place{field: p.field + "[*]", want: p.want.Elem}.check(got.Elem)
}

// schemaField is key, with what the schema asks for there.
func (p place) schemaField(name string) (inner place, err error) {
	if inner = p.key(name); p.want != nil {
		if inner.want, err = p.want.Field(name); err != nil {
			return inner, faultf(inner.field, "in the definition's schema, %s %w", p.field, err)
		}
	}
	return inner, nil
}

// node compiles a value whose strings may hold expressions. All that holds none becomes one literal.
func (s *site) node(value any, p place) (node, error) {
	if text, ok := value.(string); ok {
		return s.textNode(text, p)
	}
	if err := p.check(&expr.Type{Kind: expr.KindOf(value)}); err != nil {
		return nil, err
	}
	switch v := value.(type) {
	case map[string]any:
		return s.mapNode(v, p)
	case []any:
		return s.listNode(v, p)
	}
	return s.pool.constant(value), nil
}

func (s *site) listNode(items []any, p place) (node, error) {
	nodes := make([]entry, len(items))
	// A list with a gap would mislead, so it stands or falls as a whole.
	whole := *s
	whole.partial = false
	for i, item := range items {
		inner := p
		if inner.field += "[" + strconv.Itoa(i) + "]"; p.want != nil {
			inner.want = p.want.Elem
		}
		var err error
		if nodes[i].value, err = whole.node(item, inner); err != nil {
			return nil, err
		}
	}
	return s.pool.listOf(nodes), nil
}

func (s *site) mapNode(fields map[string]any, p place) (node, error) {
	named := make([]entry, 0, len(fields))
	var computed []computedEntry
	for _, text := range slices.Sorted(maps.Keys(fields)) {
		e, err := s.entry(text, fields[text], p)
		if err != nil {
			return nil, err
		}
		switch key, isLiteral := e.key.(*literal); {
		case !isLiteral:
			computed = append(computed, e)
		case fields[text] != nil:
			named = append(named, entry{key.value.(string), e.value})
		}
	}
	// An escaped ${ can change the order.
	slices.SortFunc(named, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	return s.pool.mapOf(named, computed, s.partial), nil
}

func (s *site) entry(text string, value any, parent place) (e computedEntry, err error) {
	p := parent.key(text)
	e.field = p.field
	if strings.Contains(text, "${") {
		p.keys[len(p.keys)-1] = anyKey
	}
	if e.key, err = s.textNode(text, place{field: p.field, keys: p.keys}); err != nil {
		return e, err
	}
	if key, ok := e.key.(*literal); ok {
		if p, err = parent.schemaField(key.value.(string)); err != nil {
			return e, err
		}
	}
	switch depth := len(parent.keys); {
	case s.resource == nil:
	case depth == 0 && s.resource.hasSecret() && (text == "data" || text == "stringData"):
		p.takes = secrets
	case depth > 0 && parent.keys[depth-1] == "metadata" && text == "annotations":
		p.takes |= expr.Digest
	}
	e.value, err = s.node(value, p)
	return e, err
}

func (s *site) textNode(text string, p place) (node, error) {
	parts, err := expr.Split(text)
	if err != nil {
		return nil, at(p.field, err)
	}
	var nodes []entry
	for _, part := range parts {
		if !part.Expr {
			nodes = append(nodes, entry{value: s.pool.constant(part.Text)})
			continue
		}
		e, err := s.compile(part.Text)
		if err == nil {
			err = s.admit(e, p)
		}
		if err != nil {
			return nil, at(p.field, err)
		}
		n := s.pool.expr(exprNode{expr: e, field: p.field})
		if len(parts) == 1 {
			return n, p.check(e.Type)
		}
		if e.Type.Kind == expr.List || e.Type.Kind == expr.Map {
			return nil, notText(p.field, e.Type.Kind)
		}
		nodes = append(nodes, entry{value: n})
	}
	err = p.check(&expr.Type{Kind: expr.String})
	switch len(nodes) {
	case 0:
		return s.pool.constant(""), err
	case 1:
		return nodes[0].value, err
	}
	return s.pool.textOf(nodes, p.field), err
}

func notText(field string, kind expr.Kind) error {
	return faultf(field, "a value of type %s cannot be part of a string; use toJSON() or join(), "+
		"or make the expression the whole string, with no line break after it", kind)
}

var errSecretLeak = errors.New("holds a secret value, which may go only into a Secret's data or stringData, or into connectionDetails; " +
	"its sha256() may also go into an annotation")

// admit checks that an expression's value may go to the place, and notes what that means for the namespace.
func (s *site) admit(e *expr.Expr, p place) error {
	origins := e.Type.Origins()
	if origins&secrets&^p.takes != 0 {
		return fmt.Errorf("%s %w", e, errSecretLeak)
	}
	if s.resource == nil {
		return nil
	}
	if origins&expr.Tenant != 0 && p.mayHold("metadata", "namespace") {
		s.resource.tenantNamespace = true
	}
	// Letters and digits often pass for base64, and the Secret would then hold something else.
	if p.takes == secrets && p.keys[0] == "data" && len(e.Reads) == 1 && e.Reads[0].Variable == expr.Generated &&
		e.String() == "${"+e.Reads[0].String()+"}" {
		return fmt.Errorf("%s is not base64; put it under stringData", e)
	}
	return nil
}
