package subject

import (
	"strings"
	"testing"
)

func TestMatch(t *testing.T) {
	kinds := []Kind{
		{Group: "a.org", Version: "v1", Kind: "Cache", Names: []string{"cache", "caches", "", "ca"}},
		{Group: "b.org", Version: "v2", Kind: "Cache", Names: []string{"cache", "caches"}},
	}
	for word, want := range map[string]string{
		"CA": "a.org/v1", "Caches.b.org": "b.org/v2", "cache.v1.a.org": "a.org/v1",
		"cache": "can be cache.a.org or cache.b.org", "pod": "the hub has: cache.a.org, cache.b.org", ".a.org": "is not a kind",
	} {
		kind, err := match(kinds, word)
		got := kind.GroupVersion().String()
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gives %q, want %q", word, got, want)
		}
	}
}
