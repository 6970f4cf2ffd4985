//go:build e2e

// Package e2e tests the installed product through its command line, on local control planes or on any clusters.
package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/clientcmd"

	"hubsync.dev/hubsync/deploy/local"
	"hubsync.dev/hubsync/deploy/target"
)

const patience = 2 * time.Minute

var (
	binary      = flag.String("hubsync", "", "path of the hubsync binary")
	image       = flag.String("image", "", "image to run in pods; without it, hub and agents run as processes on this machine")
	hubFlag     = flag.String("hub", "", "KUBECONFIG[,SERVER] of a disposable cluster, SERVER being its address for pods; without it, local control planes are started")
	memberFlags []string
)

func TestMain(m *testing.M) {
	flag.Func("member", "the same for a member; give at least two", func(value string) error {
		memberFlags = append(memberFlags, value)
		return nil
	})
	m.Run()
}

type cluster struct {
	*target.Cluster
	name, kubeconfig, server string
	// mode is the one that a member has between the steps.
	mode string
	// pods is nil where real pods run.
	pods *pods
}

type fleet struct {
	hub     *cluster
	members []*cluster
	changes int
}

func newFleet(t *testing.T) *fleet {
	t.Helper()
	if *binary == "" {
		t.Fatal(`pass -hubsync, or run "make e2e"`)
	}
	places := append([]string{*hubFlag}, memberFlags...)
	if *hubFlag == "" && len(memberFlags) == 0 {
		places = startPlanes(t)
	} else if *hubFlag == "" || len(memberFlags) < 2 {
		t.Fatal("pass -hub and at least two -member")
	}
	f := &fleet{hub: connect(t, "hub", target.Hub, places[0])}
	for i, place := range places[1:] {
		member := connect(t, fmt.Sprintf("member-%d", i+1), target.Member, place)
		member.mode = []string{"push", "agent"}[i%2]
		f.members = append(f.members, member)
	}
	return f
}

func startPlanes(t *testing.T) []string {
	t.Helper()
	kubeconfigs := make([]string, 3)
	var group errgroup.Group
	for i := range kubeconfigs {
		group.Go(func() error {
			plane, err := local.Start(t.Context(), local.Options{
				ControllerManager: true,
				// Some distributions turn this on, and it asks for more rights.
				APIServerFlags: []string{"--enable-admission-plugins=OwnerReferencesPermissionEnforcement"},
			})
			if err == nil {
				kubeconfigs[i] = plane.KubeconfigPath
				t.Cleanup(func() { must(t, plane.Stop()) })
			}
			return err
		})
	}
	must(t, group.Wait())
	return kubeconfigs
}

func connect(t *testing.T, name string, role target.Role, place string) *cluster {
	t.Helper()
	c := &cluster{name: name}
	c.kubeconfig, c.server, _ = strings.Cut(place, ",")
	config, err := clientcmd.BuildConfigFromFlags("", c.kubeconfig)
	must(t, err)
	c.Cluster, err = target.Connect(t.Context(), role, config, nil)
	must(t, err)
	if *image == "" {
		c.pods = startPods(t, c)
	}
	return c
}

// try runs a command against the hub.
func (f *fleet) try(ctx context.Context, args ...string) error {
	cmd := exec.CommandContext(ctx, *binary, append(args, "--kubeconfig="+f.hub.kubeconfig, "--timeout="+patience.String())...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+os.DevNull)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("hubsync %s: %w\n%s", strings.Join(args, " "), err, out)
	}
	return nil
}

// twice runs a command, and again.
func (f *fleet) twice(t *testing.T, args ...string) {
	t.Helper()
	must(t, f.try(t.Context(), args...))
	must(t, f.try(t.Context(), args...))
}

func (f *fleet) install(t *testing.T, more ...string) {
	t.Helper()
	f.twice(t, append([]string{"install", "--wait", "--hub-name=e2e", "--image=" + *image}, more...)...)
}

func (f *fleet) join(t *testing.T, member *cluster, mode string, more ...string) {
	t.Helper()
	f.twice(t, append([]string{
		"join", member.name, "--wait", "--mode=" + mode, "--member-kubeconfig=" + member.kubeconfig,
		"--hub-server=" + f.hub.server, "--member-server=" + member.server,
	}, more...)...)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	err := check()
	for deadline := time.Now().Add(patience); err != nil && time.Now().Before(deadline); err = check() {
		time.Sleep(200 * time.Millisecond)
	}
	must(t, err)
}

func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}
