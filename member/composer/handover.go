package composer

import (
	"context"
	"slices"
	"time"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
)

// heirRetry is how often a template looks whether its heir has answered. That takes no request.
const heirRetry = 250 * time.Millisecond

// want says in the status that this composite renders an object which another has.
func (p *pass) want(ref manifest.Ref) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wanted = append(p.wanted, ref.ID().Encode())
}

// wantIfTaken is for a template's item that is not applied yet, and so has met no conflict.
func (p *pass) wantIfTaken(it item) {
	if p.live.GVK != v1alpha1.TemplateInstanceKind || it.policy.paused {
		return
	}
	// A kind that cannot be watched yet has its error reported when the item's turn comes.
	if other, _ := p.watches.Get(composite.Managed(it.ref.GroupVersionKind, p.Hub), it.ref.Namespace, it.ref.Name); other != nil && other.Owner() != p.owner {
		p.want(it.ref)
	}
}

// heirs maps each object that other templates wait for to their instances.
func (p *pass) heirs() map[string][]string {
	if p.live.GVK != v1alpha1.TemplateInstanceKind {
		return nil
	}
	heirs := map[string][]string{}
	for _, other := range p.store.List() {
		if doc, err := composite.Read(other); err == nil && other.UID != p.live.UID && !other.Deleting() {
			for _, wanted := range doc.Status.Hubsync.Wanted {
				heirs[wanted] = append(heirs[wanted], other.ID().Encode())
			}
		}
	}
	return heirs
}

// handOver gives other templates the entries that they wait for. It is done only once they have seen that:
// with those objects they may render more of ours, so until then nothing must be deleted.
func (p *pass) handOver(ctx context.Context, entries []entry) (done bool, err error) {
	if len(entries) == 0 {
		return true, nil
	}
	heirs, done := p.heirs(), true
	for _, e := range entries {
		waiting := heirs[e.ref.ID().Encode()]
		if len(waiting) == 0 {
			continue
		}
		store, live, err := p.find(ctx, e)
		switch {
		case err != nil:
		case live == nil || live.Deleting():
			continue
		case p.own.Owns(live, p.owner, e.uid):
			err = p.applierFor(e.ref).HandOver(ctx, store, live, p.live.UID, slices.Min(waiting))
		case !slices.Contains(waiting, live.Owner()):
			continue
		}
		if done = false; err == nil {
			err = problem.New(v1alpha1.ReasonWaiting, "%s is being handed over to another template", e.ref).After(heirRetry)
		}
		if err := p.settle(e.resource, e.ref, err); err != nil {
			return false, err
		}
	}
	return done, nil
}
