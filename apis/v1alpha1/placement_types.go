package v1alpha1

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// OnUnselect is what happens on a member that a placement no longer selects.
// +kubebuilder:validation:Enum=Hold;Remove;Keep
type OnUnselect string

// The choices of OnUnselect.
const (
	UnselectHold   OnUnselect = "Hold"
	UnselectRemove OnUnselect = "Remove"
	UnselectKeep   OnUnselect = "Keep"
)

// Placement chooses members.
// +kubebuilder:validation:XValidation:rule="!(has(self.clusterNames) && has(self.clusterSelector))",message="clusterNames and clusterSelector exclude each other"
type Placement struct {
	// ClusterNames names the members. Taking a name out removes what was placed there.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=2000
	// +kubebuilder:validation:items:MaxLength=48
	// +listType=atomic
	// +optional
	ClusterNames []string `json:"clusterNames,omitempty"`

	// ClusterSelector selects members by their labels. An empty selector selects all.
	// +optional
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`

	// Count is how many of those members to use. Unset uses all of them, later ones too;
	// with neither names nor a selector, it is one.
	// +kubebuilder:validation:Minimum=1
	// +optional
	Count int32 `json:"count,omitempty"`

	// SpreadBy lists label keys. A count is spread as evenly as can be over their values, the first key first.
	// +kubebuilder:validation:MaxItems=8
	// +listType=atomic
	// +optional
	SpreadBy []string `json:"spreadBy,omitempty"`

	// Tolerations allow members that have these taints.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// FailoverAfter, such as 5m, replaces a member of a count that has not been Ready for so long. Unset never does.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,6}(ms|s|m|h)){1,4}$`
	// +optional
	FailoverAfter *metav1.Duration `json:"failoverAfter,omitempty"`

	// OnUnselect is what happens on a member that is no longer selected. Hold, the default, changes nothing there
	// until "hubsync approve"; Remove deletes at once; Keep leaves it as it is until the claim is deleted.
	// +optional
	OnUnselect OnUnselect `json:"onUnselect,omitempty"`
}

// Decision is what the hub chose for a claim or template, kept in an annotation so that backups carry it.
// A member is recorded before anything is sent to it, and forgotten only once it is clean.
type Decision struct {
	// Named are the members that the object's own clusterNames chose.
	Named []string `json:"named,omitempty"`
	// Selected are the members that were chosen in any other way.
	Selected []string `json:"selected,omitempty"`
	// Leaving are the members that are no longer chosen and may still hold the composite. Each has DepartRemove,
	// DepartMove, or the id by which its removal is approved.
	Leaving map[string]string `json:"leaving,omitempty"`
	// Unchecked are the members that may hold the composite from before, with content that a rollout had not replaced.
	Unchecked []string `json:"unchecked,omitempty"`
	// Revision is the revision that the update policy Manual keeps.
	Revision string `json:"revision,omitempty"`
	// References are the claims that selectors chose, by the reference's name.
	References map[string]string `json:"references,omitempty"`
	// Generated is true once random strings have been made, so that a lost Secret is not silently replaced.
	Generated bool `json:"generated,omitempty"`
}

// Chosen lists the members that are delivered to.
func (d Decision) Chosen() []string { return slices.Concat(d.Named, d.Selected) }

// The departures that need no approval.
const (
	// DepartRemove is for a member whose name was taken out of clusterNames.
	DepartRemove = "remove"
	// DepartMove is for a member of a count that is not needed any more. It is left once the others are Ready.
	DepartMove = "move"
)
