package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hubsync.dev/hubsync/hub/members"
	"hubsync.dev/hubsync/sync/manifest"
)

// tier orders the candidates for a count. What is in place is kept before anything is moved.
type tier int

const (
	// tierReturning was unselected, and is selected again before its removal was approved.
	tierReturning tier = iota
	tierCurrent
	tierMoving
	tierNew
	// tierReluctant has a PreferNoSchedule taint.
	tierReluctant
	// tierEvicted keeps the object only while nothing else can take it.
	tierEvicted
)

type candidate struct {
	name string
	// member is nil if its MemberCluster has vanished.
	member *members.Member
	tier   tier
	// rank is the rendezvous hash of the object and the member.
	rank string
}

func (c candidate) label(key string) string {
	if c.member == nil {
		return ""
	}
	return c.member.Labels[key]
}

// pick takes count candidates, one at a time: the lowest tier, then the emptiest domain, then the lowest rank.
func (d *decider) pick(candidates []candidate) []candidate {
	if len(candidates) <= d.count {
		return candidates
	}
	for i := range candidates {
		candidates[i].rank = manifest.Hash(d.Identity, candidates[i].name)
	}
	type domain struct{ key, value string }
	filled := map[domain]int{}
	better := func(a, b candidate) int {
		order := cmp.Compare(a.tier, b.tier)
		for _, key := range d.Placement.SpreadBy {
			order = cmp.Or(order, cmp.Compare(filled[domain{key, a.label(key)}], filled[domain{key, b.label(key)}]))
		}
		return cmp.Or(order, cmp.Compare(a.rank, b.rank))
	}
	var picked []candidate
	for range d.count {
		best := slices.MinFunc(candidates, better)
		picked = append(picked, best)
		candidates = slices.DeleteFunc(candidates, func(c candidate) bool { return c.name == best.name })
		for _, key := range d.Placement.SpreadBy {
			filled[domain{key, best.label(key)}]++
		}
	}
	return picked
}

// summarize joins why members were passed over. Of a large fleet it gives the first few.
func summarize(reasons []string) string {
	const shown = 12
	if len(reasons) <= shown {
		return strings.Join(reasons, "; ")
	}
	return fmt.Sprintf("%s; and %d more", strings.Join(reasons[:shown], "; "), len(reasons)-shown)
}
