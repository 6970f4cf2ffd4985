package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// CompositeField is the field that hubsync adds to the spec and the status of every composite.
const CompositeField = "hubsync"

// CompositeSpec is hubsync's part of a composite's spec.
type CompositeSpec struct {
	Hubsync Binding `json:"hubsync"`
}

// Binding is all that the composer needs to know from the hub.
type Binding struct {
	// Cluster is the member that the composite is on.
	Cluster Cluster `json:"cluster"`
	// Claim is what the composite, or the one it is nested in, stands for. A template's has none.
	Claim *ClaimRef `json:"claim,omitempty"`

	Recipe `json:",inline"`

	// Content is the revision of a template. Other composites find theirs by Revision.
	Content *Content `json:"content,omitempty"`
	// Generated is the Secret in hubsync-system that holds the generated strings.
	Generated *SecretVersion `json:"generated,omitempty"`
	// Nested offers the compositions of the composite kinds below this one.
	Nested []NestedComposition `json:"nested,omitempty"`
	// Depth counts the composites above this one, and Breadth bounds how many there are at this depth.
	Depth   int32 `json:"depth,omitempty"`
	Breadth int32 `json:"breadth,omitempty"`
	// References are the composites that this one refers to.
	References []BoundReference `json:"references,omitempty"`
	// Connection asks for the connection details to be published.
	Connection bool `json:"connection,omitempty"`
}

// Recipe names a revision, and holds what teardown needs to know of it.
type Recipe struct {
	// Revision names the CompositionRevision on the hub.
	Revision string `json:"revision"`
	// Kinds lists, as apiVersion/kind, each kind that the composite may have created under any revision.
	// It is written before the objects are, so that a crash cannot hide one.
	Kinds []string `json:"kinds,omitempty"`
	// Inputs is the Secret in hubsync-system that holds the revision's inputs.
	Inputs *SecretVersion `json:"inputs,omitempty"`
	// User is impersonated for requests about the resources.
	User string `json:"user,omitempty"`
}

// SecretVersion names a Secret. Version changes with its content, but says nothing about it.
type SecretVersion struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Cluster is what expressions see of a member.
type Cluster struct {
	Name   string                `json:"name"`
	Labels map[string]string     `json:"labels,omitempty"`
	Values *runtime.RawExtension `json:"values,omitempty"`
}

// ClaimRef names a claim.
type ClaimRef struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
}

// NestedComposition is a composition that a nested composite can choose.
type NestedComposition struct {
	// Composite is the kind that it composes, as Kind.group.
	Composite string            `json:"composite"`
	Name      string            `json:"name"`
	Labels    map[string]string `json:"labels,omitempty"`
	// Default and Enforced repeat the choices of the kind's definition.
	Default  bool `json:"default,omitempty"`
	Enforced bool `json:"enforced,omitempty"`
	// Fault is why it cannot be used. It then has no recipe.
	Fault string `json:"fault,omitempty"`

	Recipe `json:",inline"`
}

// BoundReference is a Reference whose target has been found.
type BoundReference struct {
	Name string `json:"name"`
	// Claim is the target's kind and name on the hub, for messages.
	Claim string `json:"claim"`
	// Type and Composite name the target's composite.
	Type      TypeRef `json:"type"`
	Composite string  `json:"composite"`

	// FromFieldPath is the target's field whose value goes to the path To.
	FromFieldPath string `json:"fromFieldPath,omitempty"`
	To            []Step `json:"to,omitempty"`
}

// Step leads into a field of a map, or into the item of a keyed list that has these key fields.
type Step struct {
	Field string                `json:"field,omitempty"`
	Key   *runtime.RawExtension `json:"key,omitempty"`
}

// CompositeStatus is hubsync's part of a composite's status.
type CompositeStatus struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	Hubsync    Outcome            `json:"hubsync,omitzero"`
}

// Outcome is what the composer made of a composite.
type Outcome struct {
	// Digest echoes the composite's annotation: it is the intent that this status describes.
	Digest string `json:"digest,omitempty"`
	// Inventory lists the objects that the composite has.
	Inventory []InventoryEntry `json:"inventory,omitempty"`
	// Blocking are the first few resources that are not ready.
	Blocking []BlockingResource `json:"blocking,omitempty"`
	// Held are the deletions that wait for approval.
	Held []HeldRemoval `json:"held,omitempty"`
	// Wanted are the objects that a template renders and another one has. That one hands them over rather than delete them.
	Wanted []string `json:"wanted,omitempty"`
	// ConnectionVersion is the resourceVersion of the Secret with the connection details that go with this status.
	ConnectionVersion string `json:"connectionVersion,omitempty"`
}
