package rollouts

import (
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
)

// defaultTimeout is a policy's timeout where it sets none.
const defaultTimeout = 10 * time.Minute

// Health is how a claim or template is doing on a member. Greater is worse.
type Health int

// The healths.
const (
	Healthy Health = iota
	// Unknown has no answer yet.
	Unknown
	// Away is on a member that cannot be reached.
	Away
	Unhealthy
	// Failed cannot become healthy without an edit.
	Failed
)

// Observation is one claim or template on one member.
type Observation struct {
	ID manifest.ID
	// Edited is when its author last changed it, if that is known.
	Created, Edited time.Time
	// Withheld is true if the member is sent nothing of it, so that Health does not tell how it is doing there.
	Withheld bool
	// Release is what Health is about.
	Release v1alpha1.Release
	Health  Health
	Message string
}

func (o Observation) hash() string { return manifest.Hash(o.ID.Encode())[:8] }

// situation is all that one step of a rollout depends on.
type situation struct {
	policy v1alpha1.RolloutPolicy
	spec   v1alpha1.RolloutSpec
	latest v1alpha1.Release
	// survey holds what each member has of the source, and waveOf each member's wave.
	survey map[string][]Observation
	waveOf func(member string) int
	now    time.Time
}

type stepper struct {
	situation
	v1alpha1.RolloutProgress
	given map[string]*v1alpha1.RolloutMember
	again time.Duration
}

// advance takes a rollout as far as it can go now, and says when time alone may take it further. It is pure.
func advance(before v1alpha1.RolloutProgress, in situation) (v1alpha1.RolloutProgress, time.Duration) {
	s := &stepper{situation: in, RolloutProgress: *before.DeepCopy(), given: map[string]*v1alpha1.RolloutMember{}}
	for _, m := range s.Members {
		s.given[m.Name] = &m
	}
	s.Recovering = slices.DeleteFunc(s.Recovering, func(m v1alpha1.RolloutMember) bool { return s.health(&m, s.Stable).Health == Healthy })
	s.Restored = s.Restored && s.spec.Paused
	s.retarget()
	s.obey()
	s.noteEdits()
	if s.Phase == v1alpha1.RolloutProgressing || s.Phase == v1alpha1.RolloutPaused {
		s.progress()
	}
	s.Members = nil
	for _, name := range slices.Sorted(maps.Keys(s.given)) {
		s.Members = append(s.Members, *s.given[name])
	}
	s.count()
	return s.RolloutProgress, s.again
}

// retarget starts over when the source has changed. Members keep what they have until their turn comes again.
func (s *stepper) retarget() {
	switch s.latest {
	case s.Target:
	case s.Stable:
		s.Target = s.latest
		s.reset(v1alpha1.RolloutComplete, "")
	default:
		s.Target, s.Phase, s.Wave, s.SoakingSince = s.latest, v1alpha1.RolloutProgressing, 0, nil
	}
}

// reset puts every member on the stable release, and remembers those that have yet to recover.
func (s *stepper) reset(phase v1alpha1.RolloutPhase, message string) {
	s.Phase, s.Message, s.Wave, s.SoakingSince = phase, message, 0, nil
	for _, name := range slices.Sorted(maps.Keys(s.given)) {
		if m := s.given[name]; m.UnhealthySince != nil {
			s.Recovering = append(s.Recovering, *m)
		}
	}
	clear(s.given)
}

func (s *stepper) obey() {
	switch request := s.spec.Request; {
	case request == v1alpha1.RequestRestart && s.latest != v1alpha1.Release{}:
		s.reset(v1alpha1.RolloutProgressing, "")
		s.Stable, s.Previous, s.Untried = v1alpha1.Release{}, nil, false
	case request == v1alpha1.RequestUndo && s.Phase == v1alpha1.RolloutComplete && s.Previous != nil:
		s.Stable, s.Previous = *s.Previous, nil
		fallthrough
	case request == v1alpha1.RequestUndo && s.Phase != v1alpha1.RolloutComplete:
		s.reset(v1alpha1.RolloutRolledBack, "undone on request")
	case request == v1alpha1.RequestRetry && (s.Phase == v1alpha1.RolloutHalted || s.Phase == v1alpha1.RolloutRolledBack):
		s.Phase = v1alpha1.RolloutProgressing
		for _, m := range s.given {
			if m.UnhealthySince != nil {
				m.UnhealthySince = s.stamp()
			}
		}
	}
}

// noteEdits records the claims that were edited after their member's turn, as the times of edits do not outlast the process.
func (s *stepper) noteEdits() {
	for name, m := range s.given {
		for _, o := range s.survey[name] {
			if o.Edited.After(m.Since.Time) && counts(m, o) {
				m.Edited = append(m.Edited, o.hash())
			}
		}
	}
}

func (s *stepper) stamp() *metav1.MicroTime {
	return &metav1.MicroTime{Time: s.now.Truncate(time.Microsecond)}
}

func (s *stepper) updated(member string) bool {
	return s.given[member] != nil && s.given[member].Release == s.Target
}

// counts reports whether trouble with a claim on a member is the rollout's doing.
func counts(m *v1alpha1.RolloutMember, o Observation) bool {
	return (m.Restored || !o.Created.After(m.Since.Time)) && !slices.Contains(m.Excused, o.hash()) && !slices.Contains(m.Edited, o.hash())
}

// health returns the worst of what counts on a member that is to have a release.
func (s *stepper) health(m *v1alpha1.RolloutMember, release v1alpha1.Release) Observation {
	var worst Observation
	for _, o := range s.survey[m.Name] {
		if !counts(m, o) {
			continue
		}
		// Health that was reported for another release proves nothing.
		if o.Release != release {
			o.Health, o.Message = Unknown, "it has not been given the change yet"
		}
		if o.Health > worst.Health {
			worst = o
		}
	}
	return worst
}

func (s *stepper) progress() {
	var unhealthy, unknown []string
	for _, name := range slices.Sorted(maps.Keys(s.given)) {
		if !s.updated(name) {
			continue
		}
		m := s.given[name]
		if m.Restored && !s.spec.Paused {
			m.Since, m.Restored = *s.stamp(), false
		}
		worst := s.health(m, s.Target)
		switch {
		case worst.Health == Healthy:
			m.UnhealthySince = nil
			continue
		case worst.Health == Unknown && m.UnhealthySince == nil:
			// It was healthy, and is only being edited or has not been heard since the hub started.
			unknown = append(unknown, name)
			continue
		case m.UnhealthySince == nil:
			m.UnhealthySince = s.stamp()
		}
		if s.failed(m, worst) {
			return
		}
		unhealthy = append(unhealthy, name)
	}
	if len(unhealthy) > 0 {
		s.SoakingSince = nil
	}
	if s.spec.Paused {
		s.Phase, s.Message = v1alpha1.RolloutPaused, `no further member gets the change until "hubsync rollout resume"`
		if s.Restored {
			s.Message = `it was restored from a backup; run "hubsync rollout resume" once every claim and member is back`
		}
		return
	}
	s.Phase = v1alpha1.RolloutProgressing
	s.Wave = min(s.Wave, int32(len(s.policy.Waves))) // the policy may have lost waves
	for int(s.Wave) <= len(s.policy.Waves) {
		if !s.passWave(unhealthy, unknown) {
			return
		}
		s.Wave, s.SoakingSince = s.Wave+1, nil
	}
	if s.Previous = nil; s.Stable != (v1alpha1.Release{}) {
		s.Previous = new(s.Stable)
	}
	s.Stable, s.Untried = s.Target, len(s.given) == 0 && (s.Untried || s.Previous == nil)
	s.reset(v1alpha1.RolloutComplete, "")
}

// failed stops the rollout if a member that is not healthy cannot become so, or has run out of time.
func (s *stepper) failed(m *v1alpha1.RolloutMember, worst Observation) bool {
	timeout := defaultTimeout
	if s.policy.Timeout != nil {
		timeout = s.policy.Timeout.Duration
	}
	what := "has failed"
	if left := timeout - s.now.Sub(m.UnhealthySince.Time); worst.Health != Failed && left > 0 {
		s.again = problem.Sooner(s.again, left)
		return false
	} else if worst.Health != Failed {
		what = "was not healthy within " + timeout.String()
	}
	message := problem.Clip(fmt.Sprintf("in the wave %s, %s %s on %s: %s", s.wave(s.waveOf(m.Name)).Name, worst.ID, what, m.Name, worst.Message))
	if s.policy.OnFailure == v1alpha1.FailureRollback {
		s.reset(v1alpha1.RolloutRolledBack, message)
	} else {
		s.Phase, s.Message, s.SoakingSince = v1alpha1.RolloutHalted, message, nil
	}
	s.again = 0
	return true
}
