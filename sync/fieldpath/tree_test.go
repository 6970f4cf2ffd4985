package fieldpath

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTreeFindsWhatOverlaps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	segments := []Segment{{Field: "a"}, {Field: "b"}, {Field: "*"}, {Kind: Index}, {Kind: Index, Index: 1}, {Kind: Wildcard, Field: "*"}}
	paths := make([]Path, 200)
	var tree Tree[int]
	for i := range paths {
		for range random.IntN(5) {
			paths[i] = append(paths[i], segments[random.IntN(len(segments))])
		}
		tree.Add(paths[i], i)
	}
	for _, p := range paths {
		var want []int
		for i, other := range paths {
			if other.Overlaps(p) {
				want = append(want, i)
			}
		}
		if got := slices.Sorted(slices.Values(tree.Overlapping(p))); !slices.Equal(got, want) {
			t.Fatalf("%s: got %v, want %v", p, got, want)
		}
	}
}
