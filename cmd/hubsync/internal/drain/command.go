// Package drain holds "hubsync drain".
package drain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/cmd/hubsync/internal/cli"
	"hubsync.dev/hubsync/cmd/hubsync/internal/output"
	"hubsync.dev/hubsync/cmd/hubsync/internal/subject"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
)

var taint = corev1.Taint{Key: v1alpha1.KeyPrefix + "drain", Effect: corev1.TaintEffectNoExecute}

// exitUnfinished is for a drain that is in force, and has not moved all that it should.
const exitUnfinished = 2

type options struct {
	dryRun, undo, wait bool
	timeout            time.Duration
	format             *output.Format
}

// Command returns "hubsync drain".
func Command(cluster *cli.Cluster) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "drain MEMBER",
		Short: "Move what can be moved off a member, and keep new claims away",
		Long: `Give a member the taint hubsync.dev/drain:NoExecute, and wait for what that moves.

Nothing new is placed on it. What is placed by a count moves to another member, and is removed from this one
once it is Ready there. No data moves with it. What names the member, selects all that match, tolerates the taint
or has nowhere to go stays, and is listed. A protected object stays until "hubsync approve".

--undo takes the taint off. What has moved stays where it is now.

Exit codes: 0 all that can move has moved; 1 an error; 2 the taint is set, but a move waits for approval,
has nowhere to go, or has not finished in time.`,
		Example: `  hubsync drain east --dry-run
  hubsync drain east --timeout 30m
  hubsync drain east --undo`,
		Args: cobra.ExactArgs(1),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return subject.CompleteMembers(cluster)(cmd, args, typed)
		},
	}
	o.format = subject.Run(cmd, cluster, func(hub *subject.Hub, args []string) error {
		ctx, cancel := context.WithTimeoutCause(cmd.Context(), o.timeout, fmt.Errorf("timed out after %s", o.timeout))
		defer cancel()
		return o.run(ctx, hub, args[0], cmd.OutOrStdout(), cmd.ErrOrStderr())
	})
	flags := cmd.Flags()
	flags.BoolVar(&o.dryRun, "dry-run", false, "show what would move and what would stay, and change nothing")
	flags.BoolVar(&o.undo, "undo", false, "take the taint off")
	flags.BoolVar(&o.wait, "wait", true, "wait until what moves has left")
	flags.DurationVar(&o.timeout, "timeout", 10*time.Minute, "how long to wait")
	return cmd
}

func (o *options) run(ctx context.Context, hub *subject.Hub, member string, out, progress io.Writer) error {
	r := &report{Member: member, DryRun: o.dryRun, Undone: o.undo, Items: []*item{}}
	tainted, err := setTaint(ctx, hub, member, !o.undo, true)
	if err == nil && !o.undo {
		r.Items, err = plan(ctx, hub, tainted)
	}
	if err == nil && !o.dryRun {
		_, err = setTaint(ctx, hub, member, !o.undo, false)
	}
	if err != nil {
		return err
	}
	if o.undo || o.dryRun || !o.wait {
		return o.format.Write(out, r)
	}
	output.Tell(progress, "%s has the taint %s", member, taint.ToString())
	unfinished := await(ctx, hub, r, progress)
	if err := o.format.Write(out, r); err != nil || unfinished == nil {
		return err
	}
	if errors.Is(unfinished, context.Canceled) {
		unfinished = errors.New("interrupted")
	}
	return cli.ExitError{Code: exitUnfinished, Err: fmt.Errorf(`%w; the drain stays in force until "hubsync drain %s --undo"`, unfinished, member)}
}

// setTaint leaves the member's other taints as they are, and returns it as it is then.
func setTaint(ctx context.Context, hub *subject.Hub, member string, on, dryRun bool) (o *kube.Object, err error) {
	ref := manifest.Ref{GroupVersionKind: subject.MemberKind, Name: member}
	err = kube.RetryOnConflict(ctx, func() error {
		if o, err = hub.Read(ctx, ref); err != nil {
			return err
		}
		mc, err := subject.Typed[v1alpha1.MemberCluster](o)
		if err != nil {
			return err
		}
		ours := func(t corev1.Taint) bool { return taint.MatchTaint(&t) }
		if slices.ContainsFunc(mc.Spec.Taints, ours) == on {
			return nil
		}
		taints := slices.DeleteFunc(mc.Spec.Taints, ours)
		if on {
			taints = append(taints, taint)
		}
		spec := map[string]any{"taints": nil}
		if len(taints) > 0 {
			spec["taints"] = taints
		}
		o, err = hub.Send(ctx, ref, kube.Patch{Type: types.MergePatchType, Manager: "hubsync-drain", DryRun: dryRun},
			map[string]any{"metadata": map[string]any{"resourceVersion": o.ResourceVersion}, "spec": spec})
		return err
	})
	return o, err
}
