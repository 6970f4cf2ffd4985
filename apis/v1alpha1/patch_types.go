package v1alpha1

// Patch copies a value between the composite and a resource.
type Patch struct {
	// FromFieldPath is the field to read.
	// +optional
	FromFieldPath string `json:"fromFieldPath,omitempty"`
}

// PatchSet is a named list of patches.
type PatchSet struct {
	// Name of the set.
	Name string `json:"name"`
}

// ReadinessCheck is one test of a resource's readiness.
type ReadinessCheck struct {
	// Type of the check.
	Type string `json:"type"`
}

// ConnectionDetail is one key of a connection Secret.
type ConnectionDetail struct {
	// Name of the key.
	Name string `json:"name"`
}
