package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ClusterTemplateSpec says what to put on which members.
type ClusterTemplateSpec struct {
	// Placement chooses the members. Unset chooses all of them.
	// +optional
	Placement *Placement `json:"placement,omitempty"`

	// RequiredForPlacement keeps new claims off each member that this template is placed on, until it is Ready there.
	// +optional
	RequiredForPlacement bool `json:"requiredForPlacement,omitempty"`

	Blueprint   `json:",inline"`
	Revisioning `json:",inline"`
}

// ClusterTemplate puts resources on members, with no claim.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=hubsync
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Synced",type=string,JSONPath=".status.conditions[?(@.type=='Synced')].status"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].status"
// +kubebuilder:printcolumn:name="Clusters",type=integer,JSONPath=".status.placedClusters"
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].reason"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type ClusterTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ClusterTemplateSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status SyncStatus `json:"status,omitzero"`
}

// ClusterTemplateList is a list of ClusterTemplates.
// +kubebuilder:object:root=true
type ClusterTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterTemplate `json:"items"`
}

// TemplateInstance is the composite of a ClusterTemplate on a member. hubsync makes them.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=hubsync
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Synced",type=string,JSONPath=".status.conditions[?(@.type=='Synced')].status"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].status"
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=".spec.hubsync.revision"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type TemplateInstance struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what the hub delivered, the template's revision included.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +structType=atomic
	Spec CompositeSpec `json:"spec"`

	// Status is the composer's report and inventory.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +structType=atomic
	// +optional
	Status CompositeStatus `json:"status,omitzero"`
}

// TemplateInstanceList is a list of TemplateInstances.
// +kubebuilder:object:root=true
type TemplateInstanceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TemplateInstance `json:"items"`
}
