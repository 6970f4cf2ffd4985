package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
)

const (
	// submitters is how many claims are written at once.
	submitters = 32
	samples    = 30
	sampleGap  = 100 * time.Millisecond
	runLimit   = time.Hour
)

// measure takes one system through every phase. It keeps the logs if that fails.
func measure(ctx context.Context, s shape, system string) (figures map[string]float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, runLimit)
	defer cancel()
	w := &world{shape: s, system: system, changed: make(chan struct{}, 1)}
	if w.dir, err = os.MkdirTemp("", "hubsync-bench-"); err != nil {
		return nil, err
	}
	defer func() {
		if err = errors.Join(err, w.stop()); err != nil {
			err = fmt.Errorf("%w (the logs are in %s)", err, w.dir)
		} else {
			err = os.RemoveAll(w.dir)
		}
	}()
	if err := w.start(ctx); err != nil {
		return nil, err
	}
	var all []*claim
	for i := range s.claims + s.members {
		all = append(all, s.claim(i))
	}
	// One more claim on each member is a warm-up, and stays.
	claims := all[:s.claims]
	if _, err := w.bulk(ctx, all[s.claims:], w.create, w.ready); err != nil {
		return nil, err
	}
	figures = map[string]float64{}
	phase := func(row string, run func() (float64, error)) {
		if err == nil {
			settle(ctx)
			figures[row], err = run()
		}
	}
	phase(createReady, func() (float64, error) { return w.bulk(ctx, claims, w.create, w.ready) })
	phase(update, func() (float64, error) { return w.bulk(ctx, claims, w.change, w.delivered) })
	phase(oneChange, func() (float64, error) { return w.sample(ctx, claims, w.change) })
	phase(drift, func() (float64, error) { return w.sample(ctx, claims, w.disturb) })
	if system != floor {
		phase(recompose, func() (float64, error) { return w.recompose(ctx, claims) })
	}
	hub := 0.0
	if system != floor && err == nil {
		hub = w.hub.peakMemory()
		phase(restart, func() (float64, error) { return w.restart(ctx, claims[0]) })
	}
	phase(remove, func() (float64, error) { return w.bulk(ctx, claims, w.delete, w.gone) })
	if system != floor && err == nil {
		figures[hubMemory] = max(hub, w.hub.peakMemory())
	}
	for _, member := range w.fleet {
		if system == agent {
			figures[agentMemory] = max(figures[agentMemory], member.peakMemory())
		}
	}
	return figures, err
}

type action func(context.Context, *claim) error

// bulk does something to all claims, and returns the seconds until done holds of each.
func (w *world) bulk(ctx context.Context, claims []*claim, do action, done func(*claim) bool) (float64, error) {
	start := time.Now()
	group, submitting := errgroup.WithContext(ctx)
	group.SetLimit(submitters)
	for _, c := range claims {
		group.Go(func() error { return do(submitting, c) })
	}
	if err := group.Wait(); err != nil {
		return 0, err
	}
	for _, c := range claims {
		for !done(c) {
			select {
			case <-w.changed:
			case <-ctx.Done():
				return 0, fmt.Errorf("waiting for %s: %w", c.name, ctx.Err())
			}
		}
	}
	return time.Since(start).Seconds(), nil
}

// sample does something to one claim at a time, and returns the median of the milliseconds until it is delivered.
func (w *world) sample(ctx context.Context, claims []*claim, do action) (float64, error) {
	var times []float64
	for i := range samples {
		seconds, err := w.bulk(ctx, claims[i%len(claims):][:1], do, w.delivered)
		if err != nil {
			return 0, err
		}
		times = append(times, seconds*1000)
		time.Sleep(sampleGap)
	}
	return median(times), nil
}

func (w *world) recompose(ctx context.Context, claims []*claim) (float64, error) {
	start := time.Now()
	w.suffix = "-recomposed"
	if err := w.hub.apply(ctx, w.composition("${spec.param}"+w.suffix)); err != nil {
		return 0, err
	}
	_, err := w.bulk(ctx, claims, func(context.Context, *claim) error { return nil }, w.delivered)
	return time.Since(start).Seconds(), err
}

func (w *world) restart(ctx context.Context, c *claim) (float64, error) {
	return w.bulk(ctx, []*claim{c}, func(ctx context.Context, c *claim) error {
		return errors.Join(w.hub.process.Kill(), w.serve(context.WithoutCancel(ctx), w.hub, "hub"), w.change(ctx, c))
	}, w.delivered)
}

// byHand does on each of a claim's members what the floor has no controller for.
func (w *world) byHand(c *claim, do func(*cluster) error) error {
	var group errgroup.Group
	for _, m := range c.members {
		if w.system == floor {
			group.Go(func() error { return do(w.fleet[m]) })
		}
	}
	return group.Wait()
}

func merge(ctx context.Context, c *cluster, ref manifest.Ref, subresource string, patch object) (*kube.Object, error) {
	return c.client.Send(ctx, ref, kube.Patch{Type: types.MergePatchType, Manager: "editor", Subresource: subresource}, patch)
}

func (w *world) create(ctx context.Context, c *claim) error {
	err := errors.Join(w.hub.apply(ctx, c.manifest()), w.byHand(c, func(m *cluster) error { return m.apply(ctx, w.objects(c)...) }))
	if w.system == floor && err == nil {
		_, err = merge(ctx, w.hub, c.ref(claimKind), "status", object{"status": object{"conditions": []object{{"type": "Ready", "status": "True"}}}})
	}
	return err
}

func (w *world) change(ctx context.Context, c *claim) error {
	c.param = fmt.Sprint(time.Now().UnixNano())
	_, err := merge(ctx, w.hub, c.ref(claimKind), "", object{"spec": object{"param": c.param}})
	return errors.Join(err, w.byHand(c, func(m *cluster) error { return m.apply(ctx, w.objects(c)[0]) }))
}

func (w *world) disturb(ctx context.Context, c *claim) error {
	member := w.fleet[c.members[0]]
	drifted, err := merge(ctx, member, c.ref(manifest.ConfigMapKind), "", object{"data": object{"param": "drifted"}})
	if err != nil {
		return err
	}
	member.stores[manifest.ConfigMapKind].Wrote(drifted) // so that the version before does not pass for the repair
	if w.system == floor {
		return member.apply(ctx, w.objects(c)[0])
	}
	return nil
}

func (w *world) delete(ctx context.Context, c *claim) error {
	remove := func(on *cluster) (err error) {
		for _, store := range on.stores {
			if o := store.Get(namespace, c.name); o != nil && err == nil {
				_, err = on.client.Delete(ctx, o.Ref(), o.UID)
			}
		}
		return err
	}
	return errors.Join(remove(w.hub), w.byHand(c, remove))
}

func (w *world) present(c *claim) (n int) {
	for _, m := range c.members {
		for _, store := range w.fleet[m].stores {
			if store.Get(namespace, c.name) != nil {
				n++
			}
		}
	}
	return n
}

func (w *world) delivered(c *claim) bool {
	return w.present(c) == len(c.members)*len(w.fleet[0].stores) && !slices.ContainsFunc(c.members, func(m int) bool {
		configMap := w.fleet[m].stores[manifest.ConfigMapKind].Get(namespace, c.name)
		if configMap == nil {
			return true
		}
		data, _ := kube.Data(configMap)
		return string(data["param"]) != c.param+w.suffix
	})
}

func (w *world) ready(c *claim) bool {
	o := w.hub.stores[claimKind].Get(namespace, c.name)
	if o == nil || !w.delivered(c) {
		return false
	}
	doc, _ := kube.Decode[struct {
		Status v1alpha1.SyncStatus `json:"status"`
	}](o)
	return meta.IsStatusConditionTrue(doc.Status.Conditions, v1alpha1.ConditionReady)
}

func (w *world) gone(c *claim) bool {
	return w.present(c) == 0 && w.hub.stores[claimKind].Get(namespace, c.name) == nil
}
