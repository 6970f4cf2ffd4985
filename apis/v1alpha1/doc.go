// Package v1alpha1 holds the types of the API group hubsync.dev.
//
// +kubebuilder:object:generate=true
// +groupName=hubsync.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of every type in this package.
var GroupVersion = schema.GroupVersion{Group: "hubsync.dev", Version: "v1alpha1"}

// The kinds that are also handled as plain manifests.
var (
	ClusterTemplateKind     = GroupVersion.WithKind("ClusterTemplate")
	CompositionRevisionKind = GroupVersion.WithKind("CompositionRevision")
	DeliveryKind            = GroupVersion.WithKind("Delivery")
	TemplateInstanceKind    = GroupVersion.WithKind("TemplateInstance")
)

// AddToScheme registers this package's types.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion,
		&ClaimDefinition{}, &ClaimDefinitionList{},
		&ClusterTemplate{}, &ClusterTemplateList{},
		&Composition{}, &CompositionList{},
		&CompositionRevision{}, &CompositionRevisionList{},
		&Delivery{}, &DeliveryList{},
		&MemberCluster{}, &MemberClusterList{},
		&Rollout{}, &RolloutList{},
		&TemplateInstance{}, &TemplateInstanceList{},
	)
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
