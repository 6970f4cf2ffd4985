// Package revisions checks each Composition and ClusterTemplate, and keeps a CompositionRevision of each valid content.
package revisions

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/catalog"
	"hubsync.dev/hubsync/hub/conditions"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
	"hubsync.dev/hubsync/sync/work"
)

// Options configure the controllers.
type Options struct {
	Hub     string
	Watches *watch.Cache
	Catalog *catalog.Catalog
	// InUse returns the names of the revisions that claims and templates use.
	InUse func() (map[string]bool, error)
}

type reconciler struct {
	Options
	kind     string
	client   client.Client
	reporter conditions.Reporter
	holds    *watch.Holds[string]
	waker    work.Waker

	// checked holds what each Composition's status was last worked out from.
	checked sync.Map // of string to checkedAgainst
	// outgrown names the sources that have had a new revision, or were deleted, and whose history is yet to be cut.
	// A hub that only starts, or is being restored, cuts none.
	outgrown sync.Map
}

type checkedAgainst struct {
	kind       v1alpha1.TypeRef
	definition *catalog.Definition
	rollout    *catalog.Rollout
}

// Setup adds a controller for each kind of source.
func Setup(mgr ctrl.Manager, options Options) error {
	for kind, object := range map[string]client.Object{v1alpha1.SourceComposition: &v1alpha1.Composition{}, v1alpha1.SourceTemplate: &v1alpha1.ClusterTemplate{}} {
		r := &reconciler{Options: options, kind: kind, client: mgr.GetClient(), reporter: conditions.NewReporter(mgr)}
		r.holds = watch.NewHolds(options.Watches, r.waker.Wake, nil)
		options.Catalog.OnChange(r.definitionsChanged)
		err := ctrl.NewControllerManagedBy(mgr).
			Named(strings.ToLower(kind)+"-revisions").
			For(object, builder.WithPredicates(predicate.Or[client.Object](
				predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}, predicate.NewPredicateFuncs(hasOwnStatus),
				predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return hadRollout(e.ObjectOld) != hadRollout(e.ObjectNew) }}))).
			Watches(&v1alpha1.CompositionRevision{}, handler.EnqueueRequestsFromMapFunc(r.sourceOf)).
			WatchesRawSource(&r.waker).
			WithOptions(controller.Options{MaxConcurrentReconciles: 2}).
			Complete(r)
		if err != nil {
			return err
		}
	}
	return nil
}

// hasOwnStatus tells a Composition from a template, whose status is written elsewhere and often.
func hasOwnStatus(o client.Object) bool {
	_, ok := o.(*v1alpha1.Composition)
	return ok
}

func (r *reconciler) sourceOf(_ context.Context, o client.Object) []ctrl.Request {
	if source := o.(*v1alpha1.CompositionRevision).Spec.Source; source.Kind == r.kind {
		return []ctrl.Request{{Name: source.Name}}
	}
	return nil
}

func (r *reconciler) definitionsChanged() {
	view := r.Catalog.View()
	r.checked.Range(func(name, value any) bool {
		c, key := value.(checkedAgainst), v1alpha1.Source{Kind: r.kind, Name: name.(string)}
		if view.Definition(c.kind.GroupVersionKind().GroupKind()) != c.definition || view.Rollouts[key] != c.rollout {
			r.waker.Wake(name.(string))
		}
		return true
	})
}

// Reconcile makes sure that a source's content has the last revision, and publishes its history.
func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	pass := r.holds.Begin(req.Name)
	defer pass.End()
	s, err := r.get(ctx, req.NamespacedName)
	if client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	history, listErr := r.history(ctx, s.key)
	if errors.Is(listErr, problem.ErrPending) {
		return ctrl.Result{RequeueAfter: apply.RetryOf(listErr)}, nil
	} else if listErr != nil {
		return ctrl.Result{}, listErr
	}
	if apierrors.IsNotFound(err) {
		if r.checked.Delete(req.Name); r.Catalog.View().Sources[s.key] != nil {
			r.outgrown.Store(req.Name, true)
			r.Catalog.SetSource(s.key, nil)
		}
		return r.trim(ctx, req.Name, history, 0)
	}

	history, err = r.revise(ctx, pass, s, history)
	if errors.Is(err, problem.ErrPending) {
		return ctrl.Result{RequeueAfter: apply.RetryOf(err)}, nil
	}
	fault := problem.From(err, v1alpha1.ReasonApplyFailed)
	entry := s.entry(history, fault)
	r.publish(entry)
	if err := r.report(ctx, s, entry); err != nil {
		return ctrl.Result{}, err
	}
	if fault != nil {
		return ctrl.Result{RequeueAfter: fault.Retry}, nil
	}
	if rollout := r.Catalog.View().Rollouts[s.key]; rollout != nil && rollout.Missing {
		return ctrl.Result{}, nil // it may need any of them
	}
	return r.trim(ctx, req.Name, history, 1+int(ptr.Deref(s.RevisionHistoryLimit, 0)))
}

func (r *reconciler) publish(entry *catalog.Source) {
	old := r.Catalog.View().Sources[entry.Source]
	if old == nil || old.UID != entry.UID || old.Generation != entry.Generation || old.HadRollout != entry.HadRollout || !maps.Equal(old.Labels, entry.Labels) ||
		!slices.Equal(old.Revisions, entry.Revisions) || !equality.Semantic.DeepEqual(old.Fault, entry.Fault) {
		r.Catalog.SetSource(entry.Source, entry)
	}
}

func (r *reconciler) report(ctx context.Context, s source, entry *catalog.Source) error {
	old, ok := s.Object.(*v1alpha1.Composition)
	if !ok {
		return nil
	}
	changed := old.DeepCopy()
	changed.Status.ObservedGeneration = old.Generation
	if latest := entry.Latest(); latest != nil {
		changed.Status.Revision = latest.Name
	}
	fault := entry.Fault
	if rollout := r.Catalog.View().Rollouts[s.key]; fault == nil && s.Rollout != nil && rollout != nil && rollout.Generation == old.Generation {
		if fault = rollout.Fault; fault == nil && rollout.Stopped != "" {
			fault = problem.New(v1alpha1.ReasonRolloutStopped, "the rollout is %s: %s", rollout.Phase, rollout.Stopped)
		}
	}
	conditions.Set(&changed.Status.Conditions, v1alpha1.ConditionReady, old.Generation, fault)
	return r.reporter.Write(ctx, old, changed, old.Status.Conditions, changed.Status.Conditions)
}
