package testbed

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"hubsync.dev/hubsync/deploy/local"
	"hubsync.dev/hubsync/sync/kube"
)

// Cluster is a control plane, and the hub or agent process that runs on it, if any.
type Cluster struct {
	*local.Cluster
	// Client is an administrator's, and does not go through Proxy.
	Client *kube.Client
	Proxy  *Proxy

	log     string
	mu      sync.Mutex
	process *local.Process
}

func startCluster(options local.Options) (*Cluster, error) {
	plane, err := local.Start(context.Background(), options)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Cluster: plane, log: filepath.Join(options.Dir, options.Name+"-hubsync.log")}
	if c.Client, err = kube.NewClient(plane.Config); err != nil {
		return nil, err
	}
	c.Proxy, err = NewProxy(plane.Config, filepath.Join(options.Dir, options.Name+"-proxy.kubeconfig"))
	return c, err
}

// StartReplica starts one more hub process, with leader election. What it returns is the hub cluster
// with that process, its log, and a proxy of its own. Both end with the test.
func (w *World) StartReplica(t testing.TB, name string, flags ...string) *Cluster {
	t.Helper()
	proxy, err := NewProxy(w.Hub.Config, filepath.Join(w.dir, name+"-proxy.kubeconfig"))
	Must(t, err)
	c := &Cluster{Cluster: w.Hub.Cluster, Client: w.Hub.Client, Proxy: proxy, log: filepath.Join(w.dir, name+"-hubsync.log")}
	t.Cleanup(func() {
		c.Kill()
		proxy.close()
	})
	Must(t, c.start("hub", slices.Concat(w.HubFlags, []string{"--leader-elect"}, flags)...))
	return c
}

// StartAgent starts the agent of a member that is joined in Agent mode.
func (c *Cluster) StartAgent(flags ...string) error { return c.start("agent", flags...) }

func (c *Cluster) start(command string, flags ...string) error {
	path, err := binary()
	if err != nil {
		return err
	}
	c.Kill()
	args := []string{command, "--kubeconfig=" + c.Proxy.Kubeconfig, "--leader-elect=false", "--metrics-bind-address=0", "--health-probe-bind-address=0", "--log-level=debug"}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.process, err = local.StartProcess(exec.CommandContext(context.Background(), path, append(args, flags...)...), c.log)
	return err
}

// Kill ends the hub or agent process at once, as a crash would.
func (c *Cluster) Kill() {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.process.Kill()
}

// Process returns the hub or agent process, or nil.
func (c *Cluster) Process() *local.Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.process
}

// Log returns all that the hub or agent has logged.
func (c *Cluster) Log() string {
	data, _ := os.ReadFile(c.log)
	return string(data)
}
