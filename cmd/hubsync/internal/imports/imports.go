// Package imports holds the command "hubsync import".
package imports

import (
	"bufio"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/importer"
	"hubsync.dev/hubsync/sync/manifest"
)

// Command returns "hubsync import".
func Command() *cobra.Command {
	var (
		files, losses []string
		composer      string
		options       importer.Options
	)
	cmd := &cobra.Command{
		Use:   "import -f FILE...",
		Short: "Convert Crossplane, provider-kubernetes and KubeSaw manifests",
		Long: `Convert CompositeResourceDefinitions, Compositions, EnvironmentConfigs, claims, composites, Objects,
ToolchainClusters and KubeSaw's templates, and print the result as YAML. It needs no cluster.

Notes go to stderr. If anything cannot be carried over, the command names it and prints no YAML.
-n fills {{.Namespace}} in KubeSaw's templates.`,
		Example: "  hubsync import -f definition.yaml -f composition.yaml | kubectl apply -f -",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(files) == 0 {
				return errors.New("pass the manifests with -f FILE, -f FOLDER or -f -")
			}
			if options.AllowLoss, err = parseLosses(losses); err != nil {
				return err
			}
			options.ComposedByMember = composer == string(v1alpha1.ComposedByMember)
			if !options.ComposedByMember && composer != string(v1alpha1.ComposedByHubsync) {
				return fmt.Errorf("--composed-by: %q is not one of Hubsync, Member", composer)
			}
			// The flag alone counts: the namespace of a kubeconfig has nothing to do with the members.
			if flag := cmd.Flag("namespace"); flag != nil {
				options.Namespace = flag.Value.String()
			}
			// A shell expands -f *.yaml into one flag and further arguments.
			return run(cmd, append(files, args...), options)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&files, "filename", "f", nil, "file, folder or - for stdin; repeats")
	flags.StringSliceVar(&options.UnwrapProviderConfigs, "unwrap-provider-config", nil,
		"ProviderConfig that aims at the member itself, whose Objects in compositions become plain resources; * for all")
	flags.StringSliceVar(&losses, "allow-loss", nil, "what may be left out: "+lossNames())
	flags.StringVar(&composer, "composed-by", string(v1alpha1.ComposedByHubsync), "Hubsync, or Member to leave composing to Crossplane on the members")
	return cmd
}

func run(cmd *cobra.Command, files []string, options importer.Options) error {
	documents, err := importer.ReadPaths(files, cmd.InOrStdin())
	if err != nil {
		return err
	}
	result, err := importer.Import(documents, options)
	if err != nil {
		return err
	}
	for _, note := range result.Notes {
		cmd.PrintErrln("note:", note)
	}
	out := bufio.NewWriter(cmd.OutOrStdout())
	if err := manifest.WriteYAML(out, result.Objects...); err != nil {
		return err
	}
	return out.Flush()
}

func parseLosses(names []string) ([]importer.Loss, error) {
	losses := make([]importer.Loss, len(names))
	for i, name := range names {
		if losses[i] = importer.Loss(name); !slices.Contains(importer.Losses(), losses[i]) {
			return nil, fmt.Errorf("--allow-loss: %q is not one of %s", name, lossNames())
		}
	}
	return losses, nil
}

func lossNames() string {
	var names []string
	for _, loss := range importer.Losses() {
		names = append(names, string(loss))
	}
	return strings.Join(names, ", ")
}
