package v1alpha1

import (
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Composer is who turns a composite into resources.
// +kubebuilder:validation:Enum=Hubsync;Member
type Composer string

// The composers.
const (
	ComposedByHubsync Composer = "Hubsync"
	ComposedByMember  Composer = "Member"
)

// ClaimDefinitionSpec defines a claim kind and its composite kind.
// +kubebuilder:validation:XValidation:rule="self.versions.exists_one(v, v.referenceable)",message="exactly one of versions must be referenceable"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.claimNames) || has(self.claimNames)",message="claimNames cannot be removed"
type ClaimDefinitionSpec struct {
	// Group is the API group of both kinds, such as example.org.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="group cannot be changed"
	Group string `json:"group"`

	// Names are the names of the cluster-scoped composite kind on members.
	// +kubebuilder:validation:XValidation:rule="self.kind == oldSelf.kind && self.plural == oldSelf.plural",message="names.kind and names.plural cannot be changed"
	Names extv1.CustomResourceDefinitionNames `json:"names"`

	// ClaimNames are the names of the namespaced claim kind on the hub.
	// Without them, the composite can only be a resource of another composition.
	// +kubebuilder:validation:XValidation:rule="self.kind == oldSelf.kind && self.plural == oldSelf.plural",message="claimNames.kind and claimNames.plural cannot be changed"
	// +optional
	ClaimNames *extv1.CustomResourceDefinitionNames `json:"claimNames,omitempty"`

	// Versions are the versions of the claim API. Members get the referenceable one only.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +listType=map
	// +listMapKey=name
	Versions []DefinitionVersion `json:"versions"`

	// ConnectionSecretKeys limits the connection details that reach a claim's Secret. Empty allows all.
	// +listType=atomic
	// +optional
	ConnectionSecretKeys []string `json:"connectionSecretKeys,omitempty"`

	// DefaultCompositionRef is the Composition of claims that name and select none.
	// +optional
	DefaultCompositionRef *NameRef `json:"defaultCompositionRef,omitempty"`

	// EnforcedCompositionRef is the Composition of every claim, whatever it names or selects.
	// +optional
	EnforcedCompositionRef *NameRef `json:"enforcedCompositionRef,omitempty"`

	// DefaultCompositionUpdatePolicy applies to claims that set no compositionUpdatePolicy. Unset is Automatic.
	// +optional
	DefaultCompositionUpdatePolicy UpdatePolicy `json:"defaultCompositionUpdatePolicy,omitempty"`

	// DefaultCompositeDeletePolicy is accepted for Crossplane's sake. Either way, a claim stays until its resources are gone.
	// +kubebuilder:validation:Enum=Background;Foreground
	// +optional
	DefaultCompositeDeletePolicy string `json:"defaultCompositeDeletePolicy,omitempty"`

	// Conversion replaces hubsync's conversion between versions: by a webhook of your own, or with the strategy None by none.
	// +optional
	Conversion *extv1.CustomResourceConversion `json:"conversion,omitempty"`

	// Metadata is put on the generated CRDs.
	// +optional
	Metadata *DefinitionMetadata `json:"metadata,omitempty"`

	// DefaultPlacement places the claims that have no placement of their own.
	// +optional
	DefaultPlacement *Placement `json:"defaultPlacement,omitempty"`

	// References let a claim name or select other claims of its namespace.
	// +kubebuilder:validation:MaxItems=32
	// +listType=map
	// +listMapKey=name
	// +optional
	References []Reference `json:"references,omitempty"`

	// ComposedBy is Hubsync, or Member where members already serve and compose the composite kind.
	// +kubebuilder:default=Hubsync
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="composedBy cannot be changed"
	// +optional
	ComposedBy Composer `json:"composedBy,omitempty"`
}

// DefinitionMetadata is metadata for generated CRDs.
type DefinitionMetadata struct {
	// Labels to add.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations to add.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
}

// DefinitionVersion is one version of a claim API.
type DefinitionVersion struct {
	// Name of the version, such as v1.
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// Served says whether the hub serves this version.
	Served bool `json:"served"`

	// Referenceable marks the one version that is stored, that Compositions are written for and that members get.
	// +kubebuilder:default=false
	// +optional
	Referenceable bool `json:"referenceable"`

	// Deprecated makes the API server warn those who use this version.
	// +optional
	Deprecated bool `json:"deprecated,omitempty"`

	// DeprecationWarning replaces the default warning.
	// +optional
	DeprecationWarning *string `json:"deprecationWarning,omitempty"`

	// Schema describes spec and status.
	// +optional
	Schema *DefinitionSchema `json:"schema,omitempty"`

	// AdditionalPrinterColumns are shown by "kubectl get", after hubsync's own.
	// +listType=atomic
	// +optional
	AdditionalPrinterColumns []extv1.CustomResourceColumnDefinition `json:"additionalPrinterColumns,omitempty"`

	// Conversion maps this version's fields to the referenceable version's. Fields that it does not name keep their place.
	// +optional
	Conversion *VersionConversion `json:"conversion,omitempty"`
}

// VersionConversion maps one version to the referenceable one, and back.
type VersionConversion struct {
	// Fields are those that have another place or form in the referenceable version.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	Fields []FieldConversion `json:"fields"`
}

// FieldConversion pairs a field with its counterpart in the referenceable version.
type FieldConversion struct {
	// From is the field in this version, below spec or status, such as spec.sizeGB or spec.ports[*].number.
	// +kubebuilder:validation:MaxLength=1024
	From string `json:"from"`

	// To is the field in the referenceable version. Unset is the same as from.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	To string `json:"to,omitempty"`

	// Forward is a CEL expression that gives the referenceable version's value from this version's, which is self.
	// Without forward and backward, the value moves as it is.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Forward string `json:"forward,omitempty"`

	// Backward gives this version's value from the referenceable version's, which is self.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Backward string `json:"backward,omitempty"`
}

// DefinitionSchema holds a version's schema.
type DefinitionSchema struct {
	// OpenAPIV3Schema is a structural schema, as in a CustomResourceDefinition.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	OpenAPIV3Schema runtime.RawExtension `json:"openAPIV3Schema,omitzero"`
}

// Reference lets a claim refer to another claim of its namespace.
// +kubebuilder:validation:XValidation:rule="has(self.refField) || has(self.selectorField)",message="one of refField and selectorField is required"
// +kubebuilder:validation:XValidation:rule="has(self.fromFieldPath) == has(self.toFieldPath)",message="fromFieldPath and toFieldPath go together"
type Reference struct {
	// Name is how expressions see the other claim's composite: references.<name>.
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// Kind is the other claim's kind: Database in this definition's group, or Database.other.example.org.
	Kind string `json:"kind"`

	// RefField is the field of the claim that holds {name: ...}, such as spec.databaseRef.
	// +optional
	RefField string `json:"refField,omitempty"`

	// SelectorField is the field of the claim that holds {matchLabels: ...}, such as spec.databaseSelector.
	// +optional
	SelectorField string `json:"selectorField,omitempty"`

	// FromFieldPath is the field to read from the other composite, such as status.host.
	// +optional
	FromFieldPath string `json:"fromFieldPath,omitempty"`

	// ToFieldPath is where that value goes in this composite, such as spec.databaseHost.
	// +optional
	ToFieldPath string `json:"toFieldPath,omitempty"`
}

// ObjectStatus is the status of a kind that is either usable or not.
type ObjectStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions holds Ready.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ClaimDefinition serves a claim kind on the hub and its composite kind on members.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=hubsync,shortName=claimdef
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Claim",type=string,JSONPath=".spec.claimNames.kind"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].status"
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].reason"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:validation:XValidation:rule="self.metadata.name == self.spec.names.plural + '.' + self.spec.group",message="metadata.name must be spec.names.plural, a dot and spec.group"
type ClaimDefinition struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ClaimDefinitionSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status ObjectStatus `json:"status,omitzero"`
}

// Keys of the annotations that go with versions.
const (
	// AnnotationAccepted, on a claim CRD, holds the definition that the CRD was made from.
	AnnotationAccepted = KeyPrefix + "definition"
	// AnnotationKept starts the annotations of a claim that hold what the version in which it is seen cannot.
	AnnotationKept = KeyPrefix + "kept"
	// AnnotationUnconverted, on a claim, tells of a value that could not be converted to the referenceable version.
	AnnotationUnconverted = KeyPrefix + "unconverted"
)

// Referenceable returns the version that is stored and composed.
func (d *ClaimDefinition) Referenceable() DefinitionVersion {
	for _, v := range d.Spec.Versions {
		if v.Referenceable {
			return v
		}
	}
	return DefinitionVersion{}
}

// CompositeKind is the composite kind at the referenceable version.
func (d *ClaimDefinition) CompositeKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: d.Spec.Group, Version: d.Referenceable().Name, Kind: d.Spec.Names.Kind}
}

// ClaimKind is the claim kind at the referenceable version. It is empty if the definition has no claim.
func (d *ClaimDefinition) ClaimKind() schema.GroupVersionKind {
	if d.Spec.ClaimNames == nil {
		return schema.GroupVersionKind{}
	}
	return d.CompositeKind().GroupVersion().WithKind(d.Spec.ClaimNames.Kind)
}

// ClaimDefinitionList is a list of ClaimDefinitions.
// +kubebuilder:object:root=true
type ClaimDefinitionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClaimDefinition `json:"items"`
}
