package manifest

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// maxName keeps derived names usable as label values and DNS labels.
const maxName = 63

// Hash is a short, stable digest of the parts, which are kept apart.
func Hash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:8])
}

// Name is the one way that hubsync derives a name: as much of base as fits, and a hash of the identity.
func Name(base string, identity ...string) string {
	hash := Hash(identity...)
	base = base[:min(len(base), maxName-len(hash)-1)]
	return strings.TrimRight(base, "-.") + "-" + hash
}

// CompositeName names the composite of a claim or template.
func CompositeName(hub string, id ID) string {
	return Name(id.Name, hub, id.Group, id.Kind, id.Namespace, id.Name)
}
