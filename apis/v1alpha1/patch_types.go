package v1alpha1

// PatchType says where a patch reads and where it writes.
// +kubebuilder:validation:Enum=FromCompositeFieldPath;ToCompositeFieldPath;CombineFromComposite;CombineToComposite;FromEnvironmentFieldPath;ToEnvironmentFieldPath;CombineFromEnvironment;CombineToEnvironment;PatchSet
type PatchType string

// The patch types.
const (
	PatchFromComposite          PatchType = "FromCompositeFieldPath"
	PatchToComposite            PatchType = "ToCompositeFieldPath"
	PatchCombineFromComposite   PatchType = "CombineFromComposite"
	PatchCombineToComposite     PatchType = "CombineToComposite"
	PatchFromEnvironment        PatchType = "FromEnvironmentFieldPath"
	PatchToEnvironment          PatchType = "ToEnvironmentFieldPath"
	PatchCombineFromEnvironment PatchType = "CombineFromEnvironment"
	PatchCombineToEnvironment   PatchType = "CombineToEnvironment"
	PatchFromSet                PatchType = "PatchSet"
)

// Patch copies a value between a resource and the composite or the environment, which starts as a copy of values.
type Patch struct {
	// Type says where the patch reads and writes. Unset is FromCompositeFieldPath.
	// +optional
	Type PatchType `json:"type,omitempty"`

	// FromFieldPath is the field to read.
	// +optional
	FromFieldPath string `json:"fromFieldPath,omitempty"`

	// Combine makes one value of several fields, for the Combine types.
	// +optional
	Combine *Combine `json:"combine,omitempty"`

	// ToFieldPath is the field to write. A [*] writes every match that exists. Unset is fromFieldPath.
	// +optional
	ToFieldPath string `json:"toFieldPath,omitempty"`

	// PatchSetName is the set to include, for the type PatchSet.
	// +optional
	PatchSetName string `json:"patchSetName,omitempty"`

	// Transforms change the value, one after the other.
	// +listType=atomic
	// +optional
	Transforms []Transform `json:"transforms,omitempty"`

	// Policy says what to do about a missing source, and about a target that has a value.
	// +optional
	Policy *PatchPolicy `json:"policy,omitempty"`
}

// Combine makes one value of several fields.
type Combine struct {
	// Variables are the fields to read. The patch has no source unless all of them exist.
	// +kubebuilder:validation:MinItems=1
	// +listType=atomic
	Variables []CombineVariable `json:"variables"`

	// Strategy is string.
	// +kubebuilder:validation:Enum=string
	Strategy string `json:"strategy"`

	// String formats the variables.
	// +optional
	String *StringCombine `json:"string,omitempty"`
}

// CombineVariable is one field that a Combine reads.
type CombineVariable struct {
	// FromFieldPath is the field to read.
	FromFieldPath string `json:"fromFieldPath"`
}

// StringCombine formats several values as one string.
type StringCombine struct {
	// Format is a Go format string with a verb for each variable, such as %s-%s.
	Format string `json:"fmt"`
}

// The choices of PatchPolicy.FromFieldPath.
const (
	SourceOptional = "Optional"
	SourceRequired = "Required"
)

// PatchPolicy says what to do about a missing source, and about a target that has a value.
type PatchPolicy struct {
	// FromFieldPath is Optional, the default, to skip the patch while its source is missing,
	// or Required to make the resource wait for it.
	// +kubebuilder:validation:Enum=Optional;Required
	// +optional
	FromFieldPath string `json:"fromFieldPath,omitempty"`

	// ToFieldPath is Replace, the default, or a way to merge. The Force ways overwrite keys that have a value.
	// +kubebuilder:validation:Enum=Replace;MergeObjects;MergeObjectsAppendArrays;ForceMergeObjects;ForceMergeObjectsAppendArrays;MergeObject;AppendArray
	// +optional
	ToFieldPath string `json:"toFieldPath,omitempty"`

	// MergeOptions is the older way to ask for a merge, in place of toFieldPath.
	// +optional
	MergeOptions *MergeOptions `json:"mergeOptions,omitempty"`
}

// MergeOptions says how a value is merged into its target.
type MergeOptions struct {
	// KeepMapValues keeps the target's value where both have a key.
	// +optional
	KeepMapValues bool `json:"keepMapValues,omitempty"`

	// AppendSlice appends to the target's lists.
	// +optional
	AppendSlice bool `json:"appendSlice,omitempty"`
}

// PatchSet is a named list of patches.
type PatchSet struct {
	// Name of the set.
	Name string `json:"name"`

	// Patches may be of any type but PatchSet.
	// +listType=atomic
	// +optional
	Patches []Patch `json:"patches,omitempty"`
}

// Environment prepares the copy of values that patches see.
type Environment struct {
	// Patches run before those of any resource. FromCompositeFieldPath, ToEnvironmentFieldPath and CombineFromComposite
	// write to the environment; ToCompositeFieldPath, FromEnvironmentFieldPath and CombineToComposite to the composite.
	// The toFieldPath "." merges an object into the whole environment.
	// +listType=atomic
	// +optional
	Patches []Patch `json:"patches,omitempty"`
}

// ReadinessCheckType is a way to test readiness.
// +kubebuilder:validation:Enum=None;NonEmpty;MatchString;MatchInteger;MatchTrue;MatchFalse;MatchCondition
type ReadinessCheckType string

// The types of readiness check.
const (
	CheckNone           ReadinessCheckType = "None"
	CheckNonEmpty       ReadinessCheckType = "NonEmpty"
	CheckMatchString    ReadinessCheckType = "MatchString"
	CheckMatchInteger   ReadinessCheckType = "MatchInteger"
	CheckMatchTrue      ReadinessCheckType = "MatchTrue"
	CheckMatchFalse     ReadinessCheckType = "MatchFalse"
	CheckMatchCondition ReadinessCheckType = "MatchCondition"
)

// ReadinessCheck is one test of a resource's readiness.
type ReadinessCheck struct {
	// Type of the check. None passes once the object exists, and NonEmpty once the field does.
	Type ReadinessCheckType `json:"type"`

	// FieldPath is the field to test, for every type but None and MatchCondition.
	// +optional
	FieldPath string `json:"fieldPath,omitempty"`

	// MatchString is the value that MatchString waits for.
	// +optional
	MatchString *string `json:"matchString,omitempty"`

	// MatchInteger is the value that MatchInteger waits for.
	// +optional
	MatchInteger *int64 `json:"matchInteger,omitempty"`

	// MatchCondition is the condition that MatchCondition waits for.
	// +optional
	MatchCondition *MatchCondition `json:"matchCondition,omitempty"`
}

// MatchCondition is a state of one of status.conditions.
type MatchCondition struct {
	// Type of the condition. Unset is Ready.
	// +optional
	Type string `json:"type,omitempty"`

	// Status of the condition. Unset is True.
	// +optional
	Status string `json:"status,omitempty"`
}

// ConnectionDetailType is where a connection detail comes from.
// +kubebuilder:validation:Enum=FromConnectionSecretKey;FromFieldPath;FromValue
type ConnectionDetailType string

// The types of connection detail.
const (
	DetailFromSecretKey ConnectionDetailType = "FromConnectionSecretKey"
	DetailFromFieldPath ConnectionDetailType = "FromFieldPath"
	DetailFromValue     ConnectionDetailType = "FromValue"
)

// ConnectionDetail is one key of a connection Secret.
type ConnectionDetail struct {
	// Name of the key. Unset is fromConnectionSecretKey.
	// +optional
	Name string `json:"name,omitempty"`

	// Type says which of the other fields gives the value. Unset takes the first that is set of
	// value, fromConnectionSecretKey and fromFieldPath.
	// +optional
	Type ConnectionDetailType `json:"type,omitempty"`

	// FromConnectionSecretKey is a key of the resource's own connection Secret.
	// +optional
	FromConnectionSecretKey string `json:"fromConnectionSecretKey,omitempty"`

	// FromFieldPath is a field of the live object. Anything but a string is written as JSON.
	// +optional
	FromFieldPath string `json:"fromFieldPath,omitempty"`

	// Value is a constant. It is not secret.
	// +optional
	Value *string `json:"value,omitempty"`

	// Transforms change the value of fromFieldPath, for example to decode the data of a Secret.
	// +listType=atomic
	// +optional
	Transforms []Transform `json:"transforms,omitempty"`
}
