package rollouts

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/catalog"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/watch"
)

// publish tells the claims which member has what, if that has changed.
func (s *step) publish(latest v1alpha1.Release) error {
	p := s.Progress
	next := &catalog.Rollout{Fault: s.fault, Phase: p.Phase, Untried: p.Untried, Stable: p.Stable, Target: p.Target, Members: map[string]v1alpha1.Release{}}
	if latest == p.Target {
		next.Generation = s.source.Generation
	}
	if stopped(p) {
		next.Stopped = p.Message
	}
	for _, m := range p.Members {
		next.Members[m.Name] = m.Release
	}
	if waves, err := catalog.NewWaves(s.source.Rollout); err == nil && !stopped(p) {
		next.Passed = waves[:min(int(p.Wave), len(waves))]
	}
	var err error
	if next.Inputs, err = s.parts(releases(p)); err != nil {
		return err
	}
	for _, release := range releases(p) {
		next.Kept = append(next.Kept, release.Revision)
	}
	old := s.Catalog.View().Rollouts[s.key]
	if old == nil || old.Missing || old.Untried != next.Untried || old.Generation != next.Generation || old.Phase != next.Phase || old.Stopped != next.Stopped || old.Stable != next.Stable || old.Target != next.Target ||
		!equality.Semantic.DeepEqual(old.Fault, next.Fault) || len(old.Passed) != len(next.Passed) || !maps.Equal(old.Members, next.Members) || !slices.Equal(old.Kept, next.Kept) ||
		!maps.EqualFunc(old.Inputs, next.Inputs, func(a, b *apply.Intent) bool { return a.Digest == b.Digest }) {
		s.Catalog.SetRollout(s.key, next)
	}
	return nil
}

// Preview publishes each source's Rollout as it is stored, and writes nothing. After problem.ErrPending it is to be called again.
func Preview(options Options) error {
	c := &Controller{Options: options}
	pass := watch.NewHolds(options.Watches, func(v1alpha1.Source) {}, nil).Begin(v1alpha1.Source{})
	for key, source := range options.Catalog.View().Sources {
		if source.Rollout == nil {
			continue
		}
		s := &step{Controller: c, key: key, source: source, watches: pass}
		live, err := pass.Get(kube.Selection{GVK: v1alpha1.RolloutKind}, "", key.RolloutName())
		if live == nil && err == nil && !s.mayStart() {
			continue
		}
		if live != nil {
			s.state, err = kube.Decode[state](live)
		}
		if s.Progress.Untried = false; err == nil { // that would need an answer from each member
			err = s.publish(s.Progress.Target)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
