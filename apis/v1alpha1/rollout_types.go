package v1alpha1

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// RolloutKind is also handled as a plain manifest.
var RolloutKind = GroupVersion.WithKind("Rollout")

// OnFailure is what a rollout does when a member fails.
// +kubebuilder:validation:Enum=Halt;Rollback
type OnFailure string

// FailureRollback is the choice other than Halt.
const FailureRollback OnFailure = "Rollback"

// RolloutPolicy takes new revisions and changed inputs to the members in waves.
type RolloutPolicy struct {
	// Waves are gone through in order. A member belongs to the first that selects it, or else to a last one.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	Waves []Wave `json:"waves,omitempty"`

	// Timeout is how long a member may take to be healthy with the change. Unset is 10m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,6}(ms|s|m|h)){1,4}$`
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// OnFailure is Halt, the default, to leave every member as it is, or Rollback to take the change back.
	// +optional
	OnFailure OnFailure `json:"onFailure,omitempty"`
}

// Wave is some members that get a change together.
type Wave struct {
	// Name of the wave, for messages.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// ClusterSelector selects members by their labels. Unset selects all.
	// +optional
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`

	// MaxUnavailable is how many of the wave's members, or what share such as 25%, may have the change
	// and not be healthy at once. It is at least one. Unset is all.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^(100|[0-9]{1,2})%$`
	// +optional
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`

	// Soak is how long the whole wave must stay healthy before the next begins.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,6}(ms|s|m|h)){1,4}$`
	// +optional
	Soak *metav1.Duration `json:"soak,omitempty"`
}

// Release is what a rollout moves members to: a revision, with its inputs as they were at one moment.
// +structType=atomic
type Release struct {
	// Revision names the CompositionRevision. It is empty where it is not known what members have, and they keep that.
	Revision string `json:"revision"`

	// Inputs names the Secret in hubsync-system with a copy of the revision's inputs, if it has any.
	// +optional
	Inputs string `json:"inputs,omitempty"`
}

// RolloutPhase is where a rollout stands.
// +kubebuilder:validation:Enum=Complete;Progressing;Paused;Halted;RolledBack
type RolloutPhase string

// The phases.
const (
	RolloutComplete    RolloutPhase = "Complete"
	RolloutProgressing RolloutPhase = "Progressing"
	RolloutPaused      RolloutPhase = "Paused"
	RolloutHalted      RolloutPhase = "Halted"
	RolloutRolledBack  RolloutPhase = "RolledBack"
)

// RolloutRequest is something that a person asks of a rollout, once.
// +kubebuilder:validation:Enum=Undo;Retry;Restart
type RolloutRequest string

// The requests.
const (
	RequestUndo    RolloutRequest = "Undo"
	RequestRetry   RolloutRequest = "Retry"
	RequestRestart RolloutRequest = "Restart"
)

// RolloutSpec is what people ask of a rollout. "hubsync rollout" writes it.
type RolloutSpec struct {
	// Source is the Composition or ClusterTemplate.
	Source Source `json:"source"`

	// Paused gives the change to no further member.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// Request is Undo, to put every member back on the release before; Retry, to go on after a halt or a rollback;
	// or Restart, to forget who has what and take the source as it is now through every wave.
	// The hub clears it once it has acted.
	// +optional
	Request RolloutRequest `json:"request,omitempty"`
}

// RolloutProgress says which member has which release.
// +structType=atomic
type RolloutProgress struct {
	// SourceGeneration is the generation of the source that the hub has last looked at.
	// +optional
	SourceGeneration int64 `json:"sourceGeneration,omitempty"`

	// UID is that of the Rollout for which the hub wrote this. A Rollout with another has been restored.
	// +optional
	UID types.UID `json:"uid,omitempty"`

	// Restored is true while the rollout is paused because it was restored, when its claims may not all be back yet.
	// +optional
	Restored bool `json:"restored,omitempty"`

	// Untried is true while Stable is only what the source had when the Rollout was made, and has been through no wave.
	// It does not replace anything else that a member has of a claim from before this hub.
	// +optional
	Untried bool `json:"untried,omitempty"`

	// Phase is Complete, Progressing, Paused, Halted or RolledBack.
	Phase RolloutPhase `json:"phase"`

	// Message says what the rollout waits for, or why it has stopped.
	// +optional
	Message string `json:"message,omitempty"`

	// Fault is why the source as it is now has no release. Target is then the last one that it had.
	// +optional
	Fault string `json:"fault,omitempty"`

	// Target is the release of the source as it is now.
	Target Release `json:"target"`

	// Stable is what members have until their turn comes.
	Stable Release `json:"stable"`

	// Previous was stable before that. Undoing a complete rollout goes back to it.
	// +optional
	Previous *Release `json:"previous,omitempty"`

	// Wave counts the waves that have passed.
	// +optional
	Wave int32 `json:"wave,omitempty"`

	// SoakingSince is from when the present wave has been healthy with the target.
	// +optional
	SoakingSince *metav1.MicroTime `json:"soakingSince,omitempty"`

	// Members are those that have left the stable release.
	// +listType=atomic
	// +optional
	Members []RolloutMember `json:"members,omitempty"`

	// Recovering are the members that were taken back while unhealthy, until they are healthy again.
	// +listType=atomic
	// +optional
	Recovering []RolloutMember `json:"recovering,omitempty"`

	// Waves counts the members of each wave that have something of the source.
	// +listType=atomic
	// +optional
	Waves []WaveProgress `json:"waves,omitempty"`
}

// RolloutMember is a member whose turn has come.
type RolloutMember struct {
	// Name of the member.
	Name string `json:"name"`

	// Release is what it was given.
	Release Release `json:"release"`

	// Since is when it was given that. Claims that are newer do not count against the rollout.
	Since metav1.MicroTime `json:"since"`

	// Restored is true from a restore until the rollout goes on. Meanwhile newer claims count too, as all have been made again.
	// +optional
	Restored bool `json:"restored,omitempty"`

	// UnhealthySince is set while it is not healthy with that release.
	// +optional
	UnhealthySince *metav1.MicroTime `json:"unhealthySince,omitempty"`

	// Excused are hashes of the claims that were unhealthy there before, and do not count against the rollout either.
	// +listType=atomic
	// +optional
	Excused []string `json:"excused,omitempty"`

	// Edited are hashes of the claims that their authors have changed since. They count for the rollout, and never against it.
	// +listType=atomic
	// +optional
	Edited []string `json:"edited,omitempty"`
}

// WaveProgress counts one wave's members.
type WaveProgress struct {
	// Name of the wave.
	Name string `json:"name"`
	// Members is how many it has.
	Members int32 `json:"members"`
	// Updated is how many of those were given the target.
	Updated int32 `json:"updated"`
	// Healthy is how many of those are healthy with it.
	Healthy int32 `json:"healthy"`
}

// RolloutStatus sums up a rollout for tools that wait.
type RolloutStatus struct {
	// Conditions holds Ready.
	// +listType=atomic
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Rollout is the state of the rollouts of one Composition or ClusterTemplate. hubsync makes them.
// Its progress is no status, so that backups carry it.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=hubsync
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=".progress.phase"
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=".progress.target.revision"
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=".progress.message"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type Rollout struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RolloutSpec `json:"spec"`
	// Progress is written by the hub.
	Progress RolloutProgress `json:"progress"`
	// Status has the condition Ready, which is true while the rollout is complete.
	// +optional
	Status RolloutStatus `json:"status,omitzero"`
}

// RolloutName names the Rollout of a source.
func (s Source) RolloutName() string { return strings.ToLower(s.Kind) + "." + s.Name }

// RolloutList is a list of Rollouts.
// +kubebuilder:object:root=true
type RolloutList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Rollout `json:"items"`
}
