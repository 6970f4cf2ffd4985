// Package preview holds the command "hubsync render".
package preview

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/manifest"
)

type options struct {
	files, observed                 []string
	output, cluster, hub, namespace string
	status                          bool
}

// Command returns "hubsync render".
func Command() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "render -f FILE...",
		Short: "Print the resources that a claim, composite or template gives",
		Long: `Print the resources of each claim, composite and ClusterTemplate in the files, by the code that composes them
on a member. It needs no cluster.

Beside those, the files hold the ClaimDefinition, the Compositions, the Secrets and ConfigMaps that these name,
and optionally a MemberCluster. Generated strings are placeholders.

Resources that must wait for a member's state are named on stderr, and the exit code is 0. It is 1 for bad input.`,
		Example: `  hubsync render -f definition.yaml -f composition.yaml -f claim.yaml
  hubsync render -f webapp/ -f members/ --cluster east --observed live.yaml --status
  hubsync import -f crossplane/ | hubsync render -f - -o json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(o.files) == 0 {
				return errors.New("pass the manifests with -f FILE, -f FOLDER or -f -")
			}
			if o.output != "yaml" && o.output != "json" {
				return fmt.Errorf("--output: %q is not one of yaml, json", o.output)
			}
			// The flag alone counts, so that the output does not depend on a kubeconfig.
			if flag := cmd.Flag("namespace"); flag != nil {
				o.namespace = flag.Value.String()
			}
			o.namespace = cmp.Or(o.namespace, "default")
			// A shell expands -f *.yaml into one flag and further arguments.
			o.files = append(o.files, args...)
			return run(cmd, o)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "file, folder or - for stdin; repeats")
	flags.StringArrayVar(&o.observed, "observed", nil, "file or folder with live objects of the member, and claims that are referred to; repeats")
	flags.StringVarP(&o.output, "output", "o", "yaml", "yaml, or json for a List")
	flags.StringVar(&o.cluster, "cluster", "", "MemberCluster to render for, if the files hold several")
	flags.StringVar(&o.hub, "hub-name", v1alpha1.DefaultHubName, "name of the hub, which is part of derived names")
	flags.BoolVar(&o.status, "status", false, "also print each composite, with the status that it would report")
	return cmd
}

func run(cmd *cobra.Command, o options) error {
	w, err := load(o, cmd.InOrStdin(), cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	subjects, err := w.subjects()
	if err != nil {
		return err
	}
	objects := []map[string]any{}
	for _, s := range subjects {
		rendered, err := w.render(s)
		if err != nil {
			return err
		}
		objects = append(objects, rendered...)
	}
	out := bufio.NewWriter(cmd.OutOrStdout())
	if err := write(out, o.output, objects); err != nil {
		return err
	}
	return out.Flush()
}

func write(w io.Writer, format string, objects []map[string]any) error {
	if format == "yaml" {
		return manifest.WriteYAML(w, objects...)
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(struct {
		APIVersion string           `json:"apiVersion"`
		Kind       string           `json:"kind"`
		Items      []map[string]any `json:"items"`
	}{"v1", "List", objects})
}
