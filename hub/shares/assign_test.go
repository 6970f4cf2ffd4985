package shares

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func fleet(random *rand.Rand, members, count int) (names []string, replicas []replica) {
	for range members {
		names = append(names, fmt.Sprint("member-", random.Uint64()))
	}
	for range count {
		replicas = append(replicas, replica{id: fmt.Sprint("hub_", random.Uint64())})
	}
	return names, replicas
}

func TestSharesAreEvenAndAgreed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		members, replicas := fleet(random, random.IntN(40), 1+random.IntN(7))
		assigned, counts := assign(members, replicas), map[string]int{}
		for _, member := range members {
			counts[assigned[member]]++
		}
		for _, r := range replicas {
			if extra := counts[r.id] - len(members)/len(replicas); extra < 0 || extra > 1 || counts[""] > 0 {
				t.Fatalf("%d members on %d replicas gave the shares %v", len(members), len(replicas), counts)
			}
		}
		slices.Reverse(members)
		slices.Reverse(replicas)
		if !maps.Equal(assigned, assign(members, replicas)) {
			t.Fatal("the order of members and replicas matters")
		}
	}
}

func TestFewMembersMove(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 20 {
		members, replicas := fleet(random, 1000, 2+random.IntN(7))
		assigned := assign(members, replicas)
		moved := func(other map[string]string) (n int) {
			for member, id := range other {
				if assigned[member] != id {
					n++
				}
			}
			return n
		}
		// One replica's share has to move.
		if n, least := moved(assign(members, replicas[1:])), len(members)/len(replicas); n > least+len(members)/15 {
			t.Errorf("one replica of %d moved %d members, where %d had to", len(replicas), n, least)
		}
		if n := moved(assign(members[1:], replicas)); n > len(replicas) {
			t.Errorf("one member moved %d others among %d replicas", n, len(replicas))
		}
	}
}

func TestUnreachableMembers(t *testing.T) {
	members, replicas := fleet(rand.New(rand.NewPCG(3, 3)), 12, 3)
	usual := assign(members, replicas)
	replicas[0].unreachable = members
	for member, id := range assign(members, replicas) {
		if id == replicas[0].id || id != usual[member] && usual[member] != replicas[0].id {
			t.Errorf("%s went from %s to %s", member, usual[member], id)
		}
	}
	replicas[1].unreachable, replicas[2].unreachable = members, members
	if !maps.Equal(usual, assign(members, replicas)) {
		t.Error("members that no replica reaches have moved")
	}
}
