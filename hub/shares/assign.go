package shares

import (
	"cmp"
	"slices"

	"hubsync.dev/hubsync/sync/manifest"
)

// replica is a hub process that is taken to be alive.
type replica struct {
	id string
	// unreachable names the members that it has asked to be spared.
	unreachable []string
}

// assign gives each member a replica, by rendezvous hashing with a cap: the pairs are tried in the order of their hashes, and
// shares differ by one at most. The hash alone would often give all of a small fleet to one replica.
// A member that its replica cannot reach goes to the next that can, on top of that one's share.
func assign(members []string, replicas []replica) map[string]string {
	if len(replicas) == 0 {
		return nil
	}
	type pair struct {
		rank, member string
		*replica
	}
	pairs := make([]pair, 0, len(members)*len(replicas))
	for _, member := range members {
		for i := range replicas {
			pairs = append(pairs, pair{manifest.Hash(member, replicas[i].id), member, &replicas[i]})
		}
	}
	slices.SortFunc(pairs, func(a, b pair) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.member, b.member), cmp.Compare(a.id, b.id))
	})

	share, spare := len(members)/len(replicas), len(members)%len(replicas)
	assigned, counts, stranded := make(map[string]string, len(members)), map[string]int{}, map[string]bool{}
	for _, p := range pairs {
		if assigned[p.member] != "" || counts[p.id] > share || counts[p.id] == share && spare == 0 {
			continue
		}
		if counts[p.id] == share {
			spare--
		}
		counts[p.id]++
		assigned[p.member], stranded[p.member] = p.id, slices.Contains(p.unreachable, p.member)
	}
	for _, p := range pairs {
		if stranded[p.member] && !slices.Contains(p.unreachable, p.member) {
			assigned[p.member], stranded[p.member] = p.id, false
		}
	}
	return assigned
}
