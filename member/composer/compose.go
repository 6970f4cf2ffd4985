package composer

import (
	"context"
	"errors"
	"slices"
	"sync"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/render"
)

// round is the applying that one pass does, over as many renderings as that takes.
type round struct {
	*pass
	recipe *recipe
	// nested counts the nested composites of the latest rendering.
	nested int

	mu sync.Mutex
	// seen holds the live object, or nil, of each item that has had its turn.
	seen map[manifest.ID]*kube.Object
	// behind names the resources that are not applied as rendered.
	behind map[string]bool
	// failed is true if a write was refused, and outdated if one has changed what the rendering read.
	failed, outdated bool
}

// compose renders, applies, prunes and observes.
func (p *pass) compose(ctx context.Context) error {
	recipe, err := p.recipe()
	if err != nil {
		return errors.Join(p.sweep(ctx, nil), err)
	}
	return p.composeBy(ctx, recipe)
}

func (p *pass) composeBy(ctx context.Context, recipe *recipe) error {
	p.readsStatus = recipe.ReadsStatus()
	if err := p.sweep(ctx, recipe.Kinds()); err != nil {
		return err
	}
	in, err := p.input(ctx, recipe)
	if err != nil {
		return err
	}
	in.Live = observer{pass: p, ctx: ctx, recipe: recipe}

	r := &round{pass: p, recipe: recipe, seen: map[manifest.ID]*kube.Object{}, behind: map[string]bool{}, outdated: true}
	var out *render.Output
	var items []item
	for r.outdated {
		if out, err = recipe.Render(in); err != nil {
			return renderError(err)
		}
		if p.previewed != nil {
			if err := p.previewed(out.Objects); err != nil {
				return err
			}
		}
		if items, err = p.items(ctx, recipe, out); err != nil {
			return err
		}
		if err := r.applyAll(ctx, items); err != nil {
			return err
		}
	}
	r.observe(items, out)
	if err := r.summarize(ctx, in, out); err != nil {
		return err
	}
	return r.prune(ctx, out)
}

func renderError(err error) error {
	if _, explained := errors.AsType[*problem.Problem](err); explained || errors.Is(err, problem.ErrPending) {
		return err
	}
	return problem.New(v1alpha1.ReasonRenderFailed, "%v", err)
}

// applyAll gives each item its turn, level by level, and stops after a level that has outdated the rendering.
func (r *round) applyAll(ctx context.Context, items []item) error {
	r.outdated = false
	r.nested = len(slices.DeleteFunc(slices.Clone(items), func(it item) bool { return !r.nests(it.ref.GroupKind()) }))
	due := slices.DeleteFunc(slices.Clone(items), func(it item) bool { _, done := r.seen[it.ref.ID()]; return done })
	// What can be told without a request stops the pass before its first write.
	intents := make([]*apply.Intent, len(items))
	for _, it := range due {
		var err error
		if intents[it.place], err = r.intent(it, nil); err != nil {
			return err
		}
	}
	for _, level := range levels(due, func(it item) int32 { return it.Level }) {
		err := each(level, func(it item) error {
			live, wrote, err := r.applyOne(ctx, it, intents[it.place])
			r.record(it, live, wrote, problem.From(err, v1alpha1.ReasonApplyFailed))
			return r.settle(it.Resource.Name, it.ref, err)
		})
		if err != nil || r.outdated {
			return err
		}
	}
	return nil
}

func (r *round) record(it item, live *kube.Object, wrote bool, fault *problem.Problem) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seen[it.ref.ID()] = live; wrote && live != nil {
		r.echoes.wrote(live)
	}
	r.outdated = r.outdated || (wrote && r.recipe.Observes(it.Resource.Name))
	if fault != nil && fault.Reason != v1alpha1.ReasonFieldFight {
		r.seen[it.ref.ID()], r.behind[it.Resource.Name] = nil, true
		r.failed = r.failed || fault.Reason != v1alpha1.ReasonWaiting
	}
}

// blockedBy names a resource that an item depends on, and that is not ready as it is now rendered.
func (r *round) blockedBy(it item) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range it.Resource.DependsOn {
		if r.behind[name] {
			return name
		}
	}
	return it.Unready
}

// observe notes what is not ready.
func (r *round) observe(items []item, out *render.Output) {
	for _, it := range items {
		live := r.seen[it.ref.ID()]
		if live == nil {
			continue
		}
		if r.nests(it.ref.GroupKind()) {
			report := composite.ReportOf(live)
			r.hold(report.Held...)
			if report.Digest == live.Digest() && !report.Synced {
				r.note(it.Resource.Name, it.ref, problem.New(report.Reason, "%s: %s", it.ref, report.Message))
				continue
			}
		}
		if ready, message := it.Ready(live.Content); !ready {
			r.note(it.Resource.Name, it.ref, problem.New(v1alpha1.ReasonNotReady, "%s is not ready: %s", it.ref, message))
		}
	}
	for _, wait := range out.Waiting {
		r.note(wait.Resource, manifest.Ref{}, problem.New(v1alpha1.ReasonWaiting, "%s", wait.Reason))
	}
}

// summarize works out the status fields, and publishes the connection details.
func (r *round) summarize(ctx context.Context, in render.Input, out *render.Output) error {
	summary, err := r.recipe.Summarize(in, out)
	if errors.Is(err, problem.ErrPending) {
		return err
	}
	r.fields = summary.Status
	ref := r.connectionSecret()
	if err != nil {
		r.fail("", manifest.Ref{}, renderError(err))
		r.seen[ref.ID()] = nil // what was published stays
		return nil
	}
	if r.published = ""; !r.binding.Connection || len(summary.Connection) == 0 {
		return nil
	}
	secret := &render.Object{Resource: &v1alpha1.Resource{Name: connectionResource}, Ref: ref, TrustedNamespace: true, Manifest: apply.Secret(ref.Namespace, ref.Name, summary.Connection)}
	it := item{Object: secret, ref: ref, policy: policyOf(secret.Resource), place: len(out.Objects)}
	intent, err := r.intent(it, nil)
	var live *kube.Object
	if err == nil {
		live, _, err = r.applyOne(ctx, it, intent)
	}
	if live != nil {
		r.published = live.ResourceVersion
	}
	r.seen[ref.ID()] = nil
	return r.settle(connectionResource, ref, err)
}

// connectionResource stands in the inventory for the Secret with the connection details.
const connectionResource = "(connection details)"

func (p *pass) connectionSecret() manifest.Ref {
	return manifest.Ref{GroupVersionKind: manifest.SecretKind, Namespace: v1alpha1.SystemNamespace, Name: composite.ConnectionSecret(p.live.ID())}
}

// applierFor returns who writes an object.
func (p *pass) applierFor(ref manifest.Ref) apply.Applier {
	if ref.Namespace == v1alpha1.SystemNamespace && ref == p.connectionSecret() {
		return p.own
	}
	return p.delegate
}
