package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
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
	stores  map[schema.GroupVersionKind]*watch.Store
	process *local.Process
}

// world is one system on fresh control planes.
type world struct {
	shape
	system, dir string
	hub         *cluster
	fleet       []*cluster
	// suffix is what the Composition adds to each parameter.
	suffix string
	// changed gets a token when a watch has shown something.
	changed chan struct{}
}

func (w *world) start(ctx context.Context) (err error) {
	if w.hub, err = w.startCluster(ctx, "hub"); err != nil {
		return err
	}
	for i := range w.members {
		member, err := w.startCluster(ctx, memberName(i))
		if err != nil {
			return err
		}
		w.fleet = append(w.fleet, member)
		for _, o := range w.objects(&claim{}) {
			w.watch(ctx, member, manifest.RefOf(o).GroupVersionKind)
		}
	}
	if w.system == floor {
		err = w.hub.apply(ctx, floorCRD())
	} else {
		err = w.startHubsync(ctx)
	}
	if err != nil {
		return err
	}
	w.watch(ctx, w.hub, claimKind)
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
		err = c.apply(ctx, apply.Stub(manifest.Ref{GroupVersionKind: manifest.NamespaceKind, Name: namespace}))
	}
	if err != nil {
		return nil, errors.Join(err, plane.Stop())
	}
	return c, nil
}

func (w *world) watch(ctx context.Context, c *cluster, kind schema.GroupVersionKind) {
	c.stores[kind], _ = watch.NewCache(ctx, c.client).Subscribe(kube.Selection{GVK: kind, Namespace: namespace}, watch.Handler{Changed: func(_, _ *kube.Object) {
		select {
		case w.changed <- struct{}{}:
		default:
		}
	}})
}

func (w *world) startHubsync(ctx context.Context) error {
	err := errors.Join(w.command(ctx, "install", "--crds-only"), w.serve(ctx, w.hub, "hub"))
	for _, member := range w.fleet {
		err = errors.Join(err, w.command(ctx, "join", member.Name, "--mode="+w.system, "--member-kubeconfig="+member.KubeconfigPath))
		if w.system == agent {
			err = errors.Join(err, w.serve(ctx, member, "agent"))
		}
	}
	return errors.Join(err, w.hub.apply(ctx, definition(), w.composition("${spec.param}")))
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

// peakMemory is the process's VmHWM, in MiB.
func (c *cluster) peakMemory() float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.process.PID()))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, _ = fmt.Sscan(rest, &kib)
	return kib / 1024
}

// settle waits, for at most a minute, for a second in which the machine is mostly idle, so that no phase pays for the last one's status writes.
func settle(ctx context.Context) {
	const busyTicks = 50 // of 100 for each core
	busy := func() int64 {
		var user, nice, system int64
		stat, _ := os.ReadFile("/proc/stat")
		_, _ = fmt.Sscanf(string(stat), "cpu %d %d %d", &user, &nice, &system)
		return user + nice + system
	}
	last := busy()
	_ = wait.PollUntilContextTimeout(ctx, time.Second, time.Minute, false, func(context.Context) (bool, error) {
		before := last
		last = busy()
		return last-before < busyTicks, nil
	})
}
