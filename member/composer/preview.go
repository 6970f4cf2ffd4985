package composer

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/render"
	"hubsync.dev/hubsync/sync/watch"
	"hubsync.dev/hubsync/sync/work"
)

// Preview composes the composites that it is asked to, and no others. It writes as a Composer does,
// so its cache must have a client that only pretends to.
type Preview struct {
	composer *Composer
	rendered func([]*render.Object) error
}

// Finding is something that would keep a resource from being applied or removed.
type Finding struct {
	v1alpha1.BlockingResource
	// Failure is true unless time or an approval mends it.
	Failure bool `json:"failure,omitempty"`
}

// NewPreview returns a preview that shows rendered each rendering, before anything is done with it.
func NewPreview(cache *watch.Cache, hub string, rendered func([]*render.Object) error) *Preview {
	c := New(cache, Options{Hub: hub, Workers: 1, Load: &work.Load{}})
	c.index.Start()
	return &Preview{composer: c, rendered: rendered}
}

// Compose gives a composite, and those nested in it, one pass. After problem.ErrPending it is to be called again.
func (v *Preview) Compose(ctx context.Context, id manifest.ID) ([]Finding, error) {
	c := v.composer
	if err := c.index.Err(); meta.IsNoMatchError(err) || apierrors.IsTooManyRequests(err) {
		return nil, fmt.Errorf("%s: %w", err.Error(), problem.ErrPending) // a CRD is only just established
	} else if err != nil {
		return nil, err
	}
	store := c.index.Store(id.GroupKind)
	var live *kube.Object
	if store != nil {
		live = store.Get("", id.Name)
	}
	if live == nil {
		return nil, nil
	}
	p, err := c.newPass(store, live, c.loadUnwritten(id))
	if err != nil {
		return nil, err
	}
	defer p.watches.Keep()
	if live.Deleting() {
		err = p.tearDown(ctx)
	} else {
		err = v.compose(ctx, p)
	}
	if p.released {
		return nil, nil
	}
	if errors.Is(err, problem.ErrPending) {
		c.keep(id, p.unfinished(), nil)
		return nil, err
	}
	p.fail("", manifest.Ref{}, err)
	c.report(p)
	if _, err := c.writeStatus(ctx, id); err != nil {
		return nil, err
	}
	var findings []Finding
	for _, f := range p.findings {
		if f.Reason != v1alpha1.ReasonNotReady {
			findings = append(findings, Finding{f.BlockingResource, f.failure && f.Reason != v1alpha1.ReasonRemovalHeld})
		}
	}
	for _, e := range p.inventory.sorted() {
		if c.index.Store(e.ref.GroupKind()) != nil && p.binding.Depth < MaxDepth {
			nested, err := v.Compose(ctx, e.ref.ID())
			if err != nil {
				return nil, err
			}
			findings = append(findings, nested...)
		}
	}
	return findings, nil
}

// compose is pass.compose for a member on which nothing ever turns ready: no resource waits for that.
func (v *Preview) compose(ctx context.Context, p *pass) error {
	recipe, err := p.recipe()
	if err != nil {
		return err
	}
	p.previewed = func(objects []*render.Object) error {
		for _, o := range objects {
			o.Unready = ""
		}
		return v.rendered(objects)
	}
	return p.composeBy(ctx, recipe)
}
