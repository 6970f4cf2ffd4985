package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Mode is how the hub reaches a member.
// +kubebuilder:validation:Enum=Push;Agent
type Mode string

// The modes.
const (
	ModePush  Mode = "Push"
	ModeAgent Mode = "Agent"
)

// Leave is what becomes of the workloads on a member that leaves the fleet.
// +kubebuilder:validation:Enum=Keep;Purge
type Leave string

// The ways to leave.
const (
	LeaveKeep  Leave = "Keep"
	LeavePurge Leave = "Purge"
)

// NameRef names an object.
type NameRef struct {
	// Name of the object.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// MemberClusterSpec says how to reach a cluster and what it takes.
// +kubebuilder:validation:XValidation:rule="self.mode != 'Push' || has(self.secretRef)",message="secretRef is required in Push mode"
type MemberClusterSpec struct {
	// Mode is Push, where the hub connects to the member, or Agent, where an agent on the member connects to the hub.
	// +kubebuilder:default=Push
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// SecretRef names the Secret in hubsync-system whose key "kubeconfig" reaches the member in Push mode.
	// +optional
	SecretRef *NameRef `json:"secretRef,omitempty"`

	// Values are facts about the cluster, which expressions see as cluster.values. They are not secret.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Values *runtime.RawExtension `json:"values,omitempty"`

	// Taints keep away what does not tolerate them. NoSchedule stops new placements, PreferNoSchedule makes
	// this member the last choice, and NoExecute also moves off what can go elsewhere.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	Taints []corev1.Taint `json:"taints,omitempty"`

	// NamespaceSelector selects the hub namespaces whose claims this member takes. Unset takes all.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`

	// Leave takes the member out of every placement. Keep leaves its workloads as they are, without contacting it;
	// Purge deletes them. The condition Vacated turns true when that is done. "hubsync unjoin" sets this field.
	// +optional
	Leave Leave `json:"leave,omitempty"`
}

// MemberClusterStatus is what the hub knows of a member.
type MemberClusterStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions holds Ready and, while the member leaves, Vacated.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Endpoint is the address of the member's API server.
	// +optional
	Endpoint string `json:"endpoint,omitempty"`

	// Version is the member's Kubernetes version.
	// +optional
	Version string `json:"version,omitempty"`

	// ClusterID is the UID of the kube-system namespace of the cluster that this name is bound to.
	// +optional
	ClusterID string `json:"clusterID,omitempty"`

	// OrphanCount is the number of composites on the member whose claim or template is not on the hub.
	// +optional
	OrphanCount int32 `json:"orphanCount,omitempty"`

	// Orphans names the first 20 of them.
	// +listType=atomic
	// +optional
	Orphans []string `json:"orphans,omitempty"`
}

// MemberCluster registers a cluster that claims and templates can be placed on.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=hubsync,shortName=member;members
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=".spec.mode"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].status"
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].reason"
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=".status.version"
// +kubebuilder:printcolumn:name="Endpoint",type=string,JSONPath=".status.endpoint",priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 48 && !self.metadata.name.contains('.')",message="metadata.name must have at most 48 characters and no dot, as it is part of a namespace's name"
type MemberCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec MemberClusterSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status MemberClusterStatus `json:"status,omitzero"`
}

// MemberClusterList is a list of MemberClusters.
// +kubebuilder:object:root=true
type MemberClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []MemberCluster `json:"items"`
}
