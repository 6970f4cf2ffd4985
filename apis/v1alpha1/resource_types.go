package v1alpha1

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
)

// ManagementPolicy is something that hubsync may do to an object.
// +kubebuilder:validation:Enum="*";Observe;Create;Update;Delete;LateInitialize
type ManagementPolicy string

// The management policies.
const (
	PolicyAll            ManagementPolicy = "*"
	PolicyObserve        ManagementPolicy = "Observe"
	PolicyCreate         ManagementPolicy = "Create"
	PolicyUpdate         ManagementPolicy = "Update"
	PolicyDelete         ManagementPolicy = "Delete"
	PolicyLateInitialize ManagementPolicy = "LateInitialize"
)

// IfExists is what to do about an object that hubsync did not create.
// +kubebuilder:validation:Enum=Fail;Adopt
type IfExists string

// IfImmutable is what to do when a change touches an immutable field.
// +kubebuilder:validation:Enum=Fail;Recreate
type IfImmutable string

// The choices other than Fail.
const (
	IfExistsAdopt       IfExists    = "Adopt"
	IfImmutableRecreate IfImmutable = "Recreate"
)

// Resource describes an object to put on a member, or with forEach or manifestsFrom several.
type Resource struct {
	// Name is the resource's id in the composition. Expressions see its live object as resources.<name>.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// Template is a manifest whose strings may hold ${CEL}. Write $${ for a literal ${.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Template *runtime.RawExtension `json:"template,omitempty"`

	// Base is a literal manifest, for patches to change.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Base *runtime.RawExtension `json:"base,omitempty"`

	// Patches copy values between the composite and this resource, as Crossplane's do.
	// +listType=atomic
	// +optional
	Patches []Patch `json:"patches,omitempty"`

	// ManifestsFrom takes literal YAML documents from a ConfigMap on the hub.
	// +optional
	ManifestsFrom *ManifestSource `json:"manifestsFrom,omitempty"`

	// When is an expression. The resource is left out while it is false.
	// +optional
	When string `json:"when,omitempty"`

	// ForEach is an expression that gives a list or a map. One object is rendered for each item.
	// +optional
	ForEach string `json:"forEach,omitempty"`

	// DependsOn names resources that must be ready before this one is applied. They are deleted after it.
	// +listType=atomic
	// +optional
	DependsOn []string `json:"dependsOn,omitempty"`

	// ReadyWhen is an expression over self, the live object, that must be true for it to count as ready.
	// +optional
	ReadyWhen string `json:"readyWhen,omitempty"`

	// ReadinessChecks replace the default readiness, as Crossplane's do.
	// +listType=atomic
	// +optional
	ReadinessChecks []ReadinessCheck `json:"readinessChecks,omitempty"`

	// ConnectionDetails are taken from this resource for the claim's connection Secret, as Crossplane's are.
	// +listType=atomic
	// +optional
	ConnectionDetails []ConnectionDetail `json:"connectionDetails,omitempty"`

	// ManagementPolicies is what hubsync may do to the object. An empty list pauses it. Unset allows everything,
	// except deleting a Namespace, CRD, PersistentVolumeClaim, PersistentVolume or adopted object.
	// +listType=atomic
	// +optional
	ManagementPolicies []ManagementPolicy `json:"managementPolicies,omitzero"`

	// IgnoreFields are set when the object is created, and then left to others.
	// +listType=atomic
	// +optional
	IgnoreFields []IgnoreField `json:"ignoreFields,omitempty"`

	// IfExists is Fail, the default, or Adopt to take over an object that hubsync did not create.
	// +optional
	IfExists IfExists `json:"ifExists,omitempty"`

	// IfImmutable is Fail, the default, or Recreate to delete and create an object whose immutable field changes.
	// +optional
	IfImmutable IfImmutable `json:"ifImmutable,omitempty"`

	// Protect makes deleting the object, for any reason, wait for "hubsync approve".
	// +optional
	Protect bool `json:"protect,omitempty"`
}

// IgnoreField is a field that others take over after creation.
type IgnoreField struct {
	// Path of the field, such as spec.replicas or webhooks[*].clientConfig.caBundle.
	Path string `json:"path"`

	// When is an expression. The field is managed as usual while it is false.
	// +optional
	When string `json:"when,omitempty"`
}

// ManifestSource is where literal manifests are kept.
type ManifestSource struct {
	// ConfigMapRef names the ConfigMap on the hub.
	ConfigMapRef ObjectRef `json:"configMapRef"`

	// Key is the ConfigMap's key to read. Unset reads every key, in the order of their names.
	// +optional
	Key string `json:"key,omitempty"`
}

// ObjectRef names a namespaced object.
type ObjectRef struct {
	// Name of the object.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`

	// Namespace of the object. Unset is hubsync-system.
	// +optional
	Namespace string `json:"namespace,omitempty"`
}

// Allows reports whether the resource's managementPolicies include an action. Unset ones include all.
func (r *Resource) Allows(action ManagementPolicy) bool {
	return r.ManagementPolicies == nil || slices.Contains(r.ManagementPolicies, action) || slices.Contains(r.ManagementPolicies, PolicyAll)
}
