package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/cmd/hubsync/internal/cli"
	"hubsync.dev/hubsync/deploy/chart"
	"hubsync.dev/hubsync/deploy/join"
	"hubsync.dev/hubsync/deploy/target"
	"hubsync.dev/hubsync/sync/credentials"
)

const hubNameUsage = "the hub's name, needed only before the hub has recorded it"

// Join returns "hubsync join".
func Join(cluster *cli.Cluster) *cobra.Command {
	var (
		options join.Options
		member  memberFlags
		values  valueFlags
		mode    string
		toPrint bool
	)
	cmd := &cobra.Command{
		Use:   "join NAME",
		Short: "Make a cluster a member of the hub",
		Long: `Make a cluster a member of the hub that --kubeconfig names.

In mode push the hub gets a token for the member. In mode agent the member gets an agent and
a token for the hub. Joining again issues a new token, and with the other mode switches to it.`,
		Example: `  hubsync join east --member-kubeconfig east.kubeconfig --label region=us
  hubsync join edge --member-kubeconfig edge.kubeconfig --mode agent
  hubsync join edge --mode agent --print > agent.yaml`,
		Args: cobra.ExactArgs(1),
	}
	onHub := withHub(cmd, cluster)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.Name = args[0]
		switch strings.ToLower(mode) {
		case "":
		case "push":
			options.Mode = v1alpha1.ModePush
		case "agent":
			options.Mode = v1alpha1.ModeAgent
		default:
			return fmt.Errorf("--mode must be push or agent, not %q", mode)
		}
		agent, err := values.read(chart.Agent)
		if err != nil {
			return err
		}
		options.Values, options.FallbackImage = &agent, releaseImage
		options.ClusterRole = cmp.Or(options.ClusterRole, agent.Agent.ClusterRole)
		if toPrint {
			options.Print = func(objects []*unstructured.Unstructured) error { return printManifests(cmd.OutOrStdout(), objects) }
		}
		return onHub(func(ctx context.Context, hub *target.Cluster) error {
			joining, err := member.connect(ctx, cmd)
			if err != nil {
				return err
			}
			if err := join.Join(ctx, hub, joining, options); err != nil {
				return err
			}
			if toPrint {
				hub.Tell("the manifests hold a token: treat them as a secret, and apply them to the member before it expires")
			}
			hub.Tell(`%s has joined; "kubectl get membercluster %[1]s" shows its state`, options.Name)
			return nil
		})
	}
	flags := cmd.Flags()
	member.add(cmd)
	values.add(cmd, "by default the hub's")
	flags.StringVar(&mode, "mode", "", "push or agent; by default a member keeps its mode, and a new one gets push")
	flags.StringToStringVar(&options.Labels, "label", nil, "label to add to the MemberCluster, as key=value; repeats")
	flags.StringVar(&options.HubName, "hub-name", "", hubNameUsage)
	flags.StringVar(&options.HubServer, "hub-server", "", "address at which the agent reaches the hub, if not that of --kubeconfig")
	flags.StringVar(&options.MemberServer, "member-server", "", "address at which the hub reaches a Push member, if not that of --member-kubeconfig")
	flags.StringVar(&options.ClusterRole, "cluster-role", "", "ClusterRole that hubsync gets on the member; by default the one it has, at first cluster-admin")
	flags.DurationVar(&options.Tokens.Lifetime, "token-lifetime", credentials.DefaultLifetime, "how long each token is valid")
	flags.DurationVar(&options.Tokens.RenewAfter, "token-renew-after", 0, "age at which a token is renewed; by default a quarter of its lifetime")
	flags.BoolVar(&toPrint, "print", false, "print the agent's manifests instead of applying them")
	flags.BoolVar(&options.CredentialsOnly, "credentials-only", false, "give the member only the agent's Secret, for an agent that Helm installs")
	flags.BoolVar(&options.Replace, "replace", false, "bind a name that is taken to this cluster")
	flags.BoolVar(&options.Wait, "wait", false, "wait until the member is Ready")
	return cmd
}

// Unjoin returns "hubsync unjoin".
func Unjoin(cluster *cli.Cluster) *cobra.Command {
	var (
		options join.UnjoinOptions
		member  memberFlags
	)
	cmd := &cobra.Command{
		Use:   "unjoin NAME",
		Short: "Take a member out of the fleet, leaving its workloads in place",
		Example: `  hubsync unjoin east
  hubsync unjoin edge --purge --member-kubeconfig edge.kubeconfig
  hubsync unjoin lost --abandon`,
		Args: cobra.ExactArgs(1),
	}
	onHub := withHub(cmd, cluster)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.Name, options.Progress = args[0], cmd.ErrOrStderr()
		return onHub(func(ctx context.Context, hub *target.Cluster) error {
			leaving, err := member.connect(ctx, cmd)
			if err != nil {
				return fmt.Errorf("%w, or leave them out to work on the hub alone", err)
			}
			return join.Unjoin(ctx, hub, leaving, options)
		})
	}
	flags := cmd.Flags()
	member.add(cmd)
	flags.StringVar(&options.HubName, "hub-name", "", hubNameUsage)
	flags.BoolVar(&options.Purge, "purge", false, "delete what claims and templates have put on the member")
	flags.BoolVar(&options.Abandon, "abandon", false, "free the claims from a member that is gone, without contacting it")
	for _, other := range []string{"purge", "member-kubeconfig", "member-context"} {
		cmd.MarkFlagsMutuallyExclusive("abandon", other)
	}
	return cmd
}

// memberFlags choose the member's cluster.
type memberFlags struct{ kubeconfig, context string }

func (f *memberFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.kubeconfig, "member-kubeconfig", "", "kubeconfig of an administrator of the member; it is not stored")
	cmd.Flags().StringVar(&f.context, "member-context", "", "context of the member; without --member-kubeconfig, in $KUBECONFIG or ~/.kube/config")
}

// connect returns nil if neither flag is set.
func (f *memberFlags) connect(ctx context.Context, cmd *cobra.Command) (*target.Cluster, error) {
	if *f == (memberFlags{}) {
		return nil, nil //nolint:nilnil // The member is optional.
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	// Loaded directly, so that an empty file never falls back to the cluster that this runs in.
	file, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("read the member's kubeconfig: %w; check --member-kubeconfig", err)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, f.context, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		err = errors.New("it has no current context with a cluster")
	}
	if err != nil {
		return nil, fmt.Errorf("use the member's kubeconfig: %w; check --member-kubeconfig and --member-context", err)
	}
	return target.Connect(ctx, target.Member, config, cmd.ErrOrStderr())
}
