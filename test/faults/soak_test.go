package faults

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var (
	seed       = flag.Uint64("seed", 1, "seed of the fault run, and of the order of a restore")
	operations = flag.Int("operations", 150, "creates, edits and deletes in the fault run")
	faults     = flag.Int("faults", 10, "faults in the fault run")
)

const (
	// roundSize is the most operations between two quiet points.
	roundSize = 500
	// pace spreads a round's operations over its faults.
	pace = 25 * time.Millisecond
)

func TestSoak(t *testing.T) {
	f := newFleet(t)
	u := &user{fleet: f, rng: rand.New(rand.NewPCG(*seed, 1)), claims: min(max(*operations/6, 8), 120), deleted: map[string]bool{}}
	c := newChaos(f, rand.New(rand.NewPCG(*seed, 2)))
	started, done, points := time.Now(), 0, 0
	defer func() {
		c.stop()
		t.Logf("seed %d: %d operations, %d faults, %d lost, %d leaked; %d quiet points, %d UIDs seen kept, %s\nfaults: %v",
			*seed, done, c.total(), f.lost, f.leaked, points, f.kept, time.Since(started).Round(time.Second), c.counts)
	}()
	u.populate()
	f.converge()

	rounds := (*operations + roundSize - 1) / roundSize
	for round := 1; round <= rounds; round++ {
		for ; done < *operations*round/rounds; done++ {
			next := time.After(pace)
			for c.total()**operations < *faults*(done+1) {
				c.strike()
			}
			u.act()
			f.flush()
			<-next
		}
		c.calm()
		u.bringBack()
		f.converge()
		f.rest()
		f.converge()
		points++
		t.Logf("quiet point %d of %d: %d objects as the model says, after %s", round, rounds, len(f.uids), time.Since(started).Round(time.Second))
	}
	f.clear()
	if f.kept == 0 {
		t.Error("no object stayed, so no UID was checked")
	}
}

// user makes random changes on the hub, and in the model.
type user struct {
	*fleet
	rng    *rand.Rand
	claims int
	// deleted names the Compositions that are missing.
	deleted map[string]bool
}

const compositionCount = 4

func pick[T any](rng *rand.Rand, from []T) T { return from[rng.IntN(len(from))] }

func (u *user) someComposition() string { return u.name("k%d", u.rng.IntN(compositionCount)) }

func (u *user) populate() {
	for i := range compositionCount {
		u.compose(u.name("k%d", i), u.newBlueprint(i == 0))
	}
	for i := range u.claims / 2 {
		u.put(u.name("c%03d", i), u.newOwner(false))
	}
}

// newBlueprint has one slot that no edit takes away, so that most owners have something that must stay.
func (u *user) newBlueprint(generated bool) blueprint {
	return u.reshape(blueprint{slots: []slot{{configMaps, "anchor"}, {pick(u.rng, resourceKinds), following}}, generated: generated})
}

// reshape adds, drops or renames a slot, or changes its kind.
func (u *user) reshape(b blueprint) blueprint {
	b.slots = slices.Clone(b.slots)
	s, i := slot{pick(u.rng, resourceKinds), pick(u.rng, []string{"x", "y", following})}, u.rng.IntN(len(b.slots))
	switch at := slices.Index(b.slots, s); {
	case at >= 0:
		b.slots = slices.Delete(b.slots, at, at+1)
	case i == 0 && len(b.slots) < 4:
		b.slots = append(b.slots, s)
	case i > 0 && u.rng.IntN(4) == 0:
		b.slots = slices.Delete(b.slots, i, i+1)
	case i > 0:
		b.slots[i] = s
	}
	return b
}

var selections = map[string][]string{"pair: push": {pushA, pushB}, "pair: agent": agents, "side: a": {agentA, pushA}, "side: b": {agentB, pushB}}

func (u *user) place(o *owner, bySelector bool) {
	if bySelector {
		o.selector = pick(u.rng, slices.Sorted(maps.Keys(selections)))
		o.members = selections[o.selector]
		return
	}
	o.members = nil
	for _, i := range u.rng.Perm(len(members))[:1+u.rng.IntN(2)] {
		o.members = append(o.members, members[i])
	}
}

func (u *user) newOwner(template bool) (o owner) {
	if template {
		o.own = u.newBlueprint(u.rng.IntN(4) == 0)
	} else {
		o.composition = u.someComposition()
	}
	u.place(&o, u.rng.IntN(5) == 0)
	return o
}

// act makes one change.
func (u *user) act() {
	switch n := u.rng.IntN(100); {
	case n < 3:
		u.changeComposition(u.someComposition())
	case n < 15:
		u.changeOwner(u.name("t%03d", u.rng.IntN(1+u.claims/8)), true)
	default:
		u.changeOwner(u.name("c%03d", u.rng.IntN(u.claims)), false)
	}
}

func (u *user) changeComposition(name string) {
	b := last(u.blueprints[name])
	switch n := u.rng.IntN(10); {
	case n < 2 && !u.deleted[name]:
		u.Hub.Delete(fmt.Sprint(compositions, "//", name))
		u.deleted[name] = true
		return
	case n < 8:
		b = u.reshape(b)
	default:
		b.value++
	}
	delete(u.deleted, u.compose(name, b))
}

// bringBack makes the missing Compositions again, as their claims stand still without them.
func (u *user) bringBack() {
	for name := range u.deleted {
		delete(u.deleted, u.compose(name, last(u.blueprints[name])))
	}
}

func (u *user) changeOwner(name string, template bool) {
	if last(u.owners[name]) == nil {
		u.put(name, u.newOwner(template))
		return
	}
	o := *last(u.owners[name])
	switch n := u.rng.IntN(100); {
	case n < 18:
		u.remove(name)
		return
	case n < 33:
		u.place(&o, o.selector != "")
	case n < 53:
		o.suffix++
	case n < 70 && template:
		o.own = u.reshape(o.own)
		o.value++
	case n < 70:
		o.composition = u.someComposition()
		o.value++
	default:
		o.value++
	}
	u.put(name, o)
}
