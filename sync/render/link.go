package render

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/sync/fieldpath"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/patch"
)

// link works out what the resources mean to each other: the order in which they are rendered, and their levels.
func (c *compiler) link() error {
	if err := c.checkPatchFlows(); err != nil {
		return err
	}
	if err := c.sort(); err != nil {
		return err
	}
	feeds := c.feeds()
	for _, f := range feeds {
		// The environment does not outlast a rendering, and status is stored. Nothing stores what is written elsewhere
		// in the composite, so its writer goes first.
		if f.flow.To == patch.Composite && !f.flow.Write.HasPrefix(statusPath) && !f.writer.reaches(f.reader, map[*resource]bool{}) {
			f.reader.need(f.writer)
		}
	}
	if err := c.sort(); err != nil {
		return err
	}
	position := make([]int, len(c.order))
	for i, r := range c.order {
		position[r.index] = i
	}
	for _, f := range feeds {
		if position[f.writer.index] < position[f.reader.index] {
			f.writer.feeds = true
			f.reader.need(f.writer)
		}
	}
	c.assignLevels()
	c.readsStatus = c.readsStatus || readStatus(c.environment.Flows()) ||
		slices.ContainsFunc(c.resources, func(r *resource) bool { return readStatus(r.patches.Flows()) })
	return nil
}

var statusPath = fieldpath.Fields("status")

func readStatus(flows []patch.Flow) bool {
	return slices.ContainsFunc(flows, func(f patch.Flow) bool {
		return f.From == patch.Composite && slices.ContainsFunc(f.Reads, statusPath.Overlaps)
	})
}

// feed is a patch that takes a value from the writer's live object to where a patch of the reader finds it.
type feed struct {
	writer, reader *resource
	flow           patch.Flow
}

func (c *compiler) feeds() []feed {
	// readers holds the index of each resource under what its patches read, by place.
	var readers [patch.Resource + 1]fieldpath.Tree[int]
	for _, r := range c.resources {
		for _, f := range r.patches.Flows() {
			for _, path := range f.Reads {
				readers[f.From].Add(path, r.index)
			}
		}
	}
	var all []feed
	for _, writer := range c.resources {
		for _, written := range writer.patches.Flows() {
			if written.From != patch.Resource {
				continue
			}
			found := readers[written.To].Overlapping(written.Write)
			slices.Sort(found)
			for _, i := range slices.Compact(found) {
				all = append(all, feed{writer, c.resources[i], written})
			}
		}
	}
	return all
}

func (r *resource) reaches(target *resource, seen map[*resource]bool) bool {
	if r == target || seen[r] {
		return r == target
	}
	seen[r] = true
	return slices.ContainsFunc(r.needs, func(other *resource) bool { return other.reaches(target, seen) })
}

// sort keeps the order of the composition, except that each resource comes after those it needs.
func (c *compiler) sort() error {
	c.order = nil
	done, open := make([]bool, len(c.resources)), []*resource(nil)
	var visit func(r *resource) error
	visit = func(r *resource) error {
		if done[r.index] {
			return nil
		}
		if i := slices.Index(open, r); i >= 0 {
			return within(r.Name, cycleError(open[i:]))
		}
		open = append(open, r)
		for _, other := range r.needs {
			if err := visit(other); err != nil {
				return err
			}
		}
		open, done[r.index], c.order = open[:len(open)-1], true, append(c.order, r)
		return nil
	}
	for _, r := range c.resources {
		if err := visit(r); err != nil {
			return err
		}
	}
	return nil
}

func cycleError(cycle []*resource) error {
	if len(cycle) == 1 {
		return errors.New("needs itself, which is a cycle; in readyWhen, its live object is self")
	}
	var names []string
	for _, r := range cycle {
		names = append(names, r.Name)
	}
	return fmt.Errorf("is in a cycle: %s -> %s; remove one of these references or dependsOn entries", strings.Join(names, " -> "), names[0])
}

// goesFirst says whether other objects may live in, or be of, an object of the kind.
func goesFirst(kind schema.GroupVersionKind) bool {
	return kind.GroupKind() == manifest.NamespaceKind.GroupKind() || kind.GroupKind() == manifest.CRDKind.GroupKind()
}

// assignLevels puts each object above all that it needs, and above every Namespace and CRD that does not need it.
func (c *compiler) assignLevels() {
	l := leveler{first: map[*resource]bool{}, all: map[*resource]bool{}}
	// First come the Namespaces and CRDs that need nothing but each other, then the rest of them, then everything else.
	pure := map[*resource]bool{}
	for _, r := range c.order {
		if slices.ContainsFunc(r.kinds, goesFirst) && !slices.ContainsFunc(r.needs, func(other *resource) bool { return !pure[other] }) {
			l.placeFirst(r)
			pure[r] = r.onlyFirst()
		}
	}
	for _, r := range c.order {
		if slices.ContainsFunc(r.kinds, goesFirst) {
			l.placeFirst(r)
		}
	}
	for _, r := range c.order {
		l.place(r)
	}
}

func (r *resource) onlyFirst() bool {
	return !slices.ContainsFunc(r.kinds, func(kind schema.GroupVersionKind) bool { return !goesFirst(kind) })
}

type leveler struct {
	// first and all hold the resources that have their firstLevel, and their level.
	first, all map[*resource]bool
	// floor is above the Namespaces and CRDs that have a level so far.
	floor int32
}

func (l *leveler) placeFirst(r *resource) {
	if l.first[r] {
		return
	}
	l.first[r] = true
	for _, other := range r.needs {
		l.place(other)
		r.firstLevel = max(r.firstLevel, other.level+1)
	}
	if slices.ContainsFunc(r.kinds, goesFirst) {
		l.floor = max(l.floor, r.firstLevel+1)
	}
}

func (l *leveler) place(r *resource) {
	if l.all[r] {
		return
	}
	l.all[r] = true
	l.placeFirst(r)
	if r.level = r.firstLevel; !r.onlyFirst() {
		r.level = max(r.level, l.floor)
	}
}
