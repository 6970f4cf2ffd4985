// Package tree holds "hubsync tree".
package tree

import (
	"time"

	"github.com/spf13/cobra"

	"hubsync.dev/hubsync/cmd/hubsync/internal/cli"
	"hubsync.dev/hubsync/cmd/hubsync/internal/output"
	"hubsync.dev/hubsync/cmd/hubsync/internal/subject"
)

// Command returns "hubsync tree".
func Command(cluster *cli.Cluster) *cobra.Command {
	var (
		d        deepener
		clusters []string
		all      bool
		format   *output.Format
	)
	cmd := &cobra.Command{
		Use:   "tree KIND/NAME",
		Short: "Show why a claim or template is, or is not, ready",
		Long: `Show a claim or template, its members and their resources, with the first cause marked.

The claim's status is enough for that: it names the first few resources that block on each member.
If you may read more, you also see the Composition and each MemberCluster that is at fault, and every
resource on the members that can be reached: those in Push mode, and those of --member-kubeconfig.
Of more than 5 members that are ready, only the number is shown.

Exit codes: 0 whatever the health; 1 an error.`,
		Example: `  hubsync tree webapp/shop -n team-a
  hubsync tree clustertemplate/baseline --cluster edge --member-kubeconfig edge=edge.kubeconfig
  hubsync tree webapp/shop -o json | jq .cause`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: subject.Complete(cluster, subject.Placed),
	}
	d.members.AddFlag(cmd)
	subject.AddMembersFlag(cmd, cluster, &clusters, "show only this member")
	cmd.Flags().BoolVar(&all, "all", false, "show every member that is ready, however many")
	cmd.Flags().DurationVar(&d.timeout, "timeout", 10*time.Second, "how long to wait for each member; 0 contacts none")
	format = subject.Run(cmd, cluster, func(hub *subject.Hub, args []string) error {
		d.hub = hub
		ref, err := d.hub.Resolve(cmd.Context(), args, subject.Placed)
		if err != nil {
			return err
		}
		o, err := d.hub.Read(cmd.Context(), ref)
		if err != nil {
			return err
		}
		t, err := fromStatus(o, clusters, all || *format != output.Text)
		if err != nil {
			return err
		}
		d.deepen(cmd.Context(), o, t)
		t.markCause()
		return format.Write(cmd.OutOrStdout(), t)
	})
	return cmd
}
