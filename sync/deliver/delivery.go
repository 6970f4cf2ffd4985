package deliver

import (
	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
)

// MaxOrphans is how many orphans a member's status names.
const MaxOrphans = 20

// AnnotationHubID, on a Delivery, is the id of the hub's cluster, which tells it from another hub of its name.
const AnnotationHubID = v1alpha1.KeyPrefix + "hub-id"

// Deliveries selects the Deliveries of a member, on the hub.
func Deliveries(member string) kube.Selection {
	return kube.Selection{GVK: v1alpha1.DeliveryKind, Namespace: v1alpha1.MemberNamespace(member)}
}

// Secrets selects the Secrets that travel to and from a member's agent, on the hub.
func Secrets(hub, member string) kube.Selection {
	selection := composite.Managed(manifest.SecretKind, hub)
	selection.Namespace = v1alpha1.MemberNamespace(member)
	return selection
}

// PartDelivery names the Delivery of a CRD or revision.
func PartDelivery(kind, name string) string { return manifest.Name(name, kind, name) }

// Delivery is the content of a Delivery.
type Delivery struct {
	Spec   v1alpha1.DeliverySpec   `json:"spec"`
	Status v1alpha1.DeliveryStatus `json:"status"`
}

// IsOrder reports whether a Delivery is that of a composite, and not of a part.
func IsOrder(delivery *kube.Object) bool { return delivery.Labels[v1alpha1.LabelPart] == "" }
