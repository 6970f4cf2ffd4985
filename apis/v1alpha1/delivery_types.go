package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// DeliverySpec is an instruction to an agent.
// +structType=atomic
type DeliverySpec struct {
	// ClusterID is the cluster that this is meant for. The agent of any other leaves it alone.
	ClusterID string `json:"clusterID"`

	// Manifest is the JSON of a composite, or of a CRD or revision that composites need. It is never a Secret.
	Manifest string `json:"manifest"`

	// Parts names the Deliveries, in this namespace, whose manifests are applied first.
	// +listType=atomic
	// +optional
	Parts []string `json:"parts,omitempty"`

	// Secrets are the Secrets, in this namespace, that are copied to the member first.
	// +listType=atomic
	// +optional
	Secrets []SecretVersion `json:"secrets,omitempty"`

	// Order is what to do with a composite. A Delivery of what composites need has none.
	Order `json:",inline"`
}

// Action is what to do with a composite on a member.
// +kubebuilder:validation:Enum=Apply;Observe;Remove
type Action string

// The actions.
const (
	// ActionApply makes the composite as its manifest says.
	ActionApply Action = "Apply"
	// ActionObserve leaves it as it is.
	ActionObserve Action = "Observe"
	// ActionRemove deletes it. Nothing else does.
	ActionRemove Action = "Remove"
)

// Order is an Action, and what must reach the composite under any action.
type Order struct {
	// Action is Apply, Observe or Remove. Only Remove deletes a composite: deleting a Delivery removes nothing.
	// +optional
	Action Action `json:"action,omitempty"`

	// Paused stops the composer's writes.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// Approved holds the ids of approved removals, with commas between.
	// +optional
	Approved string `json:"approved,omitempty"`
}

// Report is a member's answer about one composite.
// +structType=atomic
type Report struct {
	// Digest is the intent that the member's composer last worked on.
	// +optional
	Digest string `json:"digest,omitempty"`

	// Revision names the CompositionRevision that the composite has.
	// +optional
	Revision string `json:"revision,omitempty"`

	// Failed is true when the composite itself could not be written. Reason and Message say why.
	// +optional
	Failed bool `json:"failed,omitempty"`

	// Gone is true when the member has no such composite.
	// +optional
	Gone bool `json:"gone,omitempty"`

	// Synced is true when every resource was applied.
	// +optional
	Synced bool `json:"synced,omitempty"`

	// Ready is true when every resource is also healthy.
	// +optional
	Ready bool `json:"ready,omitempty"`

	// Reason is the cause in one word.
	// +optional
	Reason string `json:"reason,omitempty"`

	// Message says what is wrong.
	// +optional
	Message string `json:"message,omitempty"`

	// Blocking are the first few resources that are not ready.
	// +listType=atomic
	// +optional
	Blocking []BlockingResource `json:"blocking,omitempty"`

	// Held are the deletions that wait for approval.
	// +listType=atomic
	// +optional
	Held []HeldRemoval `json:"held,omitempty"`

	// Status holds the composite's own status fields.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Status *runtime.RawExtension `json:"status,omitempty"`

	// Connection is the version of the composite's connection Secret, if it has one.
	// +optional
	Connection string `json:"connection,omitempty"`

	// Choice is the composition that a member which composes by itself has chosen.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Choice *CompositionChoice `json:"choice,omitempty"`
}

// DeliveryStatus is an agent's answer.
// +structType=atomic
type DeliveryStatus struct {
	// ObservedGeneration is the generation that this answers.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	Report `json:",inline"`
}

// Delivery carries one object to an agent, and its answer back. hubsync makes them.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=hubsync
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Owner",type=string,JSONPath=".metadata.annotations.hubsync\\.dev/owner"
// +kubebuilder:printcolumn:name="Ready",type=boolean,JSONPath=".status.ready"
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=".status.reason"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type Delivery struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec DeliverySpec `json:"spec"`
	// +optional
	Status DeliveryStatus `json:"status,omitzero"`
}

// DeliveryList is a list of Deliveries.
// +kubebuilder:object:root=true
type DeliveryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Delivery `json:"items"`
}
