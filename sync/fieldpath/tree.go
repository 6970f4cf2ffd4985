package fieldpath

// Tree holds values under paths, and finds them without a look at each path. The zero value is empty.
type Tree[T any] struct {
	values   []T
	children map[Segment]*Tree[T]
}

var anySegment = Segment{Kind: Wildcard}

// Add puts a value under a path, beside any that is there.
func (t *Tree[T]) Add(p Path, value T) {
	for _, s := range p {
		if s.Kind == Wildcard {
			s = anySegment
		}
		if t.children == nil {
			t.children = map[Segment]*Tree[T]{}
		}
		if t.children[s] == nil {
			t.children[s] = &Tree[T]{}
		}
		t = t.children[s]
	}
	t.values = append(t.values, value)
}

// Overlapping returns the values whose path Overlaps p, in no order.
func (t *Tree[T]) Overlapping(p Path) []T { return t.collect(nil, p) }

func (t *Tree[T]) collect(found []T, p Path) []T {
	if t == nil {
		return found
	}
	found = append(found, t.values...)
	if len(p) > 0 && p[0].Kind != Wildcard {
		return t.children[anySegment].collect(t.children[p[0]].collect(found, p[1:]), p[1:])
	}
	for _, child := range t.children {
		found = child.collect(found, p[min(1, len(p)):])
	}
	return found
}
