package composite

import (
	"crypto/rand"
	"crypto/sha3"
	"io"

	"hubsync.dev/hubsync/apis/v1alpha1"
)

// SeedKey is the key, among a claim's generated strings, from which those of its nested composites are derived.
const SeedKey = "nested.seed"

const (
	alphabet      = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	defaultLength = 32
)

// Generate returns a new random string.
func Generate(g v1alpha1.Generated) []byte { return draw(rand.Reader, g) }

// Derive returns the string of a nested composite, which the hub does not know of and so cannot store.
func Derive(seed []byte, composite string, g v1alpha1.Generated) []byte {
	stream := sha3.NewCSHAKE256(nil, []byte(composite+"/"+g.Name))
	_, _ = stream.Write(seed) // never fails
	return draw(stream, g)
}

func draw(source io.Reader, g v1alpha1.Generated) []byte {
	length := int(g.Length)
	if length <= 0 {
		length = defaultLength
	}
	text, one := make([]byte, 0, length), make([]byte, 1)
	for len(text) < length {
		_, _ = source.Read(one) // neither source fails
		// Six bits that fall outside the alphabet are thrown away, so that all characters are equally likely.
		if i := int(one[0] % 64); i < len(alphabet) {
			text = append(text, alphabet[i])
		}
	}
	return text
}
