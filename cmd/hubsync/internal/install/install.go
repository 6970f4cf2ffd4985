// Package install holds the commands that install hubsync and join members.
package install

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"hubsync.dev/hubsync/cmd/hubsync/internal/cli"
	"hubsync.dev/hubsync/deploy/chart"
	"hubsync.dev/hubsync/deploy/install"
	"hubsync.dev/hubsync/deploy/target"
	"hubsync.dev/hubsync/sync/manifest"
)

// releaseImage is set by the linker in a release whose image was published.
var releaseImage string

// Install returns "hubsync install".
func Install(cluster *cli.Cluster) *cobra.Command {
	var (
		options install.Options
		values  valueFlags
		hubName string
		toPrint bool
	)
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Install or upgrade the hub",
		Example: `  hubsync install --image registry.example.org/hubsync:v1.0.0 --wait
  hubsync install --crds-only     # for a hub that runs outside the cluster
  hubsync install --print > hubsync.yaml`,
		Args: cobra.NoArgs,
	}
	onHub := withHub(cmd, cluster)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if options.Values, err = values.read(chart.Hub); err != nil {
			return err
		}
		options.Values.Image = cmp.Or(options.Values.Image, releaseImage)
		options.Values.Hub.Name = cmp.Or(hubName, options.Values.Hub.Name)
		if !toPrint {
			return onHub(func(ctx context.Context, hub *target.Cluster) error { return install.Install(ctx, hub, options) })
		}
		objects, err := install.Manifests(options)
		if err != nil {
			return err
		}
		return printManifests(cmd.OutOrStdout(), objects)
	}
	flags := cmd.Flags()
	values.add(cmd, "by default that of this release, or else the one that is installed")
	flags.StringVar(&hubName, "hub-name", "", `name that marks what this hub puts on members; it cannot change later (default "hub")`)
	flags.BoolVar(&options.CRDsOnly, "crds-only", false, "install only the CRDs and the namespace hubsync-system")
	flags.BoolVar(&options.Wait, "wait", false, "wait until the hub's pods are ready")
	flags.BoolVar(&toPrint, "print", false, "print the manifests and contact no cluster")
	cmd.MarkFlagsMutuallyExclusive("wait", "print")
	return cmd
}

// Uninstall returns "hubsync uninstall".
func Uninstall(cluster *cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove the hub, keeping claims and everything on members",
		Long: `Remove the hub's Deployment and its rights.

Claims, everything on members and the namespace hubsync-system stay.
The CRDs of hubsync.dev are deleted only if none of them holds an object.`,
		Args: cobra.NoArgs,
	}
	onHub := withHub(cmd, cluster)
	cmd.RunE = func(*cobra.Command, []string) error { return onHub(install.Uninstall) }
	return cmd
}

// withHub declares --timeout, and returns a function that runs work on the hub within it.
func withHub(cmd *cobra.Command, cluster *cli.Cluster) func(work func(context.Context, *target.Cluster) error) error {
	timeout := cmd.Flags().Duration("timeout", 5*time.Minute, "how long to try")
	return func(work func(context.Context, *target.Cluster) error) error {
		config, err := cluster.Config()
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		hub, err := target.Connect(ctx, target.Hub, config, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		return work(ctx, hub)
	}
}

// valueFlags set the chart's values.
type valueFlags struct{ file, image string }

func (f *valueFlags) add(cmd *cobra.Command, defaultImage string) {
	cmd.Flags().StringVar(&f.file, "values", "", "file with values of the Helm chart, such as resources or tolerations")
	cmd.Flags().StringVar(&f.image, "image", "", "image to run; "+defaultImage)
}

// read leaves empty the values whose default depends on what is installed.
func (f *valueFlags) read(component chart.Component) (chart.Values, error) {
	values := chart.Defaults(component)
	values.Image, values.Hub.Name, values.Agent.ClusterRole = "", "", ""
	if f.file != "" {
		text, err := os.ReadFile(f.file)
		if err == nil {
			err = values.Merge(text)
		}
		if err != nil {
			return values, fmt.Errorf("read --values %s: %w", f.file, err)
		}
	}
	values.Image = cmp.Or(f.image, values.Image)
	return values, nil
}

func printManifests(out io.Writer, objects []*unstructured.Unstructured) error {
	manifests := make([]map[string]any, len(objects))
	for i, object := range objects {
		manifests[i] = object.Object
	}
	return manifest.WriteYAML(out, manifests...)
}
