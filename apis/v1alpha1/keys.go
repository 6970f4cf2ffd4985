package v1alpha1

// SystemNamespace holds hubsync's own objects, on the hub and on members.
const SystemNamespace = "hubsync-system"

// DefaultHubName is the name of a hub that was given none.
const DefaultHubName = "hub"

// KubeconfigKey is the key of a kubeconfig in its Secret.
const KubeconfigKey = "kubeconfig"

// MemberNamespace is the hub namespace that an agent may read and write.
func MemberNamespace(member string) string { return "hubsync-member-" + member }

// KeyPrefix starts every label, annotation, finalizer and field manager of hubsync.
const KeyPrefix = "hubsync.dev/"

// Labels.
const (
	// LabelHub names the hub that manages an object. Watches are filtered by it.
	LabelHub = KeyPrefix + "hub"
	// LabelPart marks what composites need on a member and share: CRDs, revisions and Secrets.
	LabelPart = KeyPrefix + "part"
	// LabelMember names the member of an agent's heartbeat Lease, or of the Lease that says which replica composes it.
	LabelMember = KeyPrefix + "member"
	// LabelShare marks the Leases by which the hub's replicas share the members. It is "replica" or "member".
	LabelShare = KeyPrefix + "share"
)

// Annotations that hubsync writes.
const (
	// AnnotationOwner names the claim, template or composite that an object belongs to.
	AnnotationOwner = KeyPrefix + "owner"
	// AnnotationDigest is the digest of the intent that was last applied to an object.
	AnnotationDigest = KeyPrefix + "digest"
	// AnnotationDisposal is Protect on an object whose deletion needs approval.
	AnnotationDisposal = KeyPrefix + "disposal"
	// AnnotationAdopted lists, without values, the fields that an object had before it was adopted.
	AnnotationAdopted = KeyPrefix + "adopted"
	// AnnotationDecision holds the Decision of a claim or template.
	AnnotationDecision = KeyPrefix + "decision"
	// AnnotationRollout, on a Composition or template, says that it has had a Rollout, so that a lost one is not silently replaced.
	AnnotationRollout = KeyPrefix + "rollout"
	// AnnotationSecretVersion changes with a Secret's content, and says nothing about it.
	AnnotationSecretVersion = KeyPrefix + "secret-version"
	// AnnotationOrphans, on a heartbeat Lease, lists the first owners whose composites have no Delivery.
	AnnotationOrphans = KeyPrefix + "orphans"
	// AnnotationOrphanCount, on a heartbeat Lease, counts all of those.
	AnnotationOrphanCount = KeyPrefix + "orphan-count"
	// AnnotationClusterID, on a heartbeat Lease, is the id of the agent's cluster.
	AnnotationClusterID = KeyPrefix + "cluster-id"
	// AnnotationVersion, on a heartbeat Lease, is the Kubernetes version of the agent's cluster.
	AnnotationVersion = KeyPrefix + "kubernetes-version"
	// AnnotationEndpoint, on a heartbeat Lease, is the address at which the agent reaches its cluster.
	AnnotationEndpoint = KeyPrefix + "endpoint"
	// AnnotationUnreachable, on a replica's Lease, lists the members that it cannot reach, with commas between.
	AnnotationUnreachable = KeyPrefix + "unreachable"
)

// Annotations that people write.
const (
	// AnnotationApprove, on a claim or template, lists the ids of approved removals, with commas between.
	AnnotationApprove = KeyPrefix + "approve"
	// AnnotationAbandon, on a claim or template, lists members to forget without cleaning them.
	AnnotationAbandon = KeyPrefix + "abandon"
	// AnnotationPaused set to "true" on a claim or template stops all writes for it on members.
	AnnotationPaused = KeyPrefix + "paused"
	// AnnotationAcceptClusterID, on a MemberCluster, binds its name to the cluster with this id.
	AnnotationAcceptClusterID = KeyPrefix + "accept-cluster-id"
)

// Finalizers.
const (
	// FinalizerSync holds a claim or template until its members are clean, and a definition until its claims are gone.
	FinalizerSync = KeyPrefix + "sync"
	// FinalizerCompose holds a composite until its resources are gone.
	FinalizerCompose = KeyPrefix + "compose"
)

// Role is the last part of a field manager's name.
type Role string

// The roles under which hubsync writes to a member.
const (
	RoleSync       Role = "sync"
	RoleCompose    Role = "compose"
	RoleReferences Role = "references"
	// RoleControl passes on a pause and approvals, which must reach a composite that nothing else is applied to.
	RoleControl Role = "control"
)

// FieldManager is the manager of this role's writes to a member.
func (r Role) FieldManager(member string) string { return KeyPrefix + member + "/" + string(r) }

// Field managers that belong to no member.
const (
	// HubFieldManager writes to the hub.
	HubFieldManager = KeyPrefix + "hub"
	// InstallFieldManager writes hubsync's own CRDs and manifests.
	InstallFieldManager = KeyPrefix + "install"
)
