package diff

import (
	"slices"

	"hubsync.dev/hubsync/hub/claims"
	"hubsync.dev/hubsync/sync/manifest"
)

// part is why a job is done.
type part int

const (
	// affected is in the files, or is sent something new.
	affected part = iota
	// follower refers to a claim that is affected, and is shown if that changes it.
	follower
	// backdrop is referred to. It is only there for the others to be rendered.
	backdrop
)

// withReferences adds to one member's jobs the claims that refer to them and those that they refer to, and puts each after its targets.
func withReferences(jobs []*job, member string, ids []manifest.ID, before, after map[manifest.ID]*claims.Forecast) (ordered []*job) {
	byID, named, followers := map[manifest.ID]*job{}, map[string]manifest.ID{}, map[string][]manifest.ID{}
	for _, id := range ids {
		if f := after[id]; f != nil && f.Members[member].Bundle != nil {
			named[f.Composite] = id
			for _, target := range f.Refers {
				followers[target] = append(followers[target], id)
			}
		}
	}
	for _, j := range jobs {
		byID[j.id] = j
	}
	add := func(id manifest.ID, why part) *job {
		byID[id] = &job{id: id, after: after[id].Members[member], part: why}
		if was := before[id]; was != nil {
			byID[id].before = was.Members[member]
		}
		return byID[id]
	}
	for i := 0; i < len(jobs); i++ {
		for _, id := range followers[after[jobs[i].id].Composite] {
			if byID[id] == nil {
				jobs = append(jobs, add(id, follower))
			}
		}
	}
	visited := map[manifest.ID]bool{}
	var visit func(*job)
	visit = func(j *job) {
		if visited[j.id] {
			return
		}
		visited[j.id] = true
		targets := after[j.id].Refers
		if was := before[j.id]; was != nil {
			targets = slices.Concat(targets, was.Refers)
		}
		for _, target := range targets {
			if id, here := named[target]; here && byID[id] == nil {
				visit(add(id, backdrop))
			} else if here {
				visit(byID[id])
			}
		}
		ordered = append(ordered, j)
	}
	for _, j := range jobs {
		visit(j)
	}
	return ordered
}

// shown reports whether a job has something to say.
func (j *job) shown() bool {
	return j.part == affected || (j.part == follower && len(j.result.Changes)+len(j.result.Notes) > 0)
}
