package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Blueprint is what Compositions and ClusterTemplates have in common, and what a revision freezes.
type Blueprint struct {
	// Resources are the objects to put on each member.
	// +kubebuilder:validation:MaxItems=2000
	// +listType=atomic
	// +optional
	Resources []Resource `json:"resources,omitempty"`

	// Status maps status fields to values, whose strings may hold ${CEL}.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Status *runtime.RawExtension `json:"status,omitempty"`

	// ConnectionDetails maps the keys of a claim's connection Secret to strings that may hold ${CEL}.
	// +optional
	ConnectionDetails map[string]string `json:"connectionDetails,omitempty"`

	// Values are constants, which expressions see as values. They are not secret.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Values *runtime.RawExtension `json:"values,omitempty"`

	// Overrides change values on some members. Later ones win.
	// +listType=atomic
	// +optional
	Overrides []Override `json:"overrides,omitempty"`

	// Inputs are Secrets and ConfigMaps on the hub, whose keys expressions see as inputs.<name>.
	// +kubebuilder:validation:MaxItems=64
	// +listType=map
	// +listMapKey=name
	// +optional
	Inputs []Input `json:"inputs,omitempty"`

	// Generated are random strings, made once for each claim, which expressions see as generated.<name>.
	// +kubebuilder:validation:MaxItems=64
	// +listType=map
	// +listMapKey=name
	// +optional
	Generated []Generated `json:"generated,omitempty"`

	// PatchSets are lists of patches that resources include by name.
	// +listType=atomic
	// +optional
	PatchSets []PatchSet `json:"patchSets,omitempty"`

	// Environment holds patches between the composite and the copy of values that patches see.
	// +optional
	Environment *Environment `json:"environment,omitempty"`

	// AllowedNamespaces are further namespaces that a claim may choose for a resource. A * matches any characters.
	// +listType=atomic
	// +optional
	AllowedNamespaces []string `json:"allowedNamespaces,omitempty"`

	// ServiceAccount, on each member, is impersonated for every request about the resources.
	// +optional
	ServiceAccount *ObjectRef `json:"serviceAccount,omitempty"`
}

// Override changes values on the members that it selects.
type Override struct {
	// ClusterSelector selects members by their labels.
	ClusterSelector metav1.LabelSelector `json:"clusterSelector"`

	// Values are merged over the composition's: maps key by key, anything else whole.
	// +kubebuilder:pruning:PreserveUnknownFields
	Values runtime.RawExtension `json:"values"`
}

// Input is a Secret or ConfigMap on the hub.
// +kubebuilder:validation:XValidation:rule="has(self.secretRef) != has(self.configMapRef)",message="exactly one of secretRef and configMapRef is required"
type Input struct {
	// Name is how expressions see its keys: inputs.<name>.<key>.
	// +kubebuilder:validation:Pattern=`^[A-Za-z_][A-Za-z0-9_-]{0,62}$`
	Name string `json:"name"`

	// SecretRef names a Secret.
	// +optional
	SecretRef *ObjectRef `json:"secretRef,omitempty"`

	// ConfigMapRef names a ConfigMap.
	// +optional
	ConfigMapRef *ObjectRef `json:"configMapRef,omitempty"`
}

// Generated is a random string of letters and digits.
type Generated struct {
	// Name is how expressions see it: generated.<name>.
	// +kubebuilder:validation:Pattern=`^[A-Za-z_][A-Za-z0-9_-]{0,62}$`
	Name string `json:"name"`

	// Length in characters. Changing it does not touch the strings that were already made.
	// +kubebuilder:default=32
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=4096
	// +optional
	Length int32 `json:"length,omitempty"`
}

// TypeRef names a kind.
type TypeRef struct {
	// APIVersion of the kind, such as example.org/v1.
	APIVersion string `json:"apiVersion"`
	// Kind, such as XWebApp.
	Kind string `json:"kind"`
}

// GroupVersionKind is the kind that t names.
func (t TypeRef) GroupVersionKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(t.APIVersion, t.Kind)
}

// Revisioning says how the revisions of a Composition or ClusterTemplate are kept and rolled out.
type Revisioning struct {
	// Rollout takes new revisions and changed inputs to the members in waves. Unset takes them to all at once.
	// +optional
	Rollout *RolloutPolicy `json:"rollout,omitempty"`

	// RevisionHistoryLimit is how many revisions to keep beside the latest and those in use.
	// +kubebuilder:default=10
	// +kubebuilder:validation:Minimum=0
	// +optional
	RevisionHistoryLimit *int32 `json:"revisionHistoryLimit,omitempty"`
}

// CompositionSpec says what a composite kind is made of.
type CompositionSpec struct {
	// CompositeTypeRef is the composite kind, at its referenceable version.
	// +kubebuilder:validation:XValidation:rule="self.kind == oldSelf.kind",message="compositeTypeRef.kind cannot be changed"
	CompositeTypeRef TypeRef `json:"compositeTypeRef"`

	Blueprint   `json:",inline"`
	Revisioning `json:",inline"`

	// WriteConnectionSecretsToNamespace is accepted for Crossplane's sake, and has no effect:
	// connection details go to a Secret beside the claim.
	// +optional
	WriteConnectionSecretsToNamespace string `json:"writeConnectionSecretsToNamespace,omitempty"`
}

// CompositionStatus says whether a Composition is usable.
type CompositionStatus struct {
	ObjectStatus `json:",inline"`

	// Revision names the CompositionRevision of the latest valid content.
	// +optional
	Revision string `json:"revision,omitempty"`
}

// Composition turns the composites of one kind into resources.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=hubsync
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Composite",type=string,JSONPath=".spec.compositeTypeRef.kind"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].status"
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=".status.revision"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type Composition struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec CompositionSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status CompositionStatus `json:"status,omitzero"`
}

// CompositionList is a list of Compositions.
// +kubebuilder:object:root=true
type CompositionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Composition `json:"items"`
}

// Content is everything that rendering needs from the hub, secrets aside.
type Content struct {
	Blueprint `json:",inline"`

	// Manifests holds the YAML of each resource that has manifestsFrom, gzipped, by the resource's name.
	// +optional
	Manifests map[string][]byte `json:"manifests,omitempty"`
}

// The kinds of Source.
const (
	SourceComposition = "Composition"
	SourceTemplate    = "ClusterTemplate"
)

// Source names a Composition or a ClusterTemplate.
type Source struct {
	// Kind is Composition or ClusterTemplate.
	// +kubebuilder:validation:Enum=Composition;ClusterTemplate
	Kind string `json:"kind"`
	// Name of the object.
	Name string `json:"name"`
}

// CompositionRevisionSpec is one content of a Composition or ClusterTemplate.
type CompositionRevisionSpec struct {
	// Source is what this is a revision of.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="source cannot be changed"
	Source Source `json:"source"`

	// Revision counts up. A content that comes back gets a new number.
	// +optional
	Revision int64 `json:"revision,omitempty"`

	// CompositeTypeRef is the kind that the content was written for.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="compositeTypeRef cannot be changed"
	CompositeTypeRef TypeRef `json:"compositeTypeRef"`

	// Content has the fields of a Composition. It cannot be changed.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="content cannot be changed"
	// +structType=atomic
	Content Content `json:"content"`
}

// CompositionRevision is an immutable content of a Composition or ClusterTemplate. hubsync makes them.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=hubsync
// +kubebuilder:printcolumn:name="Source",type=string,JSONPath=".spec.source.name"
// +kubebuilder:printcolumn:name="Revision",type=integer,JSONPath=".spec.revision"
// +kubebuilder:printcolumn:name="Composite",type=string,JSONPath=".spec.compositeTypeRef.kind"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type CompositionRevision struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec CompositionRevisionSpec `json:"spec"`
}

// CompositionRevisionList is a list of CompositionRevisions.
// +kubebuilder:object:root=true
type CompositionRevisionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []CompositionRevision `json:"items"`
}
