package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// UpdatePolicy says whether a claim follows new revisions.
// +kubebuilder:validation:Enum=Automatic;Manual
type UpdatePolicy string

// The update policies.
const (
	UpdateAutomatic UpdatePolicy = "Automatic"
	UpdateManual    UpdatePolicy = "Manual"
)

// CompositionChoice holds the fields by which a claim or a nested composite chooses its composition.
type CompositionChoice struct {
	CompositionRef              *NameRef              `json:"compositionRef,omitempty"`
	CompositionSelector         *metav1.LabelSelector `json:"compositionSelector,omitempty"`
	CompositionUpdatePolicy     UpdatePolicy          `json:"compositionUpdatePolicy,omitempty"`
	CompositionRevisionRef      *NameRef              `json:"compositionRevisionRef,omitempty"`
	CompositionRevisionSelector *metav1.LabelSelector `json:"compositionRevisionSelector,omitempty"`
}

// ClaimSpec holds the fields that hubsync adds to the spec of every claim kind.
type ClaimSpec struct {
	CompositionChoice          `json:",inline"`
	Placement                  *Placement `json:"placement,omitempty"`
	WriteConnectionSecretToRef *NameRef   `json:"writeConnectionSecretToRef,omitempty"`
}

// MaxReportedClusters is the length limit of status.clusters.
const MaxReportedClusters = 100

// SyncStatus is the status of every claim and template.
type SyncStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions holds Synced, Ready and, while only a person can make progress, Stalled.
	// +listType=atomic
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// PlacedClusters is the number of members that this is placed on.
	// +optional
	PlacedClusters int32 `json:"placedClusters"`

	// ReadyClusters is the number of those where it is applied as written, and healthy.
	// +optional
	ReadyClusters int32 `json:"readyClusters"`

	// Clusters reports on at most 100 members, the unhealthy first.
	// +listType=atomic
	// +optional
	Clusters []ClusterStatus `json:"clusters,omitempty"`

	// HeldRemovals are the first 100 removals that wait for "hubsync approve".
	// +listType=atomic
	// +optional
	HeldRemovals []HeldRemoval `json:"heldRemovals,omitempty"`
}

// ClusterStatus reports on one member.
type ClusterStatus struct {
	// Name of the member.
	Name string `json:"name"`

	// Ready is true when the latest intent is applied there, and healthy.
	Ready bool `json:"ready"`

	// Reason is the cause in one word.
	// +optional
	Reason string `json:"reason,omitempty"`

	// Message says what is wrong and what to do.
	// +optional
	Message string `json:"message,omitempty"`

	// Revision names the CompositionRevision that the member was given.
	// +optional
	Revision string `json:"revision,omitempty"`

	// Resources are the first few that are not ready.
	// +listType=atomic
	// +optional
	Resources []BlockingResource `json:"resources,omitempty"`

	// Status holds the status fields that the composition reports there.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Status *runtime.RawExtension `json:"status,omitempty"`
}

// BlockingResource is a resource that is not ready.
type BlockingResource struct {
	// Name of the resource in the composition.
	Name string `json:"name"`

	// Object is the kind, namespace and name of its object, once those are known.
	// +optional
	Object string `json:"object,omitempty"`

	// Reason is the cause in one word.
	Reason string `json:"reason"`

	// Message says what is wrong.
	// +optional
	Message string `json:"message,omitempty"`
}

// HeldRemoval is a removal that waits for approval.
type HeldRemoval struct {
	// ID approves this removal, and no other, when it is in the annotation hubsync.dev/approve.
	ID string `json:"id"`

	// Cluster is the member.
	// +optional
	Cluster string `json:"cluster,omitempty"`

	// Object is the protected object. It is empty when everything is to leave the member.
	// +optional
	Object string `json:"object,omitempty"`
}
