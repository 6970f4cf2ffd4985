package render

import (
	"maps"
	"slices"

	"hubsync.dev/hubsync/sync/fieldpath"
)

// pool makes the nodes of one program, each only once. Resources repeat most of each other, and every byte
// of a program is one that a rendering fetches from memory and that the collector goes over again and again.
type pool struct {
	scalars map[any]*literal
	exprs   map[exprNode]*exprNode
	// links numbers each run of parts, and nodes holds what was made of it.
	links map[link]int
	nodes map[int]node
	// parts holds the fields or items of each literal map and list.
	parts map[*literal][]entry
}

// link is a run of parts: a shorter run, and one more.
type link struct {
	before int
	last   entry
}

func newPool() *pool {
	return &pool{
		scalars: map[any]*literal{}, exprs: map[exprNode]*exprNode{},
		links: map[link]int{}, nodes: map[int]node{}, parts: map[*literal][]entry{},
	}
}

// once returns the node of a kind that has these parts. It builds the first.
func (p *pool) once(kind string, parts []entry, build func() node) node {
	id := 0
	for _, part := range append([]entry{{name: kind}}, parts...) {
		next := link{id, part}
		if id = p.links[next]; id == 0 {
			id = len(p.links) + 1
			p.links[next] = id
		}
	}
	if p.nodes[id] == nil {
		p.nodes[id] = build()
	}
	return p.nodes[id]
}

// constant returns the literal of a value.
func (p *pool) constant(value any) *literal {
	var parts []entry
	switch v := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, entry{p.name(name), p.constant(v[name])})
		}
		return p.mapOf(parts, nil, false).(*literal)
	case []any:
		for _, item := range v {
			parts = append(parts, entry{value: p.constant(item)})
		}
		return p.listOf(parts).(*literal)
	}
	if p.scalars[value] == nil {
		text, _ := value.(string)
		p.scalars[value] = &literal{value, punctuation + len(text)}
	}
	return p.scalars[value]
}

// name returns the one copy of a key.
func (p *pool) name(key string) string { return p.constant(key).value.(string) }

func (p *pool) expr(n exprNode) *exprNode {
	if p.exprs[n] == nil {
		p.exprs[n] = &n
	}
	return p.exprs[n]
}

func (p *pool) textOf(parts []entry, field string) node {
	return p.once("text "+field, parts, func() node { return &textNode{valuesOf(parts), field} })
}

// mapOf returns a literal if all the fields are, and else what builds the map.
func (p *pool) mapOf(fields []entry, computed []computedEntry, partial bool) node {
	if len(computed) > 0 || !allLiteral(fields) {
		return p.newMap(fields, computed, partial)
	}
	return p.once("literal map", fields, func() node {
		m := make(map[string]any, len(fields))
		for _, field := range fields {
			m[field.name] = field.value.(*literal).value
		}
		return p.literalOf(m, fields)
	})
}

// listOf returns a literal if all the items are, and else what builds the list.
func (p *pool) listOf(items []entry) node {
	if !allLiteral(items) {
		return p.newList(items, false)
	}
	return p.once("literal list", items, func() node {
		list := make([]any, len(items))
		for i, item := range items {
			list[i] = item.value.(*literal).value
		}
		return p.literalOf(list, items)
	})
}

func (p *pool) literalOf(value any, parts []entry) *literal {
	l := &literal{value, punctuation}
	for _, part := range parts {
		l.size += len(part.name) + part.value.(*literal).size
	}
	p.parts[l] = parts
	return l
}

func (p *pool) newMap(fields []entry, computed []computedEntry, partial bool) node {
	if len(computed) > 0 || partial {
		// These are too few to be worth sharing.
		return &mapNode{fields, computed, partial}
	}
	return p.once("map", fields, func() node { return &mapNode{fields: fields} })
}

func (p *pool) newList(items []entry, keepNulls bool) node {
	kind := "list"
	if keepNulls {
		kind = "list with nulls"
	}
	return p.once(kind, items, func() node { return &listNode{valuesOf(items), keepNulls} })
}

// open returns a node that gives the same value, but shares no map or list on the way to any of the paths, or below one.
// All else stays shared.
func (p *pool) open(n node, paths []fieldpath.Path) node {
	if len(paths) == 0 {
		return n
	}
	switch n := n.(type) {
	case *literal:
		switch n.value.(type) {
		case map[string]any:
			return p.newMap(p.openFields(p.parts[n], paths), nil, false)
		case []any:
			return p.newList(p.openItems(valuesOf(p.parts[n]), paths), true)
		}
	case *mapNode:
		computed := slices.Clone(n.computed)
		for i := range computed {
			computed[i].value = p.open(computed[i].value, below(paths, func(fieldpath.Segment) bool { return true }))
		}
		return p.newMap(p.openFields(n.fields, paths), computed, n.partial)
	case *listNode:
		return p.newList(p.openItems(n.items, paths), n.keepNulls)
	case *exprNode:
		owned := *n
		owned.copied = true
		return p.expr(owned)
	}
	return n
}

func (p *pool) openFields(fields []entry, paths []fieldpath.Path) []entry {
	opened := make([]entry, len(fields))
	for i, field := range fields {
		inner := below(paths, func(s fieldpath.Segment) bool { return s.Kind == fieldpath.Wildcard || s.Field == field.name })
		opened[i] = entry{field.name, p.open(field.value, inner)}
	}
	return opened
}

// openItems opens every item, since one that is left out moves the others.
func (p *pool) openItems(items []node, paths []fieldpath.Path) []entry {
	inner := below(paths, func(fieldpath.Segment) bool { return true })
	opened := make([]entry, len(items))
	for i, item := range items {
		opened[i].value = p.open(item, inner)
	}
	return opened
}

// below returns the rest of the paths whose first step matches. One that has ended covers everything further down.
func below(paths []fieldpath.Path, matches func(fieldpath.Segment) bool) (rest []fieldpath.Path) {
	for _, path := range paths {
		if len(path) == 0 {
			return []fieldpath.Path{path}
		}
		if matches(path[0]) {
			rest = append(rest, path[1:])
		}
	}
	return rest
}

func allLiteral(parts []entry) bool {
	return !slices.ContainsFunc(parts, func(part entry) bool {
		_, isLiteral := part.value.(*literal)
		return !isLiteral
	})
}

func valuesOf(parts []entry) []node {
	values := make([]node, len(parts))
	for i, part := range parts {
		values[i] = part.value
	}
	return values
}
