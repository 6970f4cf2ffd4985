// Package rollouts takes the changes of a Composition or ClusterTemplate to the members in waves.
// It only decides which member has which release: the claims' own plans deliver it.
package rollouts

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/catalog"
	"hubsync.dev/hubsync/hub/conditions"
	"hubsync.dev/hubsync/hub/members"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
	"hubsync.dev/hubsync/sync/work"
)

// Claims tells a rollout how the claims and templates of its source are doing.
type Claims interface {
	// Survey lists them by member, or says why they are not all known.
	Survey(v1alpha1.Source) (map[string][]Observation, error)
	// Reported names the revision that most of their statuses show, if any.
	Reported(*catalog.Source) (string, error)
}

// Options configure the controller.
type Options struct {
	Hub      string
	Watches  *watch.Cache
	Catalog  *catalog.Catalog
	Members  *members.Provider
	Claims   Claims
	Recorder events.EventRecorder
}

// Controller is a manager.Runnable.
type Controller struct {
	Options
	applier apply.Applier
	queue   *work.Queue[v1alpha1.Source]
	holds   *watch.Holds[v1alpha1.Source]
	stored  atomic.Pointer[watch.Store]
	// last holds the state of each source's Rollout, to make one again that is deleted by a slip.
	last sync.Map // of v1alpha1.Source to remembered
}

const (
	// pendingDelay is the wait for claims that are not planned yet.
	pendingDelay = 100 * time.Millisecond
	// resurvey is the wait while a rollout is under way. A survey takes no request.
	resurvey = 250 * time.Millisecond
)

// New returns the controller.
func New(options Options) *Controller {
	c := &Controller{Options: options, applier: apply.OnHub(options.Watches.Client, options.Hub)}
	c.queue = work.NewQueue("rollout", 2, c.reconcile)
	c.holds = watch.NewHolds(options.Watches, c.queue.Wake, nil)
	options.Catalog.OnChange(c.wakeAll)
	return c
}

// Start implements manager.Runnable.
func (c *Controller) Start(ctx context.Context) error {
	store, _ := c.Watches.Subscribe(kube.Selection{GVK: v1alpha1.RolloutKind}, watch.Handler{State: c.wakeAll})
	c.stored.Store(store)
	c.wakeAll()
	return c.queue.Run(ctx)
}

// wakeAll wakes each source that has a policy or a state. A Rollout whose source this process
// has never seen is left alone, as a restore may bring it first.
func (c *Controller) wakeAll() {
	view, stored := c.Catalog.View(), c.stored.Load()
	for key, source := range view.Sources {
		if source.Rollout != nil || source.HadRollout || (stored != nil && stored.Get("", key.RolloutName()) != nil) {
			c.queue.Wake(key)
		}
	}
	for key := range view.Rollouts {
		c.queue.Wake(key)
	}
}

type state struct {
	Spec     v1alpha1.RolloutSpec     `json:"spec"`
	Progress v1alpha1.RolloutProgress `json:"progress"`
	Status   v1alpha1.RolloutStatus   `json:"status"`
}

// step is one round of work on one rollout.
type step struct {
	*Controller
	key     v1alpha1.Source
	source  *catalog.Source
	watches *watch.Pass[v1alpha1.Source]
	store   *watch.Store
	live    *kube.Object
	// fault is why the source as it is now has no release.
	fault *problem.Problem
	state
}

func (c *Controller) reconcile(ctx context.Context, key v1alpha1.Source) (time.Duration, error) {
	s := &step{Controller: c, key: key, source: c.Catalog.View().Sources[key], watches: c.holds.Begin(key), Spec: v1alpha1.RolloutSpec{Source: key}}
	var err error
	if s.store, err = s.watches.Follow(kube.Selection{GVK: v1alpha1.RolloutKind}, "", key.RolloutName()); err != nil {
		s.watches.Keep()
		return 0, err
	}
	if s.live = s.store.Get("", key.RolloutName()); s.source == nil || s.source.Rollout == nil {
		if err := s.end(ctx); err != nil {
			s.watches.Keep()
			return apply.RetryOf(err), err
		}
		s.watches.End()
		c.holds.Release(key)
		return 0, nil
	}
	defer s.watches.End()
	if s.live != nil {
		if s.state, err = kube.Decode[state](s.live); err != nil {
			return 0, err
		}
	} else if known, err := s.recover(ctx); !known || err != nil {
		return 0, err
	}
	again, err := s.run(ctx)
	if s.live != nil {
		c.last.Store(key, remembered{source: s.source.UID, state: s.state})
		err = cmp.Or(err, s.mark(ctx, true))
	}
	if errors.Is(err, problem.ErrPending) {
		return pendingDelay, nil
	}
	return again, err
}

// end removes the state of a source that is gone, or has no policy any more.
func (s *step) end(ctx context.Context) error {
	s.last.Delete(s.key)
	if err := s.mark(ctx, false); err != nil {
		return err
	}
	if err := s.collect(ctx, nil); err != nil {
		return err
	}
	if s.live != nil {
		if _, err := s.applier.Delete(ctx, s.store, s.live); err != nil {
			return err
		}
	}
	if s.Catalog.View().Rollouts[s.key] != nil {
		s.Catalog.SetRollout(s.key, nil)
	}
	return nil
}

func (s *step) run(ctx context.Context) (time.Duration, error) {
	waves, err := catalog.NewWaves(s.source.Rollout)
	latest := s.Progress.Target
	// While a hub is being restored, the last revision of a source that is not valid yet may be an older one.
	if revision := s.source.Latest(); err == nil && (s.source.Fault == nil || s.live == nil || (revision != nil && revision.Name == latest.Revision)) {
		latest, err = s.release(ctx, revision)
	}
	s.fault = s.source.Fault
	if _, lasting := errors.AsType[*problem.Problem](err); lasting {
		// The source or its inputs are at fault. What can be undone still can.
		s.fault = cmp.Or(s.fault, problem.From(err, ""))
		if latest = s.Progress.Target; s.live == nil || waves == nil {
			return 0, s.publish(latest)
		}
	} else if err != nil {
		return 0, err
	}
	before := s.Progress
	if s.live == nil {
		if before, err = s.first(ctx, latest); err != nil {
			return 0, err
		}
	} else {
		before = s.adopt(before, latest)
	}
	in := situation{policy: *s.source.Rollout, spec: s.Spec, latest: latest, now: time.Now()}
	after, again := before, time.Duration(0)
	switch {
	case s.live == nil:
		again = time.Millisecond // nothing can be surveyed before the first state is published
	case before.Phase == v1alpha1.RolloutComplete && latest == before.Target && s.Spec.Request == "" && len(before.Recovering) == 0 && !before.Restored:
	default:
		// Claims are planned by the stored state first, as the survey is of what that gives them.
		if err := s.publish(latest); err != nil {
			return 0, err
		}
		if err := s.survey(&in, waves); err != nil {
			return 0, err
		}
		if after, again = advance(before, in); after.Phase == v1alpha1.RolloutProgressing || after.Phase == v1alpha1.RolloutPaused || len(after.Recovering) > 0 {
			again = problem.Sooner(again, resurvey)
		}
	}
	if after.Target == latest {
		after.SourceGeneration = s.source.Generation
	}
	if after.Fault = ""; s.fault != nil {
		after.Fault = s.fault.Message
	}
	// The state is stored before any member gets what it says.
	if err := s.write(ctx, after); err != nil {
		return 0, err
	}
	return again, errors.Join(s.publish(latest), s.collect(ctx, releases(after)))
}

// first is the state of a source that has only now got a policy. What its claims have is stable, so that
// a change which comes in the same edit as the policy is rolled out too.
func (s *step) first(ctx context.Context, latest v1alpha1.Release) (v1alpha1.RolloutProgress, error) {
	stable := latest
	name, err := s.Claims.Reported(s.source)
	if revision := s.source.Find(name); revision != nil && name != latest.Revision {
		stable, err = s.release(ctx, revision)
		if _, lasting := errors.AsType[*problem.Problem](err); lasting {
			stable, err = v1alpha1.Release{}, nil // its inputs are gone, so its members keep what they have
		}
	}
	return v1alpha1.RolloutProgress{Phase: v1alpha1.RolloutComplete, Stable: stable, Target: stable, Untried: true}, err
}

func (s *step) survey(in *situation, waves catalog.Waves) error {
	fleet, err := s.Members.Fleet()
	if err != nil {
		return err
	}
	in.waveOf = func(name string) int {
		if m := fleet.Get(name); m != nil {
			return waves.Of(m.Labels)
		}
		return len(waves)
	}
	in.survey, err = s.Claims.Survey(s.key)
	return err
}

func (s *step) write(ctx context.Context, progress v1alpha1.RolloutProgress) error {
	if s.live != nil && s.Spec.Request == "" && equality.Semantic.DeepEqual(progress, s.Progress) {
		return nil
	}
	next := state{Spec: s.Spec, Progress: progress, Status: *s.Status.DeepCopy()}
	next.Spec.Request = ""
	fault := s.fault
	if fault == nil && progress.Phase != v1alpha1.RolloutComplete {
		fault = problem.New(string(progress.Phase), "%s", progress.Message)
	}
	conditions.Set(&next.Status.Conditions, v1alpha1.ConditionReady, 0, fault)
	ref := manifest.Ref{GroupVersionKind: v1alpha1.RolloutKind, Name: s.key.RolloutName()}
	var written *kube.Object
	var err error
	if s.live == nil {
		var m map[string]any
		if m, err = kube.ToManifest(&next); err == nil {
			maps.Copy(m, apply.Stub(ref))
			written, err = s.Watches.Client.Send(ctx, ref, kube.Patch{Type: types.ApplyPatchType, Manager: v1alpha1.HubFieldManager}, apply.IfAbsent(m))
		}
	} else {
		written, err = s.Watches.Client.Edit(ctx, ref, kube.Patch{Manager: v1alpha1.HubFieldManager},
			kube.Operation{Op: "replace", Path: "/metadata/resourceVersion", Value: s.live.ResourceVersion},
			kube.Operation{Op: "add", Path: "/spec", Value: next.Spec}, kube.Operation{Op: "add", Path: "/progress", Value: next.Progress},
			kube.Operation{Op: "add", Path: "/status", Value: next.Status})
	}
	if err != nil {
		return err
	}
	s.store.Wrote(written)
	if s.live != nil && progress.Phase != s.Progress.Phase {
		s.announce(written, progress)
	}
	s.live, s.state = written, next
	return nil
}

func (s *step) announce(rollout *kube.Object, progress v1alpha1.RolloutProgress) {
	kind := corev1.EventTypeNormal
	if stopped(progress) {
		kind = corev1.EventTypeWarning
	}
	s.Recorder.Eventf(conditions.Reference(rollout), nil, kind, string(progress.Phase), "Rollout", "%s",
		conditions.Note(progress.Target.Revision+" "+progress.Message))
}

func stopped(p v1alpha1.RolloutProgress) bool {
	return p.Phase == v1alpha1.RolloutHalted || p.Phase == v1alpha1.RolloutRolledBack
}

func releases(p v1alpha1.RolloutProgress) []v1alpha1.Release {
	all := []v1alpha1.Release{p.Stable, p.Target}
	if p.Previous != nil {
		all = append(all, *p.Previous)
	}
	for _, m := range p.Members {
		if !slices.Contains(all, m.Release) {
			all = append(all, m.Release)
		}
	}
	return all
}
