// Package definitions serves the claim kind of each ClaimDefinition on the hub.
package definitions

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/catalog"
	"hubsync.dev/hubsync/hub/conditions"
	"hubsync.dev/hubsync/hub/conversion"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
	"hubsync.dev/hubsync/sync/work"
)

// Options configure the controller.
type Options struct {
	Hub     string
	Watches *watch.Cache
	Catalog *catalog.Catalog
	Webhook *conversion.Server
}

type reconciler struct {
	Options
	client   client.Client
	reporter conditions.Reporter
	// keeper applies the last accepted CRD. It has a history of its own, so that applier remembers what was refused.
	applier, keeper apply.Applier
	sightings       sync.Map // by definition
	holds           *watch.Holds[string]
	waker           work.Waker
}

// Setup adds the controller of ClaimDefinitions.
func Setup(mgr ctrl.Manager, options Options) error {
	r := &reconciler{
		Options: options, client: mgr.GetClient(), reporter: conditions.NewReporter(mgr),
		applier: apply.OnHub(options.Watches.Client, options.Hub),
		keeper:  apply.OnHub(options.Watches.Client, options.Hub),
	}
	r.holds = watch.NewHolds(options.Watches, r.waker.Wake, func(before, after *kube.Object) { composite.Redefine(options.Watches, before, after) })
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.ClaimDefinition{}).
		WatchesRawSource(&r.waker).
		WithOptions(controller.Options{MaxConcurrentReconciles: 4}).
		Complete(r)
}

func idOf(def *v1alpha1.ClaimDefinition) manifest.ID {
	return manifest.ID{GroupKind: v1alpha1.GroupVersion.WithKind("ClaimDefinition").GroupKind(), Name: def.Name}
}

// Reconcile serves a definition, publishes it, and lets it go once it has no claims.
func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	pass := r.holds.Begin(req.Name)
	defer pass.End()
	def := &v1alpha1.ClaimDefinition{}
	if err := r.client.Get(ctx, req.NamespacedName, def); apierrors.IsNotFound(err) {
		r.sightings.Delete(req.Name)
		r.Catalog.SetDefinition(req.Name, nil)
		return ctrl.Result{}, nil
	} else if err != nil {
		return ctrl.Result{}, err
	}
	if def.DeletionTimestamp == nil {
		if err := r.editFinalizer(ctx, def, controllerutil.AddFinalizer); err != nil {
			return ctrl.Result{}, err
		}
	}

	s := &serving{reconciler: r, pass: pass, def: def}
	entry, err := s.serve(ctx)
	if errors.Is(err, problem.ErrPending) {
		return ctrl.Result{RequeueAfter: apply.RetryOf(err)}, nil
	}
	r.publish(entry)
	err = cmp.Or(s.migrate(ctx), err)
	if def.DeletionTimestamp != nil {
		if err = r.retire(ctx, pass, entry); err == nil {
			return ctrl.Result{}, r.editFinalizer(ctx, def.DeepCopy(), controllerutil.RemoveFinalizer)
		}
	}
	if errors.Is(err, problem.ErrPending) {
		return ctrl.Result{RequeueAfter: apply.RetryOf(err)}, nil
	}
	changed := def.DeepCopy()
	changed.Status.ObservedGeneration = def.Generation
	conditions.Set(&changed.Status.Conditions, v1alpha1.ConditionReady, def.Generation, problem.From(err, v1alpha1.ReasonApplyFailed))
	return ctrl.Result{RequeueAfter: problem.Sooner(s.again, apply.RetryOf(err))}, r.reporter.Write(ctx, def, changed, def.Status.Conditions, changed.Status.Conditions)
}

func (r *reconciler) editFinalizer(ctx context.Context, def *v1alpha1.ClaimDefinition, edit func(client.Object, string) bool) error {
	old := def.DeepCopy()
	if !edit(def, v1alpha1.FinalizerSync) {
		return nil
	}
	err := r.client.Patch(ctx, def, client.MergeFromWithOptions(old, client.MergeFromWithOptimisticLock{}), client.FieldOwner(v1alpha1.HubFieldManager))
	return client.IgnoreNotFound(err)
}

func (r *reconciler) publish(entry *catalog.Definition) {
	old := r.Catalog.View().Definitions[entry.Name]
	if entry.Fault != nil {
		entry.Fault, entry.Schema, entry.CRD = entry.Fault.After(0), nil, nil
	}
	if old == nil || old.UID != entry.UID || old.Served != entry.Served ||
		!equality.Semantic.DeepEqual(old.Spec, entry.Spec) || !equality.Semantic.DeepEqual(old.Fault, entry.Fault) {
		r.Catalog.SetDefinition(entry.Name, entry)
	}
}

// recount is how often a definition that is being deleted counts its claims. That takes no request.
const recount = time.Second

// retire removes what a definition has made. It refuses while there are claims.
func (r *reconciler) retire(ctx context.Context, pass *watch.Pass[string], entry *catalog.Definition) error {
	if kind := entry.Served; !kind.Empty() {
		store, err := pass.Store(kube.Selection{GVK: kind})
		claims := store.List()
		if err == nil && len(claims) == 0 {
			claims, _, err = r.Watches.Client.List(ctx, kube.Selection{GVK: kind}) // the watch may lag, and there is no undoing this
		}
		if err != nil && !meta.IsNoMatchError(err) {
			return err
		}
		if len(claims) > 0 {
			names := make([]string, len(claims))
			for i, claim := range claims {
				names[i] = claim.Namespace + "/" + claim.Name
			}
			slices.Sort(names)
			return problem.New(v1alpha1.ReasonInUse, "the definition is deleted once its claims are: %s", problem.List(names)).After(recount)
		}
	}
	for _, kind := range []schema.GroupVersionKind{manifest.CRDKind, roleKind} {
		store, err := pass.Store(composite.Managed(kind, r.Hub))
		if err != nil {
			return err
		}
		for _, made := range store.Marked(idOf(entry.ClaimDefinition).Encode()) {
			if made.Labels[v1alpha1.LabelPart] != "" {
				continue // the hub is its own member
			}
			terminating, err := r.applier.Delete(ctx, store, made)
			if err != nil {
				return err
			}
			if terminating != nil {
				return problem.ErrPending // a claim that slipped in needs the hub to let it go
			}
		}
	}
	return nil
}
