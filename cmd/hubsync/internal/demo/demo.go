// Package demo holds "hubsync demo".
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/install"
	"hubsync.dev/hubsync/deploy/join"
	"hubsync.dev/hubsync/deploy/local"
	"hubsync.dev/hubsync/deploy/target"
)

// Command returns "hubsync demo".
func Command() *cobra.Command {
	var once bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run a hub and two members on this machine, and show a claim reaching both",
		Long: `Start three Kubernetes control planes on loopback: a hub, a Push member and an agent member.
Apply the examples, show what happens, and stay up until Ctrl-C. No other cluster is contacted.

The first run fetches Kubernetes and builds etcd, which needs Go, unless KUBEBUILDER_ASSETS names a folder with both.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := run(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr(), once)
			if err != nil && cmd.Context().Err() != nil {
				return errors.New("interrupted")
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&once, "once", false, "exit after the tour")
	return cmd
}

type cluster struct {
	*target.Cluster
	plane *local.Cluster
}

type demo struct {
	out             io.Writer
	dir             string
	hub, east, west cluster
	controllers     []*local.Process
	// fail ends the demo when a controller does.
	fail context.CancelCauseFunc
}

func run(ctx context.Context, out, progress io.Writer, once bool) (err error) {
	assets, err := local.Assets(ctx, progress)
	if err != nil {
		return err
	}
	d := &demo{out: out}
	if d.dir, err = os.MkdirTemp("", "hubsync-demo-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.stop()) }()
	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	d.fail = fail

	for _, step := range []func(context.Context) error{d.startClusters, d.joinMembers, d.tour} {
		if err := step(running); err != nil {
			if running.Err() != nil {
				return context.Cause(running)
			}
			return err
		}
	}
	if once {
		d.heading("Done. Without --once the clusters stay up to play with")
		return nil
	}
	d.invite(assets)
	<-running.Done()
	if ctx.Err() != nil {
		return nil // Ctrl-C is how the demo is meant to end.
	}
	return context.Cause(running)
}

func (d *demo) startClusters(ctx context.Context) error {
	d.heading("Starting a hub and two members on loopback")
	group, ctx := errgroup.WithContext(ctx)
	for name, c := range map[string]*cluster{"hub": &d.hub, "east": &d.east, "west": &d.west} {
		group.Go(func() (err error) {
			c.plane, err = local.Start(ctx, local.Options{Name: name, Dir: d.dir, ControllerManager: true})
			if errors.Is(err, local.ErrNoControllerManager) {
				c.plane, err = local.Start(ctx, local.Options{Name: name, Dir: d.dir})
			}
			if err != nil {
				return err
			}
			role := target.Member
			if c == &d.hub {
				role = target.Hub
			}
			c.Cluster, err = target.Connect(ctx, role, c.plane.Config, nil)
			return err
		})
	}
	return group.Wait()
}

func (d *demo) joinMembers(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := install.CRDs(ctx, d.hub.plane.Config); err != nil {
		return err
	}
	if err := d.startController("hub", d.hub); err != nil {
		return err
	}
	if err := join.Join(ctx, d.hub.Cluster, d.east.Cluster, join.Options{Name: "east"}); err != nil {
		return err
	}
	d.say("east joins in Push mode: the hub connects to it")
	west := join.Options{Name: "west", Mode: v1alpha1.ModeAgent, Labels: map[string]string{"region": "eu"}, CredentialsOnly: true}
	if err := join.Join(ctx, d.hub.Cluster, d.west.Cluster, west); err != nil {
		return err
	}
	d.say("west joins in Agent mode: its agent connects to the hub")
	return d.startController("agent", d.west)
}

func (d *demo) startController(command string, on cluster) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, command, "--kubeconfig="+on.plane.KubeconfigPath, //nolint:noctx // It runs until stop.
		"--leader-elect=false", "--metrics-bind-address=0", "--health-probe-bind-address=0")
	process, err := local.StartProcess(cmd, filepath.Join(d.dir, command+".log"))
	if err != nil {
		return err
	}
	d.controllers = append(d.controllers, process)
	go func() {
		<-process.Exited()
		d.fail(process.Err())
	}()
	return nil
}

func (d *demo) stop() (err error) {
	for _, process := range d.controllers {
		err = errors.Join(err, process.Kill())
	}
	for _, c := range []cluster{d.hub, d.east, d.west} {
		if c.plane != nil {
			err = errors.Join(err, c.plane.Stop())
		}
	}
	return errors.Join(err, os.RemoveAll(d.dir))
}

func (d *demo) invite(assets string) {
	d.heading("Your turn, in another terminal")
	d.say(`export PATH="$PATH":%q  # for kubectl`, assets)
	d.say("export KUBECONFIG=%q", d.hub.plane.KubeconfigPath+":"+d.east.plane.KubeconfigPath+":"+d.west.plane.KubeconfigPath)
	d.say("kubectl --context hub get memberclusters,greetings,webapps -A")
	d.say("kubectl --context hub -n team-a edit greeting hello")
	d.say("kubectl --context west -n team-a get configmap hello -o yaml")
	fmt.Fprintf(d.out, "\nThe logs are in %s. Ctrl-C stops everything and removes that folder.\n", d.dir)
}

func (d *demo) heading(text string) { fmt.Fprintf(d.out, "\n== %s\n", text) }

func (d *demo) say(format string, args ...any) { fmt.Fprintf(d.out, "   "+format+"\n", args...) }
