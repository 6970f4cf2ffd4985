package claims

import (
	"slices"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/work"
)

// Orphans implements members.Usage.
func (c *Controller) Orphans(member string) (first []string, count int, err error) {
	l := c.linkTo(member)
	if l == nil {
		return nil, 0, problem.ErrPending
	}
	owners, count, err := l.transport.Owners()
	if err != nil {
		return nil, 0, err
	}
	for _, owner := range owners {
		_, o, err := c.find(owner)
		switch {
		case err != nil:
			return nil, 0, err
		case o == nil:
			first = append(first, owner.String())
		case c.planOf(owner).target(member) == nil:
			l.queue.Add(owner, work.Background)
		}
	}
	slices.Sort(first)
	return first[:min(len(first), deliver.MaxOrphans)], count + len(first), nil
}

// everySubject calls visit with each claim and template, or says why they are not all known.
func (c *Controller) everySubject(visit func(*kube.Object)) error {
	if !c.loaded.Load() {
		return problem.ErrPending
	}
	for _, k := range c.allKinds() {
		if err := k.store.Err(); err != nil {
			return err
		}
		for _, o := range k.store.List() {
			visit(o)
		}
	}
	return nil
}

// Placed implements members.Usage.
func (c *Controller) Placed(member string) (names []string, err error) {
	fleet, err := c.Members.Fleet()
	if err != nil {
		return nil, err
	}
	err = c.everySubject(func(o *kube.Object) {
		// An object that is being deleted no longer writes its record, so its plan counts.
		intention, _ := c.planOf(o.ID()).snapshot()
		if intention.targets[member] != nil || (records(decisionOf(o), member) && (!o.Deleting() || (intention.fleet != fleet && slices.Contains(o.Finalizers, v1alpha1.FinalizerSync)))) {
			names = append(names, o.Ref().String())
		}
	})
	slices.Sort(names)
	return names, err
}

// RevisionsInUse names the revisions that claims and templates have, are pinned to or are being given.
func (c *Controller) RevisionsInUse() (map[string]bool, error) {
	used, unplanned := map[string]bool{}, false
	view := c.Catalog.View()
	for key, source := range view.Sources {
		unplanned = unplanned || (source.Rollout != nil && view.Rollouts[key] == nil)
	}
	for _, rollout := range view.Rollouts {
		for _, name := range rollout.Kept {
			used[name] = true
		}
	}
	err := c.everySubject(func(o *kube.Object) {
		intention, answers := c.planOf(o.ID()).snapshot()
		unplanned = unplanned || (intention.generation != o.Generation && !o.Deleting())
		used[decisionOf(o).Revision] = true
		for _, name := range intention.revisions {
			used[name] = true
		}
		for _, answer := range answers {
			used[answer.Revision] = true
		}
	})
	if err == nil && unplanned {
		err = problem.ErrPending
	}
	return used, err
}
