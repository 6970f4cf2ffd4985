package render

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"hubsync.dev/hubsync/sync/manifest"
)

// Limits. Those of expressions are in the package expr.
const (
	// MaxObjects is the most objects that one composite may have.
	MaxObjects = 2000
	// MaxForEach is the most items that one forEach may have.
	MaxForEach = 1000
	// MaxObjectBytes is about the size of one object as JSON.
	MaxObjectBytes = manifest.MaxObjectBytes
	// MaxOutputBytes is about the size of all the objects of one composite.
	MaxOutputBytes = 64 << 20
	// MaxStatusBytes is about the size of a composite's own status fields.
	MaxStatusBytes = 256 << 10
	// MaxConnectionBytes is the size of the connection details, which must fit in a Secret.
	MaxConnectionBytes = 1 << 20
	// MaxManifestsBytes is the size of all the YAML that the manifestsFrom of one composition bring in.
	MaxManifestsBytes = 16 << 20

	maxGenerated = 4096
)

var (
	errTooMany = fmt.Errorf("the composite has more than the limit of %d objects; split it", MaxObjects)
	errTooMuch = fmt.Errorf("the composite's objects are together larger than the limit of %d MiB; split it", MaxOutputBytes>>20)
	errTooDeep = fmt.Errorf("is nested deeper than the limit of %d levels", manifest.MaxDepth)
	errNotText = errors.New("holds bytes that are not UTF-8 text; use base64.encode(), or a Secret's stringData")
)

func objectFault(err error) error { return &Error{Err: fmt.Errorf("the object %w", err)} }

// punctuation is about what JSON adds to each value.
const punctuation = 3

// ruler measures about the size of values as JSON, and stops as soon as it is past a limit.
type ruler struct {
	size, limit int
	tooDeep     bool
	// binary is true once a string was not UTF-8, which JSON would spoil, and nulls once a field was null.
	binary, nulls bool
}

// measure measures a value. It takes the size of each literal in it from the node that gave the value, if there is one.
func measure(value any, from node, limit int) ruler {
	r := ruler{limit: limit}
	r.walk(value, from, manifest.MaxDepth)
	return r
}

// fault says which limit was passed. Strings must be text, unless mayBeBinary is set.
func (r *ruler) fault(mayBeBinary bool) error {
	switch {
	case r.size > r.limit:
		return fmt.Errorf("is larger than the limit of %d KiB", r.limit>>10)
	case r.tooDeep:
		return errTooDeep
	case r.binary && !mayBeBinary:
		return errNotText
	}
	return nil
}

func (r *ruler) walk(value any, from node, levels int) bool {
	if l, ok := from.(*literal); ok && l.is(value) {
		r.size += l.size
		return r.size <= r.limit
	}
	r.size += punctuation
	switch v := value.(type) {
	case string:
		r.text(v)
	case map[string]any:
		parent, _ := from.(*mapNode)
		for key, child := range v {
			r.nulls = r.nulls || child == nil
			if r.text(key); !r.descend(child, parent.field(key), levels) {
				return false
			}
		}
	case []any:
		parent, _ := from.(*listNode)
		for i, child := range v {
			if !r.descend(child, parent.item(i), levels) {
				return false
			}
		}
	}
	return r.size <= r.limit
}

func (r *ruler) descend(child any, from node, levels int) bool {
	r.tooDeep = r.tooDeep || levels == 0
	return !r.tooDeep && r.walk(child, from, levels-1)
}

func (r *ruler) text(s string) {
	r.size += len(s)
	r.binary = r.binary || !utf8.ValidString(s)
}
