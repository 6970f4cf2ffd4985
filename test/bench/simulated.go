package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/watch"
	"hubsync.dev/hubsync/sync/work"
)

// simulate puts one template and all claims on every member, and counts the hub's writes.
func (w *world) simulate(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	agents, ctx := errgroup.WithContext(ctx)
	var answers atomic.Int64
	agents.Go(func() error { return w.answer(ctx, &answers) })
	err := w.joinSimulated(ctx, agents)
	if err == nil {
		err = w.spread(ctx, &answers)
	}
	stop()
	return errors.Join(err, agents.Wait())
}

func (w *world) joinSimulated(ctx context.Context, agents *errgroup.Group) error {
	start := time.Now()
	w.watch(w.hub, memberKind, "")
	var names []string
	for i := range w.members {
		names = append(names, memberName(i))
	}
	err := atOnce(ctx, names, func(joining context.Context, name string) error {
		home := apply.Stub(manifest.Ref{GroupVersionKind: manifest.NamespaceKind, Name: v1alpha1.MemberNamespace(name)})
		err := w.hub.apply(joining, home, clusterScoped(v1alpha1.GroupVersion.String(), "MemberCluster", name, object{"mode": v1alpha1.ModeAgent}))
		lease := apply.Set(apply.Stub(deliver.Heartbeat(name)), name, "metadata", "labels", v1alpha1.LabelMember)
		lease = apply.Set(lease, name, "metadata", "annotations", v1alpha1.AnnotationClusterID)
		agents.Go(func() error {
			wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
				_, _ = deliver.RenewLease(ctx, w.hub.client, lease, name, deliver.HeartbeatDuration) // the next beat tries again
			}, deliver.HeartbeatInterval, 0.1, true)
			return nil
		})
		return err
	})
	for _, name := range names {
		if err == nil {
			err = w.await(ctx, func() bool {
				return isReady(w.hub.get(manifest.Ref{GroupVersionKind: memberKind, Name: name}))
			})
		}
	}
	w.record("join, s", time.Since(start).Seconds())
	return err
}

func (w *world) spread(ctx context.Context, answers *atomic.Int64) error {
	w.watch(w.hub, v1alpha1.ClusterTemplateKind, "")
	subjects := []object{clusterScoped(v1alpha1.GroupVersion.String(), "ClusterTemplate", "baseline", object{
		"resources": []object{{"name": "settings", "template": configMap("baseline", "${cluster.name}", 0)}},
	})}
	for i := range w.claims {
		subjects = append(subjects, apply.Set(w.claim(i).manifest(), object{"clusterSelector": object{}}, "spec", "placement"))
	}
	w.settle(ctx)
	before, err := w.writes(ctx)
	start := time.Now()
	err = errors.Join(err, w.hub.apply(ctx, subjects...))
	for _, subject := range subjects {
		if err == nil {
			err = w.await(ctx, func() bool {
				o := w.hub.get(manifest.RefOf(subject))
				return isReady(o) && int(statusOf(o).ReadyClusters) == w.members
			})
		}
	}
	if err != nil {
		return err
	}
	w.record("create until Ready, s", time.Since(start).Seconds())
	w.settle(ctx)
	after, err := w.writes(ctx)
	w.record("writes by the hub for each member", (after-before-float64(answers.Load())-float64(len(subjects)))/float64(w.members))
	w.recordMemory()
	return err
}

// answer says of every composite that is delivered that it is Ready.
func (w *world) answer(ctx context.Context, count *atomic.Int64) error {
	var deliveries *watch.Store
	queue := work.NewQueue("simulated", submitters, func(ctx context.Context, id manifest.ID) (time.Duration, error) {
		live := deliveries.Get(id.Namespace, id.Name)
		if live == nil {
			return 0, nil
		}
		delivery, err := kube.Decode[deliver.Delivery](live)
		var composite object
		if err = errors.Join(err, json.Unmarshal([]byte(delivery.Spec.Manifest), &composite)); err != nil {
			return 0, fmt.Errorf("%s: %w", id, err)
		}
		count.Add(1)
		report := v1alpha1.Report{Digest: apply.Restore(composite).Digest, Synced: true, Ready: true}
		_, err = apply.WriteStatus(ctx, w.hub.client, live, v1alpha1.DeliveryStatus{ObservedGeneration: live.Generation, Report: report})
		return 0, client.IgnoreNotFound(err)
	})
	deliveries, _ = w.hub.watches.Subscribe(kube.Selection{GVK: v1alpha1.DeliveryKind}, watch.Handler{Changed: func(before, after *kube.Object) {
		if after != nil && deliver.IsOrder(after) && (before == nil || before.Generation != after.Generation) {
			queue.Wake(after.ID())
		}
	}})
	return queue.Run(ctx)
}
