// Package fieldpath reads and writes fields of decoded JSON by paths in Crossplane's grammar,
// such as spec.containers[0].name, metadata.labels[example.org/tier] or spec.rules[*].host.
package fieldpath

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	// MaxIndex is the highest list index that Set accepts, since it grows a list to fit.
	MaxIndex = 1024
	// MaxSegments is the most steps that a path may have.
	MaxSegments = 128
)

// Kind is what a Segment selects.
type Kind uint8

// The kinds of segment.
const (
	// Field selects a key of an object.
	Field Kind = iota
	// Index selects an item of a list.
	Index
	// Wildcard stands for every key or item. Only Expand and Overlaps treat it so: elsewhere it is the key "*".
	Wildcard
)

// Segment is one step of a Path.
type Segment struct {
	Field string
	Index int
	Kind  Kind
}

// Path leads from the top of an object to a value in it.
type Path []Segment

// Fields returns the path through the given keys.
func Fields(keys ...string) Path {
	p := make(Path, len(keys))
	for i, k := range keys {
		p[i].Field = k
	}
	return p
}

// Parse reads a path. A number is an index only in brackets and without quotes.
func Parse(s string) (Path, error) {
	if s == "" {
		return nil, errors.New("the field path is empty")
	}
	var p Path
	for at := 0; at < len(s); {
		if len(p) == MaxSegments {
			return nil, fmt.Errorf("the field path has more than %d segments", MaxSegments)
		}
		rest := s[at:]
		switch rest[0] {
		case ']':
			return nil, unexpected(s, at)
		case '.':
			if at == 0 || len(rest) == 1 {
				return nil, unexpected(s, at)
			}
			if rest[1] == '.' || rest[1] == '[' {
				return nil, unexpected(s, at+1)
			}
			at++
		case '[':
			n := strings.IndexAny(rest[1:], "[]")
			if n < 0 {
				return nil, fmt.Errorf("field path %q: the [ at character %d is not closed", s, at+1)
			}
			if n == 0 || rest[1+n] == '[' {
				return nil, unexpected(s, at+1+n)
			}
			p = append(p, bracketed(rest[1:1+n]))
			at += n + 2
		default:
			n := strings.IndexAny(rest, ".[]")
			if n < 0 {
				n = len(rest)
			}
			p = append(p, named(rest[:n]))
			at += n
		}
	}
	return p, nil
}

func unexpected(s string, at int) error {
	return fmt.Errorf("field path %q: unexpected %c at character %d", s, s[at], at+1)
}

func bracketed(text string) Segment {
	if i, err := strconv.ParseUint(text, 10, 31); err == nil {
		return Segment{Kind: Index, Index: int(i)}
	}
	return named(text)
}

func named(text string) Segment {
	key := strings.Trim(text, `'"`)
	if key == "*" {
		return Segment{Kind: Wildcard, Field: key}
	}
	return Segment{Field: key}
}

// String writes the path. Parse gives any path that it made back from this text.
func (p Path) String() string {
	var b strings.Builder
	for i, s := range p {
		switch {
		case s.Kind == Index:
			b.WriteString("[" + strconv.Itoa(s.Index) + "]")
		case s.Kind == Wildcard:
			b.WriteString("[*]")
		case s.Field == "":
			b.WriteString("['']")
		case strings.Contains(s.Field, "."):
			b.WriteString("[" + s.Field + "]")
		default:
			if i > 0 {
				b.WriteByte('.')
			}
			b.WriteString(s.Field)
		}
	}
	return b.String()
}

// HasWildcard reports whether any segment is a wildcard.
func (p Path) HasWildcard() bool {
	return slices.ContainsFunc(p, func(s Segment) bool { return s.Kind == Wildcard })
}

// HasPrefix reports whether p is prefix, or lies below it.
func (p Path) HasPrefix(prefix Path) bool {
	return len(p) >= len(prefix) && slices.Equal(p[:len(prefix)], prefix)
}

// Overlaps reports whether a write at one path can change what is read at the other.
func (p Path) Overlaps(q Path) bool {
	for i := range min(len(p), len(q)) {
		if p[i] != q[i] && p[i].Kind != Wildcard && q[i].Kind != Wildcard {
			return false
		}
	}
	return true
}
