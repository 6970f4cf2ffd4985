package render

// packer copies nodes into a few arrays, in the order in which they are evaluated. As compiling leaves them they lie
// all over the heap, and a program that does not fit the processor's cache would wait for memory at each one.
type packer struct {
	packed   map[node]node
	literals slab[literal]
	maps     slab[mapNode]
	lists    slab[listNode]
	texts    slab[textNode]
	entries  slab[entry]
	nodes    slab[node]
}

func (c *compiler) pack() error {
	p := packer{packed: map[node]node{}}
	for _, r := range c.order {
		r.body = p.pack(r.body)
	}
	return nil
}

func (p *packer) pack(original node) node {
	if copied, done := p.packed[original]; done {
		return copied
	}
	copied := original
	switch n := original.(type) {
	case *literal:
		copied = &p.literals.add(*n)[0]
	case *mapNode:
		m := &p.maps.add(*n)[0]
		m.fields = p.entries.add(n.fields...)
		for i := range m.fields {
			m.fields[i].value = p.pack(m.fields[i].value)
		}
		copied = m
	case *listNode:
		copied = &p.lists.add(listNode{p.packAll(n.items), n.keepNulls})[0]
	case *textNode:
		copied = &p.texts.add(textNode{p.packAll(n.parts), n.field})[0]
	}
	p.packed[original] = copied
	return copied
}

func (p *packer) packAll(nodes []node) []node {
	nodes = p.nodes.add(nodes...)
	for i, n := range nodes {
		nodes[i] = p.pack(n)
	}
	return nodes
}

// slab keeps values side by side, and never moves one.
type slab[T any] struct{ array []T }

// add returns a copy of the values.
func (s *slab[T]) add(values ...T) []T {
	const most = 128
	if len(values) > cap(s.array)-len(s.array) {
		s.array = make([]T, 0, max(len(values), min(2*cap(s.array), most)))
	}
	start := len(s.array)
	s.array = append(s.array, values...)
	return s.array[start:len(s.array):len(s.array)]
}
