// Package tokens renews the tokens in the kubeconfig Secrets that "hubsync join" makes for Push members.
package tokens

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/credentials"
)

// workers is high because a member that hangs holds one until its request times out.
const workers = 32

// Setup adds the controller. The manager's cache must hold the Secrets of hubsync-system.
func Setup(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).
		Named("tokens").
		For(&corev1.Secret{}, builder.WithPredicates(predicate.NewPredicateFuncs(func(object client.Object) bool {
			secret, ok := object.(*corev1.Secret)
			return ok && renewedByHub(secret)
		}))).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			SkipNameValidation:      new(true),
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](time.Second, 2*time.Minute),
		}).
		Complete(&reconciler{hub: mgr.GetClient(), events: mgr.GetEventRecorder("hubsync"), renewed: map[types.NamespacedName]time.Time{}})
}

// renewedByHub leaves out an agent's Secret, which is there when the hub cluster is also a member.
func renewedByHub(secret *corev1.Secret) bool {
	return secret.Namespace == v1alpha1.SystemNamespace && secret.Name != credentials.AgentSecretName && credentials.Renewable(secret)
}

type reconciler struct {
	hub    client.Client
	events events.EventRecorder

	mu      sync.Mutex
	renewed map[types.NamespacedName]time.Time
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var secret corev1.Secret
	if err := r.hub.Get(ctx, request.NamespacedName, &secret); err != nil || !renewedByHub(&secret) {
		r.setRenewed(request.NamespacedName, time.Time{})
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	credential, err := credentials.Read(&secret)
	if err != nil {
		return reconcile.Result{}, reconcile.TerminalError(r.warn(&secret, v1alpha1.ReasonInvalidKubeconfig, fmt.Errorf("%w; %s", err, rejoin(&secret))))
	}
	if wait := time.Until(credential.Due(r.lastRenewed(request.NamespacedName))); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}

	next, err := credential.Renew(ctx)
	if credentials.Refused(err) {
		err = fmt.Errorf("the member refuses the credential: %s; %s", credential.Token.WhyRefused(), rejoin(&secret))
		return reconcile.Result{}, r.warn(&secret, v1alpha1.ReasonUnauthorized, err)
	}
	if err != nil {
		return reconcile.Result{}, r.warn(&secret, "RenewalFailed", err)
	}
	patch := client.MergeFromWithOptions(secret.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if secret.Data[v1alpha1.KubeconfigKey], err = next.Kubeconfig(); err != nil {
		return reconcile.Result{}, err
	}
	// Either way the Secret changes, and its event brings the next pass.
	switch err := r.hub.Patch(ctx, &secret, patch, client.FieldOwner(v1alpha1.HubFieldManager)); {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
	case err != nil:
		return reconcile.Result{}, err
	default:
		r.setRenewed(request.NamespacedName, time.Now())
		log.FromContext(ctx).Info("Renewed a member's token", "expires", next.Token.Expires)
	}
	return reconcile.Result{}, nil
}

func rejoin(secret *corev1.Secret) string {
	return fmt.Sprintf(`run "hubsync join %s --member-kubeconfig FILE" to get a new token`, secret.Name)
}

// warn records an Event. Events of one reason are merged under the first message, so each cause has its own.
func (r *reconciler) warn(secret *corev1.Secret, reason string, err error) error {
	r.events.Eventf(secret, nil, corev1.EventTypeWarning, reason, "Renew", "%.1000s", err.Error())
	return err
}

func (r *reconciler) lastRenewed(name types.NamespacedName) time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.renewed[name]
}

func (r *reconciler) setRenewed(name types.NamespacedName, at time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if at.IsZero() {
		delete(r.renewed, name)
		return
	}
	r.renewed[name] = at
}
