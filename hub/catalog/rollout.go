package catalog

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/problem"
)

// Rollout says which release of a source each member is to have.
type Rollout struct {
	// Generation is that of the source which Target stands for, or zero if the source has moved on.
	Generation int64
	// Phase is empty while no release can be made. Members then get what they would without a rollout.
	Phase v1alpha1.RolloutPhase
	// Fault is why the source as it is now has no release.
	Fault *problem.Problem
	// Missing is true while the Rollout that the source has had is not there. No release is known then.
	Missing bool
	// Untried is true if Stable has been through no wave.
	Untried bool
	// Stopped says why, in the phases Halted and RolledBack.
	Stopped        string
	Stable, Target v1alpha1.Release
	Members        map[string]v1alpha1.Release
	// Passed selects the members of the waves that have passed.
	Passed Waves
	// Kept names the revisions that the rollout may yet need.
	Kept []string
	// Inputs holds the part with each release's inputs, by Release.Inputs. One that is lost is absent.
	Inputs map[string]*apply.Intent
}

// ReleaseFor returns what a member is to have. One that arrives in a wave which has passed gets the target at once.
func (r *Rollout) ReleaseFor(member string, memberLabels labels.Set) v1alpha1.Release {
	if release, ok := r.Members[member]; ok {
		return release
	}
	if member != "" && r.Passed.Of(memberLabels) < len(r.Passed) {
		return r.Target
	}
	return r.Stable
}

// Waves are the selectors of a policy's waves.
type Waves []labels.Selector

// NewWaves reads a policy.
func NewWaves(policy *v1alpha1.RolloutPolicy) (Waves, error) {
	waves := make(Waves, len(policy.Waves))
	for i, wave := range policy.Waves {
		if waves[i] = labels.Everything(); wave.ClusterSelector == nil {
			continue
		}
		var err error
		if waves[i], err = metav1.LabelSelectorAsSelector(wave.ClusterSelector); err != nil {
			return nil, problem.New(v1alpha1.ReasonInvalid, "rollout.waves[%s].clusterSelector: %v", wave.Name, err)
		}
	}
	return waves, nil
}

// Of returns the index of a member's wave, which is len(w) for the last one that takes the rest.
func (w Waves) Of(member labels.Set) int {
	if i := slices.IndexFunc(w, func(s labels.Selector) bool { return s.Matches(member) }); i >= 0 {
		return i
	}
	return len(w)
}

// SetRollout publishes a rollout, or with nil withdraws it.
func (c *Catalog) SetRollout(key v1alpha1.Source, rollout *Rollout) {
	c.change(func(v *View) *View { return newView(v.Definitions, v.Sources, with(v.Rollouts, key, rollout)) })
}

// ReleaseUnknown is the fault of a source whose members keep what they have, as something that tells what they are to have is gone.
func ReleaseUnknown(source v1alpha1.Source, why string) *problem.Problem {
	return problem.New(v1alpha1.ReasonReleaseUnknown, `%s, so nothing is sent; restore that from a backup, or run "hubsync rollout restart %s/%s" to take the present content through the waves`,
		why, strings.ToLower(source.Kind), source.Name)
}

// NoRollout is the fault of a source that has had a Rollout, and has none now.
func NoRollout(source v1alpha1.Source) *problem.Problem {
	return ReleaseUnknown(source, "the Rollout "+source.RolloutName()+", which says what each member has, is gone")
}
