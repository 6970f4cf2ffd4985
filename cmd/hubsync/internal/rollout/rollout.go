// Package rollout holds "hubsync rollout".
package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/cmd/hubsync/internal/cli"
	"hubsync.dev/hubsync/cmd/hubsync/internal/output"
	"hubsync.dev/hubsync/cmd/hubsync/internal/subject"
	"hubsync.dev/hubsync/hub/catalog"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
	"hubsync.dev/hubsync/sync/work"
)

const (
	sources = subject.Compositions | subject.Templates
	// restart is the one command that also works without a Rollout.
	restart = "restart"
	manager = "hubsync-rollout"
	// hubPatience is how long the hub may take to notice a change.
	hubPatience = 30 * time.Second
)

// Command returns "hubsync rollout".
func Command(cluster *cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{Use: "rollout", Short: "Follow, pause, resume, undo or restart the rollout of a Composition or template"}
	cmd.AddCommand(
		status(cluster),
		steer(cluster, "pause", "Give the change to no further member, nor any later change", func(*v1alpha1.Rollout) (map[string]any, error) {
			return map[string]any{"paused": true}, nil
		}),
		steer(cluster, "resume", "Go on after a pause, or try again after a halt or a rollback", func(r *v1alpha1.Rollout) (map[string]any, error) {
			// Ending a pause is no reason to try a failed change again.
			if r.Spec.Paused {
				return map[string]any{"paused": nil}, nil
			}
			return map[string]any{"request": v1alpha1.RequestRetry}, nil
		}),
		steer(cluster, "undo", "Put every member back on the release before, at once", func(r *v1alpha1.Rollout) (map[string]any, error) {
			if r.Progress.Phase == v1alpha1.RolloutComplete && r.Progress.Previous == nil {
				return nil, errors.New("there is no earlier release to go back to")
			}
			return map[string]any{"request": v1alpha1.RequestUndo}, nil
		}),
		steer(cluster, restart, "Forget who has what, and take the source as it is now through every wave", func(*v1alpha1.Rollout) (map[string]any, error) {
			return map[string]any{"request": v1alpha1.RequestRestart, "paused": nil}, nil
		}),
	)
	return cmd
}

func newCommand(cluster *cli.Cluster, name, short string) *cobra.Command {
	return &cobra.Command{
		Use: name + " KIND/NAME", Short: short, Example: "  hubsync rollout " + name + " composition/webapp",
		Args: cobra.RangeArgs(1, 2), ValidArgsFunction: subject.Complete(cluster, sources),
	}
}

func status(cluster *cli.Cluster) *cobra.Command {
	cmd := newCommand(cluster, "status", "Show a rollout's progress until it ends")
	cmd.Long = `Show a rollout's progress, wave by wave, until it ends.

Exit codes: 0 it is complete, or --watch=false found it under way; 1 it is halted, rolled back or paused,
the source is not valid, or an error.`
	cmd.Example += "\n  hubsync rollout status clustertemplate/baseline --watch=false -o json"
	format := output.AddFlag(cmd)
	follow := cmd.Flags().BoolP("watch", "w", true, "show each change until the rollout ends")
	timeout := cmd.Flags().Duration("timeout", 0, "give up after this long; 0 never does")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		if *timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, *timeout, fmt.Errorf("the rollout has not ended in %s", *timeout))
			defer cancel()
		}
		f, r, err := open(ctx, cluster, args, false)
		for err == nil {
			shown := report{r.Progress}
			if err := format.Write(cmd.OutOrStdout(), shown); err != nil {
				return err
			}
			if r.Progress.Fault != "" {
				return fmt.Errorf("the source as it is now cannot be rolled out: %s", output.Safe(r.Progress.Fault))
			}
			if phase := r.Progress.Phase; phase != v1alpha1.RolloutComplete && phase != v1alpha1.RolloutProgressing {
				return cli.ExitError{Code: 1}
			} else if phase == v1alpha1.RolloutComplete || !*follow {
				return nil
			}
			r, err = f.until(ctx, func(next *v1alpha1.Rollout) bool {
				p, was := next.Progress, shown.RolloutProgress
				return p.Phase != was.Phase || p.Fault != was.Fault || p.Message != was.Message || !equality.Semantic.DeepEqual(p.Waves, was.Waves)
			})
		}
		return err
	}
	return cmd
}

func steer(cluster *cli.Cluster, name, short string, change func(*v1alpha1.Rollout) (map[string]any, error)) *cobra.Command {
	cmd := newCommand(cluster, name, short)
	cmd.Long = short + ".\n\nExit codes: 0 the hub has acted on it; 1 an error."
	format := output.AddFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		f, r, err := open(cmd.Context(), cluster, args, name == restart)
		if err != nil {
			return err
		}
		spec, err := change(r)
		if err != nil {
			return err
		}
		written, err := f.hub.Send(cmd.Context(), f.ref, kube.Patch{Type: types.MergePatchType, Manager: manager}, map[string]any{"spec": spec})
		if err != nil {
			return err
		}
		f.store.Wrote(written)
		r, err = f.soon(cmd.Context(), func(r *v1alpha1.Rollout) bool {
			underWay := r.Progress.Phase == v1alpha1.RolloutProgressing || r.Progress.Phase == v1alpha1.RolloutPaused
			return r.Spec.Request == "" && (!underWay || r.Spec.Paused == (r.Progress.Phase == v1alpha1.RolloutPaused))
		})
		if err != nil {
			return err
		}
		return format.Write(cmd.OutOrStdout(), report{r.Progress})
	}
	return cmd
}

// follower watches one Rollout.
type follower struct {
	hub     *subject.Hub
	ref     manifest.Ref
	store   *watch.Store
	changed work.Signal
}

// open returns the Rollout of the source that args name, once that is about the source as it is now.
// With create, one that is lost is replaced by one that knows of no release.
func open(ctx context.Context, cluster *cli.Cluster, args []string, create bool) (*follower, *v1alpha1.Rollout, error) {
	hub, err := subject.Connect(cluster)
	if err != nil {
		return nil, nil, err
	}
	ref, err := hub.Resolve(ctx, args, sources)
	if err != nil {
		return nil, nil, err
	}
	source, err := hub.Read(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	spec, err := kube.Spec[v1alpha1.Revisioning](source)
	if err == nil && spec.Rollout == nil {
		err = fmt.Errorf(`%s has no spec.rollout, so its changes go to all members at once; "hubsync status" shows how they are doing`, ref)
	}
	if err != nil {
		return nil, nil, err
	}
	key := v1alpha1.Source{Kind: ref.Kind, Name: ref.Name}
	f := &follower{hub: hub, ref: manifest.Ref{GroupVersionKind: v1alpha1.RolloutKind, Name: key.RolloutName()}, changed: work.NewSignal()}
	if source.Annotations[v1alpha1.AnnotationRollout] != "" {
		if err := f.require(ctx, key, create); err != nil {
			return nil, nil, err
		}
	}
	f.store, _ = watch.NewCache(ctx, hub.Client).Subscribe(kube.Only(f.ref), watch.Handler{Changed: func(_, _ *kube.Object) { f.changed.Poke() }, State: f.changed.Poke})
	r, err := f.soon(ctx, func(r *v1alpha1.Rollout) bool { return r.Progress.SourceGeneration >= source.Generation })
	return f, r, err
}

// require makes sure of the Rollout of a source that has had one, as the hub makes no second.
func (f *follower) require(ctx context.Context, source v1alpha1.Source, create bool) error {
	if live, err := f.hub.Get(ctx, f.ref); live != nil || err != nil {
		return err
	}
	if !create {
		return catalog.NoRollout(source)
	}
	blank := &v1alpha1.Rollout{Spec: v1alpha1.RolloutSpec{Source: source}, Progress: v1alpha1.RolloutProgress{Phase: v1alpha1.RolloutComplete}}
	m, err := kube.ToManifest(blank)
	if err == nil {
		maps.Copy(m, apply.Stub(f.ref))
		_, err = f.hub.Send(ctx, f.ref, kube.Patch{Type: types.ApplyPatchType, Manager: manager}, apply.IfAbsent(m))
	}
	return err
}

func (f *follower) soon(ctx context.Context, done func(*v1alpha1.Rollout) bool) (*v1alpha1.Rollout, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, hubPatience,
		fmt.Errorf("the hub has not brought %s up to date in %s; check that the hub runs, and that the source is valid", f.ref, hubPatience))
	defer cancel()
	return f.until(ctx, done)
}

func (f *follower) until(ctx context.Context, done func(*v1alpha1.Rollout) bool) (*v1alpha1.Rollout, error) {
	for {
		if err := f.store.Err(); err != nil && !errors.Is(err, problem.ErrPending) {
			return nil, err
		}
		if live := f.store.Get("", f.ref.Name); live != nil {
			if r, err := subject.Typed[v1alpha1.Rollout](live); err != nil || done(r) {
				return r, err
			}
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-f.changed:
		}
	}
}

type report struct{ v1alpha1.RolloutProgress }

// Print shows the phase and the waves.
func (r report) Print(page *output.Page) {
	if r.Phase == v1alpha1.RolloutComplete && r.Fault != "" {
		page.Line(output.Red.Text("Not started"), output.Plain.Textf(": every member keeps %s", cmp.Or(r.Stable.Revision, "what it has")))
		return
	}
	if r.Phase == v1alpha1.RolloutComplete {
		page.Line(output.Green.Text("Complete"), output.Plain.Textf(": every member is given %s", r.Stable.Revision))
		return
	}
	colour := output.Red
	if r.Phase == v1alpha1.RolloutProgressing || r.Phase == v1alpha1.RolloutPaused {
		colour = output.Yellow
	}
	page.Line(colour.Text(string(r.Phase)), output.Plain.Textf(": %s", r.Message))
	switch r.Stable.Revision {
	case "":
		page.Linef("From what each member has to %s", r.Target.Revision)
	case r.Target.Revision:
		page.Linef("New inputs of %s", r.Target.Revision)
	default:
		page.Linef("From %s to %s", r.Stable.Revision, r.Target.Revision)
	}
	rows := [][]output.Cell{output.Cells("WAVE", "MEMBERS", "UPDATED", "HEALTHY")}
	for _, wave := range r.Waves {
		if wave.Members > 0 {
			rows = append(rows, output.Cells(wave.Name, strconv.Itoa(int(wave.Members)), strconv.Itoa(int(wave.Updated)), strconv.Itoa(int(wave.Healthy))))
		}
	}
	page.Table(rows)
	page.Line()
}
