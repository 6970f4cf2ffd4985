// Package definitions serves the claim kind of each ClaimDefinition on the hub.
package definitions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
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
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/deliver"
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
}

type reconciler struct {
	Options
	client   client.Client
	reporter conditions.Reporter
	applier  apply.Applier
	holds    *watch.Holds[string]
	waker    work.Waker
}

// Setup adds the controller of ClaimDefinitions.
func Setup(mgr ctrl.Manager, options Options) error {
	r := &reconciler{
		Options: options, client: mgr.GetClient(), reporter: conditions.NewReporter(mgr),
		applier: apply.Applier{Client: options.Watches.Client, Hub: options.Hub, History: apply.NewHistory()},
	}
	r.holds = watch.NewHolds(options.Watches, r.waker.Wake, nil)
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

	entry := &catalog.Definition{ClaimDefinition: def}
	err := r.serve(ctx, pass, entry)
	if errors.Is(err, problem.ErrPending) {
		return ctrl.Result{RequeueAfter: apply.RetryOf(err)}, nil
	}
	entry.Fault = problem.From(err, v1alpha1.ReasonApplyFailed)
	r.publish(entry)
	if def.DeletionTimestamp != nil {
		if err = r.retire(ctx, pass, entry); err == nil {
			return ctrl.Result{}, r.editFinalizer(ctx, def.DeepCopy(), controllerutil.RemoveFinalizer)
		} else if errors.Is(err, problem.ErrPending) {
			return ctrl.Result{RequeueAfter: apply.RetryOf(err)}, nil
		}
	}
	changed := def.DeepCopy()
	changed.Status.ObservedGeneration = def.Generation
	conditions.Set(&changed.Status.Conditions, v1alpha1.ConditionReady, def.Generation, problem.From(err, v1alpha1.ReasonApplyFailed))
	return ctrl.Result{RequeueAfter: apply.RetryOf(err)}, r.reporter.Write(ctx, def, changed, def.Status.Conditions, changed.Status.Conditions)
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
	if old == nil || old.UID != entry.UID || old.Generation != entry.Generation || old.Served != entry.Served || !equality.Semantic.DeepEqual(old.Fault, entry.Fault) {
		r.Catalog.SetDefinition(entry.Name, entry)
	}
}

func claimCRD(def *v1alpha1.ClaimDefinition) manifest.Ref {
	return manifest.Ref{GroupVersionKind: manifest.CRDKind, Name: def.Spec.ClaimNames.Plural + "." + def.Spec.Group}
}

// serve fills in a definition's entry, and brings its CRD and roles in line.
func (r *reconciler) serve(ctx context.Context, pass *watch.Pass[string], entry *catalog.Definition) error {
	def := entry.ClaimDefinition
	crd, err := r.check(entry)
	if def.Spec.ClaimNames == nil {
		return err
	}
	ref := claimCRD(def)
	store, watchErr := pass.Follow(composite.Managed(manifest.CRDKind, r.Hub), "", ref.Name)
	if watchErr != nil {
		return watchErr
	}
	// A definition on its way out goes on serving its claims, but does not bring their CRD back.
	if err == nil && (def.DeletionTimestamp == nil || store.Get("", ref.Name) != nil) {
		if err = r.ensureRoles(ctx, pass, def); err == nil {
			err = r.ensureCRD(ctx, pass, store, def, crd)
		}
	}
	// Claims that exist must be reported on and torn down, also while the definition is at fault.
	if live := store.Get("", ref.Name); live != nil && live.Owner() == idOf(def).Encode() {
		serving, notServed := composite.ReadCRD(live)
		if notServed == nil {
			entry.Served = serving.Kind()
		}
		if live.Deleting() && def.DeletionTimestamp != nil {
			return nil
		}
		err = cmp.Or(err, notServed)
	}
	return err
}

// check fills in what can be told of a definition without a request, and returns its claims' CRD.
func (r *reconciler) check(entry *catalog.Definition) (*extv1.CustomResourceDefinition, error) {
	def := entry.ClaimDefinition
	invalid := func(err error) error { return problem.New(v1alpha1.ReasonInvalid, "spec.%v", err) }
	switch {
	case !def.Referenceable().Served:
		return nil, invalid(fmt.Errorf("versions[%s] is referenceable, so it must be served", def.Referenceable().Name))
	case def.Spec.Group == v1alpha1.GroupVersion.Group:
		return nil, invalid(errors.New("group is hubsync's own; choose another"))
	case def.Spec.ClaimNames != nil && (def.Spec.ClaimNames.Kind == def.Spec.Names.Kind || def.Spec.ClaimNames.Plural == def.Spec.Names.Plural):
		return nil, invalid(errors.New("claimNames must differ from names in kind and plural"))
	case def.Spec.ComposedBy == v1alpha1.ComposedByMember && len(def.Spec.References) > 0:
		return nil, invalid(errors.New("references need composedBy: Hubsync, as hubsync's composer resolves them"))
	}
	var err error
	if entry.Schema, err = composite.Schema(def.Referenceable()); err != nil {
		return nil, invalid(err)
	}
	if def.Spec.ComposedBy != v1alpha1.ComposedByMember {
		if entry.CRD, err = r.compositeCRD(def); err != nil {
			return nil, invalid(err)
		}
	}
	if def.Spec.ClaimNames == nil {
		return nil, nil
	}
	crd, err := composite.ClaimCRD(def)
	if err != nil {
		return nil, invalid(err)
	}
	return crd, nil
}

func (r *reconciler) compositeCRD(def *v1alpha1.ClaimDefinition) (*apply.Intent, error) {
	crd, err := composite.CRD(def)
	if err != nil {
		return nil, err
	}
	m, err := composite.CRDManifest(crd)
	if err != nil {
		return nil, err
	}
	return deliver.NewPart(m, r.Hub, idOf(def))
}

// ensureCRD applies the claims' CRD. It has no owner reference: nothing but retire may delete it, and the claims with it.
func (r *reconciler) ensureCRD(ctx context.Context, pass *watch.Pass[string], store *watch.Store, def *v1alpha1.ClaimDefinition, crd *extv1.CustomResourceDefinition) error {
	m, err := composite.CRDManifest(crd)
	if err != nil {
		return err
	}
	in, err := apply.NewIntent(m, apply.Marks{Hub: r.Hub, Owner: idOf(def)})
	if err != nil {
		return err
	}
	result, err := r.applier.Ensure(ctx, apply.Fixed(in, store))
	if result.Foreign != nil {
		_, _ = pass.Follow(kube.Only(in.Ref), "", in.Ref.Name) // to hear when it goes
	}
	return err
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
