package composite

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"encoding/json/jsontext"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
)

// Document is what hubsync reads of a composite.
type Document struct {
	Spec struct {
		v1alpha1.CompositeSpec
		v1alpha1.CompositionChoice
	} `json:"spec"`
	Status struct {
		v1alpha1.CompositeStatus
		ObservedGeneration *int64 `json:"observedGeneration"`
		// Fields are the definition's own.
		Fields jsontext.Value `json:",embed"`
	} `json:"status"`
}

// Read decodes a composite.
func Read(o *kube.Object) (Document, error) { return kube.Decode[Document](o) }

// ReportOf says how a composite is doing, whoever composes it.
func ReportOf(o *kube.Object) v1alpha1.Report {
	doc, err := Read(o)
	if err != nil {
		return v1alpha1.Report{Failed: true, Reason: v1alpha1.ReasonInvalid, Message: err.Error()}
	}
	status := doc.Status
	report := v1alpha1.Report{
		Digest: status.Hubsync.Digest, Revision: doc.Spec.Hubsync.Revision,
		Blocking: status.Hubsync.Blocking, Held: status.Hubsync.Held,
	}
	if len(status.Fields) > len("{}") {
		report.Status = &runtime.RawExtension{Raw: status.Fields}
	}
	synced, ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionSynced), meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	if report.Revision == "" {
		ready = foreignReadiness(o, doc, ready)
		report.Digest, report.Choice = o.Digest(), &doc.Spec.CompositionChoice
		if ref := doc.Spec.CompositionRevisionRef; ref != nil {
			report.Revision = ref.Name
		}
		if synced == nil {
			synced = &metav1.Condition{Status: metav1.ConditionTrue}
		}
	}
	if o.Deleting() && (ready == nil || ready.Status == metav1.ConditionTrue) {
		report.Digest = "" // the status is from before the deletion
		return report
	}
	if synced == nil || ready == nil {
		return report
	}
	report.Synced = synced.Status == metav1.ConditionTrue
	report.Ready = report.Synced && ready.Status == metav1.ConditionTrue
	cause := ready
	if !report.Synced {
		cause = synced
	}
	if !report.Ready {
		report.Reason, report.Message = cause.Reason, problem.Clip(cause.Message)
	}
	return report
}

// foreignReadiness judges a composite that the member composes by itself.
func foreignReadiness(o *kube.Object, doc Document, ready *metav1.Condition) *metav1.Condition {
	waiting := &metav1.Condition{Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonWaiting, Message: "the member's controller has not reported on this generation of " + o.Ref().String()}
	observed := doc.Status.ObservedGeneration
	switch {
	case observed != nil && *observed < o.Generation, ready != nil && ready.ObservedGeneration > 0 && ready.ObservedGeneration < o.Generation:
		return waiting
	case ready != nil:
		return ready
	case observed == nil && len(doc.Status.Conditions) == 0 && len(doc.Status.Fields) <= len("{}"):
		return waiting
	}
	switch result, err := kstatus.Compute(&unstructured.Unstructured{Object: o.Content()}); {
	case err != nil:
		return &metav1.Condition{Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonNotReady, Message: err.Error()}
	case result.Status != kstatus.CurrentStatus:
		return &metav1.Condition{Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonNotReady, Message: result.Message}
	}
	return &metav1.Condition{Status: metav1.ConditionTrue}
}

// OrderOf returns the pause and the approvals that a claim, template or composite carries.
func OrderOf(o *kube.Object) v1alpha1.Order {
	return v1alpha1.Order{Paused: o.Annotations[v1alpha1.AnnotationPaused] == "true", Approved: o.Annotations[v1alpha1.AnnotationApprove]}
}

// PassOn gives a composite an order's pause and approvals, and takes back those that it no longer has.
func PassOn(ctx context.Context, applier apply.Applier, store *watch.Store, live *kube.Object, order v1alpha1.Order) (*kube.Object, error) {
	var body map[string]any
	if order.Paused {
		body = apply.Set(body, "true", "metadata", "annotations", v1alpha1.AnnotationPaused)
	}
	if order.Approved != "" {
		body = apply.Set(body, order.Approved, "metadata", "annotations", v1alpha1.AnnotationApprove)
	}
	applier.Role = v1alpha1.RoleControl
	return applier.Share(ctx, store, live, body)
}

// Visible returns what expressions and patches see of a composite: all but hubsync's own fields.
func Visible(o *kube.Object) map[string]any {
	content := o.Content()
	unstructured.RemoveNestedField(content, "spec", v1alpha1.CompositeField)
	unstructured.RemoveNestedField(content, "status", v1alpha1.CompositeField)
	return content
}

// Approves reports whether an order approves the removal with that id.
func Approves(order v1alpha1.Order, id string) bool {
	return slices.Contains(SplitList(order.Approved), id)
}

// SplitList reads an annotation that lists names.
func SplitList(annotation string) []string {
	return strings.FieldsFunc(annotation, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}
