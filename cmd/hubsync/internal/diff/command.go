// Package diff holds "hubsync diff".
package diff

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"hubsync.dev/hubsync/cmd/hubsync/internal/cli"
	"hubsync.dev/hubsync/cmd/hubsync/internal/output"
	"hubsync.dev/hubsync/cmd/hubsync/internal/reach"
	"hubsync.dev/hubsync/cmd/hubsync/internal/subject"
	"hubsync.dev/hubsync/sync/manifest"
)

// The exit codes of kubectl diff.
const (
	exitDiffers = 1
	exitError   = 2
)

type options struct {
	files, clusters []string
	members         reach.Members
	rendered        bool
	timeout         time.Duration
	format          *output.Format
}

// Command returns "hubsync diff".
func Command(cluster *cli.Cluster) *cobra.Command {
	var o options
	failed := func(err error) error {
		if err == nil {
			return nil
		}
		return cli.ExitError{Code: exitError, Err: errors.New(output.Safe(err.Error()))}
	}
	cmd := &cobra.Command{
		Use:   "diff -f FILE",
		Short: "Show what applying claims, Compositions or templates would do on each member",
		Long: `Show what applying new or edited claims, Compositions and ClusterTemplates would add, change and
remove on each member. Nothing is written. Members with the same diff are shown once, and Secrets are masked.

A member in Push mode is compared live, by server-side dry run, with the hub's credential for it.
The hub has none for a member in Agent mode. There, what is rendered now is compared with what would be
rendered, which shows no drift, conflict, default or refusal. --member-kubeconfig compares it live too.

Exit codes: 0 no differences; 1 differences; 2 an error, or the change would fail on a member.`,
		Example: `  hubsync diff -f claim.yaml -n team-a
  hubsync diff -f composition.yaml --cluster canary
  hubsync diff -f baseline/ --member-kubeconfig edge=edge.kubeconfig -o json`,
		Args: func(cmd *cobra.Command, args []string) error { return failed(cobra.NoArgs(cmd, args)) },
		RunE: func(cmd *cobra.Command, _ []string) error {
			r, err := o.run(cmd, cluster)
			if err == nil {
				err = o.format.Write(cmd.OutOrStdout(), r)
			}
			switch {
			case err != nil:
				return failed(err)
			case r.Failed:
				return failed(errors.New("the change would fail, or could not be compared, on some members"))
			case r.Differs:
				return cli.ExitError{Code: exitDiffers}
			}
			return nil
		},
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return failed(err) })
	o.format = output.AddFlag(cmd)
	o.members.AddFlag(cmd)
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "file or folder, or - for standard input; repeats")
	subject.AddMembersFlag(cmd, cluster, &o.clusters, "compare only this member")
	flags.BoolVar(&o.rendered, "rendered", false, "contact no member, and compare renderings for all")
	flags.DurationVar(&o.timeout, "timeout", 5*time.Minute, "how long to try")
	cmd.MarkFlagsMutuallyExclusive("rendered", "member-kubeconfig")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return failed(cmd.ValidateFlagGroups()) }
	return cmd
}

func (o *options) run(cmd *cobra.Command, cluster *cli.Cluster) (*report, error) {
	if len(o.files) == 0 {
		return nil, errors.New("name the files to compare with -f")
	}
	documents, err := manifest.ReadPaths(o.files, cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	hub, err := subject.Connect(cluster)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(cmd.Context(), o.timeout, fmt.Errorf("timed out after %s", o.timeout))
	defer cancel()
	edits, err := dryRunAll(ctx, hub, documents, cmd.ErrOrStderr())
	if err != nil {
		return nil, err
	}
	return o.compare(ctx, hub, edits)
}
