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

// ruler measures a value, and stops as soon as it is past a limit.
type ruler struct {
	size, limit int
	// binary is true once a string was not UTF-8, which JSON would spoil.
	binary bool
}

// measure returns about the size of a value as JSON. It must be text, unless mayBeBinary is set.
func measure(value any, limit int, mayBeBinary bool) (int, error) {
	r := ruler{limit: limit}
	switch fits := r.walk(value, manifest.MaxDepth); {
	case r.size > limit:
		return 0, fmt.Errorf("is larger than the limit of %d KiB", limit>>10)
	case !fits:
		return 0, errTooDeep
	case r.binary && !mayBeBinary:
		return 0, errNotText
	}
	return r.size, nil
}

func (r *ruler) walk(value any, levels int) bool {
	const punctuation = 3
	r.size += punctuation
	switch v := value.(type) {
	case string:
		r.text(v)
	case map[string]any:
		for key, child := range v {
			if r.text(key); levels == 0 || !r.walk(child, levels-1) {
				return false
			}
		}
	case []any:
		for _, child := range v {
			if levels == 0 || !r.walk(child, levels-1) {
				return false
			}
		}
	}
	return r.size <= r.limit
}

func (r *ruler) text(s string) {
	r.size += len(s)
	r.binary = r.binary || !utf8.ValidString(s)
}
