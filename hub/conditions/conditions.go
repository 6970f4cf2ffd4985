// Package conditions writes the conditions and Events of the hub's objects in one way.
package conditions

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/problem"
)

// Set makes a condition true if there is no fault, and false with the fault's words otherwise.
func Set(list *[]metav1.Condition, kind string, generation int64, fault *problem.Problem) {
	c := metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonAvailable, ObservedGeneration: generation}
	switch {
	case fault != nil:
		c.Status, c.Reason, c.Message = metav1.ConditionFalse, fault.Reason, fault.Message
	case kind == v1alpha1.ConditionSynced:
		c.Reason = v1alpha1.ReasonApplied
	case kind != v1alpha1.ConditionReady:
		c.Reason = kind
	}
	meta.SetStatusCondition(list, c)
}

// Reporter writes statuses and Events.
type Reporter struct {
	client   client.Client
	recorder events.EventRecorder
}

// NewReporter returns the reporter of a manager's controllers.
func NewReporter(mgr ctrl.Manager) Reporter {
	return Reporter{client: mgr.GetClient(), recorder: mgr.GetEventRecorder("hubsync")}
}

// Write gives an object the status that changed has, if that differs, and tells of a change of its Ready condition.
func (r Reporter) Write(ctx context.Context, old, changed client.Object, before, after []metav1.Condition) error {
	if equality.Semantic.DeepEqual(old, changed) {
		return nil
	}
	err := r.client.Status().Patch(ctx, changed, client.MergeFromWithOptions(old, client.MergeFromWithOptimisticLock{}), client.FieldOwner(v1alpha1.HubFieldManager))
	if err == nil {
		r.Announce(changed, v1alpha1.ConditionReady, before, after)
	}
	if apierrors.IsConflict(err) {
		return nil // the newer version is on its way, and is reconciled too
	}
	return client.IgnoreNotFound(err)
}

// Announce records an Event when a condition turns false, changes its reason, or recovers.
// An object that works from the start costs none.
func (r Reporter) Announce(object runtime.Object, kind string, before, after []metav1.Condition) {
	was, is := meta.FindStatusCondition(before, kind), meta.FindStatusCondition(after, kind)
	failed := was != nil && was.Status == metav1.ConditionFalse
	switch {
	case is == nil:
	case is.Status == metav1.ConditionFalse && (!failed || was.Reason != is.Reason):
		r.recorder.Eventf(object, nil, corev1.EventTypeWarning, is.Reason, "Reconcile", "%s", Note(is.Message))
	case is.Status == metav1.ConditionTrue && failed:
		r.recorder.Eventf(object, nil, corev1.EventTypeNormal, is.Reason, "Reconcile", "%s is true again", kind)
	}
}

// Note cuts a message to within the API server's limit on an Event's text.
func Note(message string) string {
	const maxNote = 1000
	return strings.ToValidUTF8(message[:min(len(message), maxNote)], "")
}

// Reference stands for an object in an Event.
func Reference(o *kube.Object) *corev1.ObjectReference {
	apiVersion, kind := o.GVK.ToAPIVersionAndKind()
	return &corev1.ObjectReference{APIVersion: apiVersion, Kind: kind, Namespace: o.Namespace, Name: o.Name, UID: o.UID}
}
