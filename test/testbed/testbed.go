// Package testbed runs the real hubsync binary against real API servers, for tests.
// Each cluster has a proxy in front of it, through which hubsync's requests are counted and disturbed.
package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/local"
)

// Modes are the modes that every behaviour is tested in.
var Modes = []v1alpha1.Mode{v1alpha1.ModePush, v1alpha1.ModeAgent}

// binary is hubsync, built once for each test process unless HUBSYNC_TEST_BINARY names it.
var binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("HUBSYNC_TEST_BINARY"); path != "" {
		return path, nil
	}
	path := filepath.Join(scratch, "hubsync")
	if out, err := exec.CommandContext(context.Background(), "go", "build", "-ldflags=-w", "-o", path, "hubsync.dev/hubsync/cmd/hubsync").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build hubsync: %w: %s", err, out)
	}
	return path, nil
})

// Binary returns the path of the hubsync binary under test.
func Binary() (string, error) { return binary() }

var (
	scratch string
	worlds  struct {
		sync.Mutex
		all []*World
	}
)

// Main runs a package's tests, and stops every world afterwards. It keeps the logs if a test failed.
func Main(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "hubsync-test-"); err != nil {
		panic(err)
	}
	code := m.Run()
	for _, w := range worlds.all {
		w.Stop()
	}
	if code == 0 {
		_ = os.RemoveAll(scratch)
	} else {
		_ = os.Remove(filepath.Join(scratch, "hubsync"))
		fmt.Fprintln(os.Stderr, "The logs are in", scratch)
	}
	os.Exit(code)
}

// World is a hub and its members.
type World struct {
	Hub *Cluster
	// HubFlags are added when the hub is started.
	HubFlags []string

	dir      string
	mu       sync.Mutex
	clusters []*Cluster
}

// NewWorld starts a hub with its CRDs and its controllers, and clusters with these names that are not joined yet.
func NewWorld(options local.Options, members ...string) (*World, error) {
	dir, err := os.MkdirTemp(scratch, "world-")
	if err != nil {
		return nil, err
	}
	w := &World{dir: dir}
	worlds.Lock()
	worlds.all = append(worlds.all, w)
	worlds.Unlock()
	var group errgroup.Group
	group.Go(func() error { _, err := binary(); return err })
	group.Go(func() (err error) { w.Hub, err = w.AddCluster("hub", options); return err })
	for _, name := range members {
		group.Go(func() error { _, err := w.AddCluster(name, options); return err })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if _, err := w.Run("install", "--crds-only"); err != nil {
		return nil, err
	}
	return w, w.StartHub()
}

// AddCluster starts one more cluster.
func (w *World) AddCluster(name string, options local.Options) (*Cluster, error) {
	options.Name, options.Dir = name, w.dir
	c, err := startCluster(options)
	if err == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.clusters = append(w.clusters, c)
	}
	return c, err
}

// Cluster returns a cluster by its name, or nil.
func (w *World) Cluster(name string) *Cluster {
	w.mu.Lock()
	defer w.mu.Unlock()
	if i := slices.IndexFunc(w.clusters, func(c *Cluster) bool { return c.Name == name }); i >= 0 {
		return w.clusters[i]
	}
	return nil
}

// Join makes a cluster a member with "hubsync join", and in Agent mode starts its agent.
func (w *World) Join(c *Cluster, mode v1alpha1.Mode, flags ...string) error {
	c.Kill()
	args := []string{"join", c.Name, "--mode=" + strings.ToLower(string(mode)), "--member-kubeconfig=" + c.Proxy.Kubeconfig}
	if _, err := w.run(w.Hub.Proxy.Kubeconfig, append(args, flags...)); err != nil || mode == v1alpha1.ModePush {
		return err
	}
	return c.StartAgent()
}

// StartHub starts the hub's controllers. Hub.Kill ends them.
func (w *World) StartHub() error { return w.Hub.start("hub", w.HubFlags...) }

// Run runs a command against the hub, as its administrator, and returns its standard output. The error holds its standard error.
func (w *World) Run(args ...string) (string, error) { return w.run(w.Hub.KubeconfigPath, args) }

func (*World) run(kubeconfig string, args []string) (string, error) {
	path, err := binary()
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("hubsync %s: %w: %s", strings.Join(args, " "), err, exit.Stderr)
	}
	return string(out), err
}

// Stop ends every process of the world. It can be called again.
func (w *World) Stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.clusters {
		c.Kill()
	}
	for _, c := range w.clusters {
		c.Proxy.close()
		_ = c.Stop()
	}
	w.clusters = nil
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
