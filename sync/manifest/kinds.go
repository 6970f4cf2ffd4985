package manifest

import "k8s.io/apimachinery/pkg/runtime/schema"

// The built-in kinds that hubsync itself reads or writes.
var (
	ConfigMapKind = schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}
	CRDKind       = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}
	LeaseKind     = schema.GroupVersionKind{Group: "coordination.k8s.io", Version: "v1", Kind: "Lease"}
	NamespaceKind = schema.GroupVersionKind{Version: "v1", Kind: "Namespace"}
	SecretKind    = schema.GroupVersionKind{Version: "v1", Kind: "Secret"}
)
