package members

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/conditions"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
)

var memberReady = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "hubsync_member_ready",
	Help: "1 while a member is Ready, else 0.",
}, []string{"member"})

// vacatingInterval is how often a leaving member's claims are counted. That takes no request.
const vacatingInterval = 200 * time.Millisecond

// orphanInterval is how often orphans are counted again, as a claim that takes one back may change nothing on the member.
// That takes no request either.
const orphanInterval = 3 * time.Second

// Setup adds the controller of MemberClusters. changed is called when Fleet has changed, and must not block.
func (p *Provider) Setup(mgr ctrl.Manager, usage Usage, changed func()) error {
	p.usage, p.changed = usage, changed
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.MemberCluster{}).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(p.usersOf)).
		WatchesRawSource(&p.waker).
		WithOptions(controller.Options{MaxConcurrentReconciles: 4}).
		Complete(&reconciler{Provider: p, client: mgr.GetClient(), reporter: conditions.NewReporter(mgr)})
}

func (p *Provider) usersOf(_ context.Context, secret client.Object) []ctrl.Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	var requests []ctrl.Request
	for name, m := range p.members {
		if ref := m.Spec.SecretRef; ref != nil && ref.Name == secret.GetName() {
			requests = append(requests, ctrl.Request{Name: name})
		}
	}
	return requests
}

type reconciler struct {
	*Provider
	client   client.Client
	reporter conditions.Reporter
}

// Reconcile starts or stops a member's session, and writes what that has found. It never waits for the member.
func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	select {
	case <-r.started:
	case <-ctx.Done():
		return ctrl.Result{}, nil
	}
	mc := &v1alpha1.MemberCluster{}
	if err := r.client.Get(ctx, req.NamespacedName, mc); apierrors.IsNotFound(err) {
		r.unregister(req.Name)
		memberReady.DeleteLabelValues(req.Name)
		return ctrl.Result{}, nil
	} else if err != nil {
		return ctrl.Result{}, err
	}
	r.register(mc)
	if err := r.connect(ctx, mc); err != nil {
		fault, known := errors.AsType[*problem.Problem](err)
		if !known {
			return ctrl.Result{}, err
		}
		r.stop(mc.Name, false)
		r.setHealth(mc.Name, deliver.Facts{}, fault)
	}
	return r.report(ctx, r.register(mc))
}

func (r *reconciler) connect(ctx context.Context, mc *v1alpha1.MemberCluster) error {
	// The admin's word on identity is part of it, so that a change of it is acted on at once.
	fingerprint := func(credential string) string {
		return manifest.Hash(string(mc.UID), mc.Annotations[v1alpha1.AnnotationAcceptClusterID], credential)
	}
	if mc.Spec.Mode == v1alpha1.ModeAgent {
		return r.start(mc.Name, fingerprint(""), func() (connection, error) {
			c := &agentConnection{provider: r.Provider, name: mc.Name}
			if meta.IsStatusConditionTrue(mc.Status.Conditions, v1alpha1.ConditionReady) {
				c.grace = time.Now().Add(deliver.HeartbeatDuration)
			}
			return c, nil
		})
	}
	kubeconfig, err := r.kubeconfig(ctx, mc)
	if err != nil {
		return err
	}
	return r.start(mc.Name, fingerprint(string(kubeconfig)), func() (connection, error) { return r.newPushConnection(mc, kubeconfig) })
}

func (r *reconciler) report(ctx context.Context, m *Member) (ctrl.Result, error) {
	if !m.Probed {
		return ctrl.Result{}, nil
	}
	mc := m.DeepCopy()
	status := &mc.Status
	status.ObservedGeneration = mc.Generation
	if m.facts.ID != "" {
		status.ClusterID, status.Version, status.Endpoint = m.facts.ID, m.facts.Version, m.facts.Endpoint
	}
	conditions.Set(&status.Conditions, v1alpha1.ConditionReady, mc.Generation, m.Fault)
	ready := 0.0
	if m.Ready() {
		ready = 1
	}
	memberReady.WithLabelValues(m.Name).Set(ready)
	if first, count, err := r.usage.Orphans(m.Name); err == nil {
		status.Orphans, status.OrphanCount = first, int32(min(count, 1<<30))
	}

	var result ctrl.Result
	if status.OrphanCount > 0 {
		result.RequeueAfter = orphanInterval
	}
	switch placed, err := r.leaving(m); {
	case mc.Spec.Leave == "":
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionVacated)
	case err != nil:
		return ctrl.Result{RequeueAfter: vacatingInterval}, nil //nolint:nilerr // the claims are still being listed
	case len(placed) > 0:
		result.RequeueAfter = vacatingInterval
		conditions.Set(&status.Conditions, v1alpha1.ConditionVacated, mc.Generation,
			problem.New(v1alpha1.ReasonInUse, "%s still on this member; their status says why", plural(placed)))
	default:
		conditions.Set(&status.Conditions, v1alpha1.ConditionVacated, mc.Generation, nil)
	}
	return result, r.reporter.Write(ctx, m.MemberCluster, mc, m.Status.Conditions, status.Conditions)
}

func (r *reconciler) leaving(m *Member) ([]string, error) {
	if m.Spec.Leave == "" {
		return nil, nil
	}
	return r.usage.Placed(m.Name)
}

func plural(names []string) string {
	if len(names) == 1 {
		return names[0] + " is"
	}
	return fmt.Sprintf("%s are", problem.List(names))
}
