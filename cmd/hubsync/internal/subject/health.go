package subject

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/cmd/hubsync/internal/output"
)

// Health is how something is doing.
type Health struct {
	Ready   bool   `json:"ready"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// HealthOf reads the condition Ready. One that is about an earlier generation does not count.
func HealthOf(conditions []metav1.Condition, observed, generation int64) Health {
	ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady)
	switch {
	case ready == nil || observed < generation:
		return Health{Reason: v1alpha1.ReasonPending, Message: "the hub has not reported on the latest change; if this lasts, check that it runs"}
	case ready.Status == metav1.ConditionTrue:
		return Health{Ready: true}
	}
	return Health{Reason: ready.Reason, Message: ready.Message}
}

// Trouble returns the fault of a claim or template that is Ready all the same, such as a held removal.
func Trouble(conditions []metav1.Condition) (reason, message string) {
	if synced := meta.FindStatusCondition(conditions, v1alpha1.ConditionSynced); synced != nil && synced.Status == metav1.ConditionFalse {
		return synced.Reason, synced.Message
	}
	return "", ""
}

// The marks, in the order of their gravity.
var (
	MarkReady   = output.Green.Text("✓")
	MarkWaiting = output.Yellow.Text("~")
	MarkHeld    = output.Cyan.Text("!")
	MarkFailed  = output.Red.Text("✗")
)

// Legend explains the marks.
const Legend = "✓ ready   ~ under way   ! held, kept or paused   ✗ failed"

// Mark stands for a health in one character.
func (h Health) Mark() output.Span {
	switch h.Reason {
	case v1alpha1.ReasonRemovalHeld, v1alpha1.ReasonKept, v1alpha1.ReasonPaused:
		return MarkHeld
	case v1alpha1.ReasonPending, v1alpha1.ReasonWaiting, v1alpha1.ReasonNotReady, v1alpha1.ReasonDeleting, v1alpha1.ReasonRollingOut:
		return MarkWaiting
	case "", v1alpha1.ReasonAvailable:
		if h.Ready {
			return MarkReady
		}
	}
	return MarkFailed
}

// Word is the health in one word, in the colour of its mark.
func (h Health) Word() output.Span {
	if h.Mark() == MarkReady {
		return output.Green.Text("Ready")
	}
	return h.Mark().Colour.Text(h.Reason)
}

// Foreign reports whether a status is that of another system's claim, such as Crossplane's, which has the same category.
// That of hubsync has an observedGeneration from the start.
func Foreign(status v1alpha1.SyncStatus) bool { return status.ObservedGeneration == 0 }
