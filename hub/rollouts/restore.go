package rollouts

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/catalog"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
)

// remembered is the last state of the Rollout of the source with this UID.
type remembered struct {
	source types.UID
	state
}

// recover deals with a source that has no Rollout. It makes one again that this process has seen, and reports
// false if the source has had one that it has not: a new one would take a change that was halted for stable.
func (s *step) recover(ctx context.Context) (bool, error) {
	if stored, ok := s.last.Load(s.key); ok && stored.(remembered).source == s.source.UID {
		s.state = stored.(remembered).state
		progress := s.Progress
		progress.UID = ""
		return true, s.write(ctx, progress)
	}
	return s.mayStart(), nil
}

// mayStart reports whether a source without a Rollout has never had one, and otherwise tells its claims to wait.
func (s *step) mayStart() bool {
	if old := s.Catalog.View().Rollouts[s.key]; s.source.HadRollout && (old == nil || !old.Missing || old.Generation != s.source.Generation) {
		s.Catalog.SetRollout(s.key, &catalog.Rollout{Generation: s.source.Generation, Missing: true, Fault: catalog.NoRollout(s.key)})
	}
	return !s.source.HadRollout
}

// mark records on the source whether it has a Rollout. Backups carry that, whatever order they are loaded in.
func (s *step) mark(ctx context.Context, has bool) error {
	if s.source == nil || s.source.HadRollout == has {
		return nil
	}
	var value any
	if has {
		value = s.key.RolloutName()
	}
	ref := manifest.Ref{GroupVersionKind: v1alpha1.GroupVersion.WithKind(s.key.Kind), Name: s.key.Name}
	patch := apply.Set(apply.Set(nil, value, "metadata", "annotations", v1alpha1.AnnotationRollout), string(s.source.UID), "metadata", "uid")
	_, err := s.Watches.Client.Send(ctx, ref, kube.Patch{Type: types.MergePatchType, Manager: v1alpha1.HubFieldManager}, patch)
	return client.IgnoreNotFound(err)
}

// restored reports whether the state was written for another object, and nobody has asked to forget it.
func (s *step) restored() bool {
	return s.live != nil && s.Progress.UID != "" && s.Progress.UID != s.live.UID && s.Spec.Request != v1alpha1.RequestRestart
}

// adopt makes a state that of its object. It pauses a restored rollout that would go on, as every wave
// would pass whose claims or members are not back yet.
func (s *step) adopt(p v1alpha1.RolloutProgress, latest v1alpha1.Release) v1alpha1.RolloutProgress {
	if s.restored() {
		p = *p.DeepCopy()
		switch {
		case latest == p.Target && p.Phase == v1alpha1.RolloutProgressing, latest != p.Target && latest != p.Stable:
			s.Spec.Paused, p.Restored = true, true
		case s.fault != nil:
			return p // what the source comes to is not known yet
		}
		// The time without a hub is no member's fault, and no soak.
		p.SoakingSince = nil
		for _, members := range [][]v1alpha1.RolloutMember{p.Members, p.Recovering} {
			for i := range members {
				if members[i].Restored = true; members[i].UnhealthySince != nil {
					members[i].UnhealthySince = new(metav1.NowMicro())
				}
			}
		}
	}
	p.UID = s.live.UID
	return p
}
