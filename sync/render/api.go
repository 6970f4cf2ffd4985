// Package render turns a composition and a composite into manifests. It makes no request:
// what it needs of a cluster, it asks of its caller.
package render

import (
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/manifest"
)

// Types is what Check knows about the composite.
type Types struct {
	// Schema is the definition's openAPIV3Schema. It is nil for a template, which has no spec and no claim.
	Schema *extv1.JSONSchemaProps
	// References are the names of the definition's references.
	References []string
}

// Input is everything that one rendering depends on. Render changes none of it.
type Input struct {
	// Composite is the composite as the member has it, without spec.hubsync and status.hubsync.
	Composite map[string]any
	// Claim is nil for a template.
	Claim   *v1alpha1.ClaimRef
	Cluster v1alpha1.Cluster
	// Inputs holds the keys of each input, and Generated the random strings, by name.
	// An input that is absent has no keys. If Inputs is nil, reading any is an error.
	Inputs    map[string]map[string][]byte
	Generated map[string]string
	// References holds the composites that this one refers to. One that the claim leaves unset is absent.
	References map[string]map[string]any
	Live       Live
	// Assume, if set, gives what stands in for an object that is yet to be created, for expressions but not for patches.
	// A preview sets it, to see past the first pass. It may return nil.
	Assume func(o *Object) map[string]any
}

// Live answers questions about the member. Render asks only what an expression, patch or dependsOn needs.
type Live interface {
	// Object returns the live object, or nil if there is none that the composite may see. The result is read-only.
	Object(o *Object) (map[string]any, error)
	// ConnectionDetails returns what the object publishes in a connection Secret of its own, or nil.
	ConnectionDetails(o *Object) (map[string][]byte, error)
}

// Object is one rendered manifest.
type Object struct {
	// Resource is what it was rendered from, without its template, base and patches.
	Resource *v1alpha1.Resource
	// Ref is the identity as rendered. Its namespace is empty if the manifest has none.
	Ref manifest.Ref
	// Manifest has been through manifest.Tidy. Its top level and its metadata, labels and annotations
	// are the caller's to change; anything deeper may be shared.
	Manifest map[string]any
	// Level is above that of everything the object depends on. Namespaces and CRDs are below all that they can be.
	Level int32
	// TrustedNamespace is true if nothing that a tenant writes had a part in Ref.Namespace.
	TrustedNamespace bool
	// Ignore holds the paths of the ignoreFields that are in force.
	Ignore []string
	// Unready names a resource of dependsOn that is not ready yet, or is empty.
	Unready string

	// What Ready needs for readyWhen.
	resource *resource
	run      *run
	item     any
}

// Wait is a resource that cannot be rendered yet.
type Wait struct {
	Resource string
	// Reason names what is missing.
	Reason string
}

// Output is the result of one rendering.
type Output struct {
	// Objects are in the order of their levels, and within a level in that of the composition.
	Objects []*Object
	// Waiting are the resources that need something which the member does not show yet.
	Waiting []Wait
	// Undecided names the resources whose objects must not be pruned: those that wait,
	// and those whose when or forEach reads observed state.
	Undecided []string

	// results are by the index of the resource, for Summarize.
	results []result
}

// Summary is what a composite reports, beside its conditions.
type Summary struct {
	// Status holds the definition's status fields. One whose source is not there yet is left out.
	Status map[string]any
	// Connection holds the connection details that are known so far.
	Connection map[string][]byte
}

// Error is a fault in one field of a composition.
type Error struct {
	// Resource is empty for a field outside resources, such as status.url.
	Resource string
	// Field is the path below the resource, such as template.spec.replicas. It may be empty.
	Field string
	Err   error
}

func (e *Error) Error() string {
	message := e.Err.Error()
	if e.Field != "" {
		message = e.Field + ": " + message
	}
	if e.Resource != "" {
		message = "resources[" + e.Resource + "]: " + message
	}
	return message
}

func (e *Error) Unwrap() error { return e.Err }
