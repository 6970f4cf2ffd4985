package v1alpha1

// Condition types.
const (
	// ConditionReady is true when an object is in use as written and healthy.
	ConditionReady = "Ready"
	// ConditionSynced is true when the latest intent has been applied everywhere.
	ConditionSynced = "Synced"
	// ConditionStalled is present, and true, while only a person can make progress.
	ConditionStalled = "Stalled"
	// ConditionVacated is true on a leaving member once nothing is placed on it.
	ConditionVacated = "Vacated"
)

// Reasons of every kind.
const (
	ReasonAvailable = "Available"
	ReasonInvalid   = "Invalid"
	ReasonDeleting  = "Deleting"
	ReasonConflict  = "Conflict"
	ReasonPending   = "Pending"
)

// Reasons of a MemberCluster.
const (
	ReasonSecretNotFound    = "SecretNotFound"
	ReasonInvalidKubeconfig = "InvalidKubeconfig"
	ReasonUnauthorized      = "Unauthorized"
	ReasonUnreachable       = "Unreachable"
	ReasonNoHeartbeat       = "NoHeartbeat"
	ReasonDuplicateCluster  = "DuplicateCluster"
	ReasonClusterChanged    = "ClusterChanged"
	ReasonHubNameTaken      = "HubNameTaken"
	ReasonInUse             = "InUse"
)

// Reasons of claims, templates and composites.
const (
	ReasonApplied             = "Applied"
	ReasonPaused              = "Paused"
	ReasonNoComposition       = "NoComposition"
	ReasonInvalidComposition  = "InvalidComposition"
	ReasonInputNotFound       = "InputNotFound"
	ReasonUnresolvedReference = "UnresolvedReference"
	ReasonUnplaced            = "Unplaced"
	ReasonMemberNotFound      = "MemberNotFound"
	ReasonMemberNotReady      = "MemberNotReady"
	ReasonRemovalHeld         = "RemovalHeld"
	ReasonKept                = "Kept"
	ReasonRollingOut          = "RollingOut"
	ReasonRolloutStopped      = "RolloutStopped"
	ReasonReleaseUnknown      = "ReleaseUnknown"
	ReasonRenderFailed        = "RenderFailed"
	ReasonUnknownKind         = "UnknownKind"
	ReasonNamespaceNotAllowed = "NamespaceNotAllowed"
	ReasonNamespaceNotFound   = "NamespaceNotFound"
	ReasonApplyFailed         = "ApplyFailed"
	ReasonImmutable           = "Immutable"
	ReasonFieldFight          = "FieldFight"
	ReasonWaiting             = "Waiting"
	ReasonNotReady            = "NotReady"
)
