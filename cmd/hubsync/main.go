// Command hubsync holds the hub, the agent and the command line.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"hubsync.dev/hubsync/cmd/hubsync/internal/approve"
	"hubsync.dev/hubsync/cmd/hubsync/internal/cli"
	"hubsync.dev/hubsync/cmd/hubsync/internal/demo"
	"hubsync.dev/hubsync/cmd/hubsync/internal/diff"
	"hubsync.dev/hubsync/cmd/hubsync/internal/drain"
	"hubsync.dev/hubsync/cmd/hubsync/internal/imports"
	"hubsync.dev/hubsync/cmd/hubsync/internal/install"
	"hubsync.dev/hubsync/cmd/hubsync/internal/output"
	"hubsync.dev/hubsync/cmd/hubsync/internal/preview"
	"hubsync.dev/hubsync/cmd/hubsync/internal/rollout"
	"hubsync.dev/hubsync/cmd/hubsync/internal/serve"
	"hubsync.dev/hubsync/cmd/hubsync/internal/status"
	"hubsync.dev/hubsync/cmd/hubsync/internal/tree"
	"hubsync.dev/hubsync/cmd/hubsync/internal/version"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := root().ExecuteContext(ctx)
	stop()
	if err == nil {
		return
	}
	exit := cli.ExitError{Code: 1, Err: err}
	errors.As(err, &exit)
	if exit.Err != nil {
		fmt.Fprintln(os.Stderr, "hubsync:", output.SafeLines(exit.Err.Error()))
	}
	os.Exit(exit.Code)
}

func root() *cobra.Command {
	cmd := &cobra.Command{
		Use:           "hubsync",
		Short:         "Turn claims on a hub cluster into resources on member clusters",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	var cluster cli.Cluster
	cluster.AddFlags(cmd.PersistentFlags())
	cmd.AddCommand(
		serve.Hub(&cluster),
		serve.Agent(&cluster),
		rollout.Command(&cluster),
		install.Install(&cluster),
		install.Uninstall(&cluster),
		install.Join(&cluster),
		install.Unjoin(&cluster),
		approve.Command(&cluster),
		tree.Command(&cluster),
		status.Command(&cluster),
		drain.Command(&cluster),
		diff.Command(&cluster),
		imports.Command(),
		preview.Command(),
		demo.Command(),
		version.Command(),
	)
	return cmd
}
