package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"hubsync.dev/hubsync/deploy/local"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/watch"
)

// cluster is a control plane, the watches on it and the hubsync process that runs on it.
type cluster struct {
	*local.Cluster
	client  *kube.Client
	watches *watch.Cache
	stores  map[schema.GroupVersionKind]*watch.Store
	process *local.Process
	// peak is the peak memory of its earlier processes.
	peak float64
}

// world is one system on fresh control planes.
type world struct {
	shape
	system, dir string
	hub         *cluster
	fleet       []*cluster
	// suffix is what the Composition adds to each parameter.
	suffix string
	record func(row string, value float64)
	// settling is true between phases, when the Deployments' status rests.
	settling atomic.Bool

	// changed is closed, and replaced, when a watch has shown something.
	mu      sync.Mutex
	changed chan struct{}
}

func (w *world) start(ctx context.Context) (err error) {
	if w.hub, err = w.startCluster(ctx, "hub"); err != nil {
		return err
	}
	for i := 0; i < w.members && w.system != simulated; i++ {
		member, err := w.startCluster(ctx, memberName(i))
		if err != nil {
			return err
		}
		w.fleet = append(w.fleet, member)
		for _, ref := range w.claim(0).refs {
			w.watch(member, ref.GroupVersionKind, namespace)
		}
		if member.stores[deploymentKind] != nil {
			go w.runDeployments(ctx, member)
		}
	}
	if err := w.addUnrelated(ctx); err != nil {
		return err
	}
	if w.system == floor {
		err = w.hub.apply(ctx, floorCRD())
	} else {
		err = w.startHubsync(ctx)
	}
	if err != nil {
		return err
	}
	w.watch(w.hub, claimKind, namespace)
	return wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		_, err := w.hub.client.Resource(ctx, claimKind)
		if meta.IsNoMatchError(err) {
			return false, nil
		}
		return true, err
	})
}

func (w *world) startCluster(ctx context.Context, name string) (*cluster, error) {
	plane, err := local.Start(ctx, local.Options{Name: name, Dir: w.dir, Fsync: true})
	if err != nil {
		return nil, err
	}
	c := &cluster{Cluster: plane, stores: map[schema.GroupVersionKind]*watch.Store{}}
	if c.client, err = kube.NewClient(plane.Config); err == nil {
		c.watches = watch.NewCache(ctx, c.client)
		err = c.apply(ctx, apply.Stub(manifest.Ref{GroupVersionKind: manifest.NamespaceKind, Name: namespace}))
	}
	if err != nil {
		return nil, errors.Join(err, plane.Stop())
	}
	return c, nil
}

// addUnrelated fills the first member with objects of the claims' kinds that are not hubsync's.
func (w *world) addUnrelated(ctx context.Context) error {
	var objects []object
	for i := 0; len(objects) < w.unrelated && len(w.fleet) > 0; i++ {
		objects = append(objects, w.objects(fmt.Sprint("unrelated", i), "none")...)
	}
	return atOnce(ctx, objects, func(ctx context.Context, o object) error {
		return w.fleet[0].apply(ctx, apply.Set(o, metav1.NamespaceDefault, "metadata", "namespace"))
	})
}

func (w *world) watch(c *cluster, kind schema.GroupVersionKind, namespace string) {
	if c.stores[kind] != nil {
		return
	}
	c.stores[kind], _ = c.watches.Subscribe(kube.Selection{GVK: kind, Namespace: namespace}, watch.Handler{Changed: func(_, _ *kube.Object) {
		w.mu.Lock()
		defer w.mu.Unlock()
		close(w.changed)
		w.changed = make(chan struct{})
	}})
}

// await returns once something holds of what the watches show.
func (w *world) await(ctx context.Context, done func() bool) error {
	for {
		w.mu.Lock()
		changed := w.changed
		w.mu.Unlock()
		if done() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *cluster) get(ref manifest.Ref) *kube.Object {
	return c.stores[ref.GroupVersionKind].Get(ref.Namespace, ref.Name)
}

func (w *world) startHubsync(ctx context.Context) error {
	err := errors.Join(w.command(ctx, "install", "--crds-only"), w.serve(ctx, w.hub, "hub"))
	for _, member := range w.fleet {
		err = errors.Join(err, w.command(ctx, "join", member.Name, "--mode="+w.system, "--member-kubeconfig="+member.KubeconfigPath))
		if w.system == agent {
			err = errors.Join(err, w.serve(ctx, member, "agent"))
		}
	}
	return errors.Join(err, w.hub.apply(ctx, w.definition(), w.composition("")))
}

func (w *world) command(ctx context.Context, args ...string) error {
	if out, err := exec.CommandContext(ctx, w.binary, append(args, "--kubeconfig="+w.hub.KubeconfigPath)...).CombinedOutput(); err != nil {
		return fmt.Errorf("hubsync %s: %w: %s", args[0], err, out)
	}
	return nil
}

func (w *world) serve(ctx context.Context, on *cluster, command string) (err error) {
	on.process, err = local.StartProcess(exec.CommandContext(ctx, w.binary, command, "--kubeconfig="+on.KubeconfigPath,
		"--leader-elect=false", "--metrics-bind-address=0", "--health-probe-bind-address=0"), filepath.Join(w.dir, on.Name+"-hubsync.log"))
	return err
}

func (w *world) stop() (err error) {
	for _, c := range append(w.fleet, w.hub) {
		if c != nil {
			err = errors.Join(err, c.process.Kill(), c.Stop())
		}
	}
	return err
}

func (c *cluster) apply(ctx context.Context, objects ...object) error {
	for _, o := range objects {
		if _, err := c.client.Send(ctx, manifest.RefOf(o), kube.Patch{Type: types.ApplyPatchType, Manager: "bench"}, o); err != nil {
			return fmt.Errorf("apply %s on %s: %w", manifest.RefOf(o), c.Name, err)
		}
	}
	return nil
}
