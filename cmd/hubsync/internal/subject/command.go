package subject

import (
	"github.com/spf13/cobra"

	"hubsync.dev/hubsync/cmd/hubsync/internal/cli"
	"hubsync.dev/hubsync/cmd/hubsync/internal/output"
)

// Run gives a command the flag --output, and has it run with a connection to the hub.
func Run(cmd *cobra.Command, cluster *cli.Cluster, run func(hub *Hub, args []string) error) *output.Format {
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		hub, err := Connect(cluster)
		if err != nil {
			return err
		}
		return run(hub, args)
	}
	return output.AddFlag(cmd)
}

// AddMembersFlag declares --cluster, with completion.
func AddMembersFlag(cmd *cobra.Command, cluster *cli.Cluster, members *[]string, usage string) {
	cmd.Flags().StringSliceVar(members, "cluster", nil, usage+"; repeats")
	_ = cmd.RegisterFlagCompletionFunc("cluster", CompleteMembers(cluster)) // the flag exists
}
