package v1alpha1

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// Disposal is what becomes of an object that its composite no longer wants.
type Disposal string

// The disposals.
const (
	DisposeDelete  Disposal = ""
	DisposeProtect Disposal = "Protect"
	DisposeRelease Disposal = "Release"
)

// InventoryEntry is one object of a composite. It is stored as one line, "UID LEVEL DISPOSAL RESOURCE OBJECT",
// as an API server's time for each write of a composite grows with the number of its fields.
type InventoryEntry struct {
	// Resource is its id in the composition.
	Resource string
	// Object is apiVersion/kind/namespace/name.
	Object string
	UID    types.UID
	// Level orders teardown: higher levels go first.
	Level    int32
	Disposal Disposal
}

const deleteWord = "Delete"

// MarshalText implements encoding.TextMarshaler.
func (e InventoryEntry) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%s %d %s %s %s", url.PathEscape(string(e.UID)), e.Level, cmp.Or(e.Disposal, deleteWord), url.PathEscape(e.Resource), e.Object), nil
}

// UnmarshalText implements encoding.TextUnmarshaler. A line that cannot be read gives an entry with no object, and hides no other.
func (e *InventoryEntry) UnmarshalText(text []byte) error {
	*e = InventoryEntry{}
	words := strings.SplitN(string(text), " ", 5)
	if len(words) < 5 {
		return nil
	}
	uid, uidErr := url.PathUnescape(words[0])
	level, levelErr := strconv.ParseInt(words[1], 10, 32)
	resource, resourceErr := url.PathUnescape(words[3])
	if cmp.Or(uidErr, levelErr, resourceErr) == nil {
		*e = InventoryEntry{Resource: resource, Object: words[4], UID: types.UID(uid), Level: int32(level), Disposal: Disposal(strings.TrimPrefix(words[2], deleteWord))}
	}
	return nil
}
