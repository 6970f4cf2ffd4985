package rollouts

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/problem"
)

func (s *stepper) wave(i int) v1alpha1.Wave {
	if i < len(s.policy.Waves) {
		return s.policy.Waves[i]
	}
	return v1alpha1.Wave{Name: "rest"}
}

// passWave gives the change to as many of the present wave as it may, and reports whether that wave is over.
func (s *stepper) passWave(unhealthy, unknown []string) bool {
	wave := s.wave(int(s.Wave))
	var due []string
	size, reachable := 0, false
	for _, name := range slices.Sorted(maps.Keys(s.survey)) {
		if s.waveOf(name) == int(s.Wave) {
			size++
			reachable = reachable || slices.ContainsFunc(s.survey[name], func(o Observation) bool { return o.Health != Away })
		}
		if s.waveOf(name) <= int(s.Wave) && !s.updated(name) {
			due = append(due, name)
		}
	}
	// A member that is away counts neither for nor against the change, so a wave of such members has tried nothing.
	if size > 0 && !reachable {
		s.SoakingSince, s.Message = nil, fmt.Sprintf("the wave %s waits until one of its members can be reached", wave.Name)
		return false
	}
	limit, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(wave.MaxUnavailable, new(intstr.FromString("100%"))), size, false)
	// Trouble in a wave that has passed holds up all that follow.
	regressed := slices.ContainsFunc(unhealthy, func(name string) bool { return s.waveOf(name) < int(s.Wave) })
	waiting := slices.Clone(unhealthy)
	for _, name := range due {
		if s.waveOf(name) < int(s.Wave) || (!regressed && len(unknown) == 0 && len(waiting) < max(limit, 1)) {
			if s.give(name) {
				waiting = append(waiting, name)
			}
		}
	}
	switch {
	case len(waiting) > 0 || len(due) > 0:
		s.SoakingSince = nil
		if len(waiting) == 0 {
			waiting = due
		}
		s.Message = fmt.Sprintf("the wave %s waits for %s", wave.Name, problem.List(slices.Sorted(slices.Values(waiting))))
		return false
	case len(unknown) > 0, s.untested(wave):
		return false
	case wave.Soak == nil || size == 0:
		return true
	}
	s.SoakingSince = cmp.Or(s.SoakingSince, s.stamp())
	left := wave.Soak.Duration - s.now.Sub(s.SoakingSince.Time)
	if left > 0 {
		s.Message, s.again = fmt.Sprintf("the wave %s is healthy, and soaks for %s", wave.Name, wave.Soak.Duration), problem.Sooner(s.again, left)
	}
	return left <= 0
}

// untested reports whether claims have the change and none speaks for it. Those that do not count must not pass a wave either.
func (s *stepper) untested(wave v1alpha1.Wave) bool {
	var silent *Observation
	for _, name := range slices.Sorted(maps.Keys(s.given)) {
		for _, o := range s.survey[name] {
			switch {
			case !s.updated(name):
			case o.Health == Healthy && o.Release == s.Target:
				return false
			case silent == nil:
				silent = &o
			}
		}
	}
	if silent != nil && silent.Health > Unknown {
		s.SoakingSince = nil
		s.Message = fmt.Sprintf("the wave %s waits until something is healthy with the change; %s is not, but was unhealthy before, or was made or edited since", wave.Name, silent.ID)
	}
	return silent != nil
}

// give moves a member to the target, once it is known what is unhealthy there. What an earlier
// change of the same rollout has broken is not excused, or a second bad change would pass.
func (s *stepper) give(member string) bool {
	earlier := s.given[member]
	recovering := slices.IndexFunc(s.Recovering, func(m v1alpha1.RolloutMember) bool { return m.Name == member })
	if recovering >= 0 {
		earlier = new(s.Recovering[recovering])
	}
	m := &v1alpha1.RolloutMember{Name: member, Release: s.Target, Since: *s.stamp(), UnhealthySince: s.stamp()}
	for _, o := range s.survey[member] {
		// Without a stable release to compare with, nothing is known to have been unhealthy before.
		blind := o.Withheld || s.Stable == v1alpha1.Release{}
		counted := (blind && o.Health != Away) || (earlier != nil && counts(earlier, o))
		if o.Health == Unknown && !counted {
			return false
		}
		if o.Health != Healthy && !counted {
			m.Excused = append(m.Excused, o.hash())
		}
	}
	slices.Sort(m.Excused)
	if recovering >= 0 {
		s.Recovering = slices.Delete(s.Recovering, recovering, recovering+1)
	}
	s.given[member], s.again = m, problem.Sooner(s.again, time.Millisecond)
	return true
}

func (s *stepper) count() {
	if s.Waves = nil; s.Phase == v1alpha1.RolloutComplete {
		return
	}
	s.Waves = make([]v1alpha1.WaveProgress, len(s.policy.Waves)+1)
	for member := range s.survey {
		wave := &s.Waves[s.waveOf(member)]
		if wave.Members++; s.updated(member) {
			if wave.Updated++; s.given[member].UnhealthySince == nil {
				wave.Healthy++
			}
		}
	}
	for i := range s.Waves {
		s.Waves[i].Name = s.wave(i).Name
	}
}
