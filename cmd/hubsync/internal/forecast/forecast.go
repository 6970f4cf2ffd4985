// Package forecast runs the hub's own planner in a sandbox, to tell what the hub would do after a change.
package forecast

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/cmd/hubsync/internal/reach"
	"hubsync.dev/hubsync/cmd/hubsync/internal/sandbox"
	"hubsync.dev/hubsync/cmd/hubsync/internal/subject"
	"hubsync.dev/hubsync/hub/catalog"
	"hubsync.dev/hubsync/hub/claims"
	"hubsync.dev/hubsync/hub/members"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
	"hubsync.dev/hubsync/sync/work"
)

// Hub is a hub as it would be with some objects changed.
type Hub struct {
	Name  string
	Fleet *members.Fleet
	// Subjects are its claims and templates.
	Subjects []*kube.Object

	box     *sandbox.Box
	reader  client.Client
	watches *watch.Cache
	catalog *catalog.Catalog
	preview *claims.Preview
}

// Frozen is a hub that stays as it is first read.
type Frozen struct{ *subject.Hub }

// Freeze makes no request yet.
func Freeze(live *subject.Hub) Frozen {
	return Frozen{&subject.Hub{Client: live.Client, Config: sandbox.Snapshot(live.Config)}}
}

// Load reads a hub, with the edited objects in place of its own. It writes nothing. What it starts ends with ctx.
func Load(ctx context.Context, live Frozen, edited ...*kube.Object) (h *Hub, err error) {
	log.SetLogger(logr.Discard())
	h = &Hub{catalog: catalog.New()}
	if h.Name, err = reach.HubName(ctx, live.Hub); err != nil {
		return nil, err
	}
	if h.box, err = sandbox.New(live.Config, sandbox.ReadOnly); err != nil {
		return nil, err
	}
	for _, o := range edited {
		resource, err := live.Resource(ctx, o.GVK)
		if err != nil {
			return nil, err
		}
		h.box.Put(schema.GroupResource{Group: o.GVK.Group, Resource: resource.Plural}, o)
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	if h.reader, err = client.New(h.box.Config, client.Options{Scheme: scheme}); err != nil {
		return nil, err
	}
	h.watches = watch.NewCache(ctx, h.box.Client)
	for _, load := range []func(context.Context) error{h.loadFleet, h.loadDefinitions} {
		if err := load(ctx); err != nil {
			return nil, err
		}
	}
	if err := h.loadSources(ctx, edited); err != nil {
		return nil, err
	}
	h.preview = claims.NewPreview(claims.Options{Hub: h.Name, Workers: 1, Load: &work.Load{}, Watches: h.watches, Catalog: h.catalog}, h.Fleet, h.reader)
	return h, Patiently(ctx, func() (err error) {
		h.Subjects, err = h.preview.Subjects()
		return err
	})
}

func (h *Hub) loadFleet(ctx context.Context) error {
	registered, err := subject.ListTyped[v1alpha1.MemberCluster](ctx, h.box.Client, subject.MemberKind)
	fleet := make([]*members.Member, len(registered))
	for i, mc := range registered {
		fleet[i] = &members.Member{MemberCluster: mc, Probed: true, Fault: faultOf(mc.Status.Conditions)}
		if ready := meta.FindStatusCondition(mc.Status.Conditions, v1alpha1.ConditionReady); ready != nil && fleet[i].Fault != nil {
			fleet[i].Since = ready.LastTransitionTime.Time
		}
	}
	h.Fleet = members.NewFleet(fleet...)
	return err
}

func faultOf(conditions []metav1.Condition) *problem.Problem {
	if health := subject.HealthOf(conditions, 0, 0); !health.Ready {
		return problem.New(health.Reason, "%s", health.Message)
	}
	return nil
}

// maxRounds is above the longest chain of references, and the deepest nesting of composites.
const maxRounds = 50

// Plan forecasts some objects. They are planned until none moves any more, as claims follow those that they refer to.
func (h *Hub) Plan(ctx context.Context, ids []manifest.ID) (map[manifest.ID]*claims.Forecast, error) {
	forecasts := make(map[manifest.ID]*claims.Forecast, len(ids))
	return forecasts, Settle(ctx, h.box, func() error {
		for _, id := range ids {
			var f *claims.Forecast
			if err := Patiently(ctx, func() (err error) { f, err = h.preview.Plan(ctx, id); return err }); err != nil {
				return fmt.Errorf("plan %s: %w", id, err)
			}
			if first := forecasts[id]; first != nil && f != nil {
				f.Recorded = first.Recorded
			}
			if f != nil {
				forecasts[id] = f
			}
		}
		return nil
	})
}

// Settle repeats a round of work until it writes nothing more.
func Settle(ctx context.Context, box *sandbox.Box, round func() error) error {
	for range maxRounds {
		before := box.Writes()
		if err := Patiently(ctx, round); err != nil || box.Writes() == before {
			return err
		}
	}
	return fmt.Errorf("it still changes after %d rounds", maxRounds)
}

// Patiently repeats a step for as long as it waits for a list that is on its way.
func Patiently(ctx context.Context, step func() error) error {
	for {
		err := step()
		if !errors.Is(err, problem.ErrPending) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w, while the answer was: %s", context.Cause(ctx), err.Error())
		case <-time.After(10 * time.Millisecond):
		}
	}
}
