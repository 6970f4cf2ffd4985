// Package install holds the commands that install hubsync and join members.
package install

import (
	"github.com/spf13/cobra"

	"hubsync.dev/hubsync/cmd/hubsync/internal/cli"
	"hubsync.dev/hubsync/deploy/install"
)

// Install returns "hubsync install".
func Install(cluster *cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Install or upgrade the hub",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := cluster.Config()
			if err != nil {
				return err
			}
			return install.CRDs(cmd.Context(), config)
		},
	}
	cmd.Flags().Bool("crds-only", false, "install only the CRDs and the namespace hubsync-system")
	_ = cmd.MarkFlagRequired("crds-only")
	return cmd
}
