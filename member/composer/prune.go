package composer

import (
	"context"
	"errors"
	"slices"

	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/render"
)

// prune disposes of what is no longer rendered. It waits until all that replaces it could be applied.
func (r *round) prune(ctx context.Context, out *render.Output) error {
	if r.failed {
		return nil
	}
	unwanted := slices.DeleteFunc(r.inventory.sorted(), func(e entry) bool { return r.mayWant(e, out) })
	if len(unwanted) > 0 {
		if err := r.confirm(ctx); err != nil {
			return err
		}
	}
	return r.dispose(ctx, unwanted)
}

// mayWant reports whether an object is rendered, or may be once more is known.
func (r *round) mayWant(e entry, out *render.Output) bool {
	if _, wanted := r.seen[e.ref.ID()]; wanted || r.behind[e.resource] || slices.Contains(out.Undecided, e.resource) {
		return true
	}
	if r.recipe.resources[e.resource] {
		return false
	}
	// Its id has changed or, after a crash, is not known. So it may be the object of a resource that has not been rendered.
	renders := func(resource string) bool { return r.recipe.Renders(resource, e.ref.GroupKind()) }
	return slices.ContainsFunc(out.Waiting, func(w render.Wait) bool { return renders(w.Resource) }) ||
		(e.resource == "" && slices.ContainsFunc(out.Undecided, renders))
}

// confirm reads the composite again, once for each spec that has something deleted. Just after its CRD has changed a watch
// shows it without the new fields, and a composer that did not write that CRD may not have heard of the change yet.
func (p *pass) confirm(ctx context.Context) error {
	p.checked.mu.Lock()
	defer p.checked.mu.Unlock()
	if p.checked.confirmed == specOf(p.live) {
		return nil
	}
	if err := p.store.Err(); errors.Is(err, problem.ErrPending) {
		return apply.ErrStale // it is being filled again
	} else if err != nil {
		return apply.Explain(p.live.Ref(), err)
	}
	current, err := p.cache.Client.Get(ctx, p.live.Ref())
	switch {
	case err != nil:
		return apply.Explain(p.live.Ref(), err)
	case current == nil || current.ResourceVersion != p.live.ResourceVersion:
		return apply.ErrStale
	case !current.SameBody(p.live):
		p.cache.Redefined(p.live.GVK.GroupKind())
		return apply.ErrStale
	}
	p.checked.confirmed = specOf(p.live)
	return nil
}
