package claims

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/catalog"
	"hubsync.dev/hubsync/hub/members"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
)

// errRefreshing means that the catalog is about to change, which has everything planned again.
var errRefreshing = fmt.Errorf("the catalog is changing: %w", problem.ErrPending)

// recheck is the wait of a plan that depends on other plans. Looking again takes no request.
const recheck = 250 * time.Millisecond

// planning is one round of planning for one subject.
type planning struct {
	*Controller
	*subject
	view    *catalog.View
	fleet   *members.Fleet
	watches *watch.Pass[manifest.ID]

	previous *intention
	answers  map[string]outcome
	// unscanned is true until every member has been asked whether it holds the composite.
	unscanned bool
	// unresolved is true if the claim has a reference whose target is not known.
	unresolved  bool
	specRefused int64

	next     *intention
	decision v1alpha1.Decision
	// filled holds the composition fields to write into the claim's spec.
	filled v1alpha1.CompositionChoice
	again  time.Duration
}

// plan works out what each member should have of one object, records that, and hands it to the members.
func (c *Controller) plan(ctx context.Context, id manifest.ID) (time.Duration, error) {
	k, o, err := c.find(id)
	if err != nil {
		return 0, err
	}
	if o == nil || o.Deleting() && !slices.Contains(o.Finalizers, v1alpha1.FinalizerSync) {
		c.drop(id)
		return 0, nil
	}
	p, err := c.newPlanning(k, o)
	if err != nil {
		return 0, err
	}
	if o.Deleting() {
		err = p.finalize(ctx)
	} else {
		err = p.sync(ctx)
	}
	// A claim that is at fault, or on its way out, still refers to what it did.
	if err != nil || p.next.fault != nil {
		p.watches.Keep()
	} else {
		p.watches.End()
	}
	if errors.Is(err, problem.ErrPending) {
		return problem.Sooner(p.again, apply.RetryOf(err)), nil
	}
	if err != nil {
		return 0, err
	}
	plan := c.publish(id, p.next)
	plan.mu.Lock()
	defer plan.mu.Unlock()
	plan.specRefused = p.specRefused
	return p.again, nil
}

func (c *Controller) newPlanning(k *kind, o *kube.Object) (*planning, error) {
	fleet, err := c.Members.Fleet()
	if err != nil {
		return nil, err
	}
	view := c.Catalog.View()
	s, err := c.newSubject(k, o, view)
	if err != nil {
		return nil, err
	}
	p := &planning{Controller: c, subject: s, view: view, fleet: fleet, watches: c.holds.Begin(o.ID()), decision: s.recorded, unscanned: true}
	old := c.planOf(o.ID())
	if p.previous, p.answers = old.snapshot(); p.previous.uid == o.UID {
		old.mu.Lock()
		p.unscanned, p.specRefused, old.rescan = old.rescan, old.specRefused, false
		old.mu.Unlock()
	} else {
		p.previous, p.answers = &intention{}, nil
	}
	p.next = &intention{
		uid: o.UID, generation: o.Generation, deleting: o.Deleting(), fleet: fleet, composite: s.composite.ID(),
		required: s.spec.RequiredForPlacement && !o.Deleting(), targets: map[string]*target{},
	}
	return p, nil
}

// sync plans an object that is not being deleted.
func (p *planning) sync(ctx context.Context) error {
	if ref := p.spec.WriteConnectionSecretToRef; ref != nil && !p.isTemplate() {
		p.next.connection, p.next.connectionKeys = ref.Name, p.definition.Spec.ConnectionSecretKeys
	}
	references, err := p.references()
	if err = p.stopFor(err); err != nil {
		return err
	}
	// Under a rollout each member has a recipe of its own, and a fault of one is not that of the others.
	common, err := p.recipe(ctx, nil)
	if len(common.releases) == 0 || errors.Is(err, problem.ErrPending) {
		if err = p.stopFor(err); err != nil {
			return err
		}
	}
	if p.order.Paused {
		p.next.fault = problem.New(v1alpha1.ReasonPaused, "paused by the annotation %s; remove it to go on", v1alpha1.AnnotationPaused)
	}
	placed, err := p.place(ctx, references)
	if err != nil {
		return err
	}
	p.leave(placed)
	recipes, err := p.recipes(ctx, common, placed.Chosen)
	if err != nil {
		return err
	}
	asked := p.check(recipes, references)
	// Members are recorded before anything is sent to them.
	if err := p.record(ctx); err != nil {
		return err
	}
	p.assign(recipes, references)
	if maps.Copy(p.next.targets, asked); len(common.releases) > 0 {
		p.noteEdit()
	}
	return nil
}

// stopFor makes a Problem the reason to deliver nothing, and returns any other error.
func (p *planning) stopFor(err error) error {
	if err == nil || errors.Is(err, problem.ErrPending) || apierrors.IsConflict(err) {
		return err
	}
	fault := problem.From(err, v1alpha1.ReasonApplyFailed)
	p.next.fault, p.again = cmp.Or(p.next.fault, fault), problem.Sooner(p.again, fault.Retry)
	return nil
}

// record writes the finalizer, the decision and the composition fields that were chosen for the claim, all at once.
func (p *planning) record(ctx context.Context) error {
	text, err := json.Marshal(p.decision)
	if err != nil {
		return err
	}
	metadata := map[string]any{}
	if !slices.Contains(p.Finalizers, v1alpha1.FinalizerSync) {
		metadata["finalizers"] = append(slices.Clone(p.Finalizers), v1alpha1.FinalizerSync)
	}
	if cmp.Or(p.Annotations[v1alpha1.AnnotationDecision], "{}") != string(text) {
		metadata["annotations"] = map[string]any{v1alpha1.AnnotationDecision: string(text)}
	}
	patch := map[string]any{"metadata": metadata}
	fill := p.filled != v1alpha1.CompositionChoice{} && p.specRefused != p.Generation
	if fill {
		if patch["spec"], err = kube.ToManifest(&p.filled); err != nil {
			return err
		}
	}
	if len(metadata) == 0 && !fill {
		return nil
	}
	metadata["resourceVersion"] = p.ResourceVersion
	written, err := p.Watches.Client.Send(ctx, p.Ref(), kube.Patch{Type: types.MergePatchType, Manager: v1alpha1.HubFieldManager}, patch)
	// A schema's rule or a policy may forbid changing the spec. The choice is then made anew each time.
	if fill && (apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err)) {
		p.specRefused = p.Generation
		return p.record(ctx)
	}
	if apierrors.IsNotFound(err) {
		return problem.ErrPending
	} else if err != nil {
		return err
	}
	p.Load.Delivered()
	p.kind.store.Wrote(written)
	p.Object, p.next.generation, p.filled = written, written.Generation, v1alpha1.CompositionChoice{}
	return nil
}
