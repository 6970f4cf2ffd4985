// Package status holds "hubsync status".
package status

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"

	"hubsync.dev/hubsync/cmd/hubsync/internal/cli"
	"hubsync.dev/hubsync/cmd/hubsync/internal/output"
	"hubsync.dev/hubsync/cmd/hubsync/internal/subject"
	"hubsync.dev/hubsync/sync/kube"
)

type options struct {
	all, watch bool
	selector   string
	filter
	kinds  []string
	format *output.Format
}

// Command returns "hubsync status".
func Command(cluster *cli.Cluster) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "status [KIND...]",
		Short: "Show claims and templates against members",
		Long: `Show the claims of a namespace, and the templates, against the members that they are on.

Up to 8 members get a column each. With more, each row counts its members and names those that are not ready.
What you may not read is left out, and named. "hubsync tree" says more about one row.

Exit codes: 0 whatever the health; 1 an error, or nothing may be read.`,
		Example: `  hubsync status -n team-a
  hubsync status -A --unready --watch
  hubsync status webapp -A --cluster east -o json`,
		ValidArgsFunction: subject.CompleteKinds(cluster, subject.Placed),
	}
	o.format = subject.Run(cmd, cluster, func(hub *subject.Hub, args []string) error {
		if _, err := labels.Parse(o.selector); err != nil {
			return fmt.Errorf("--selector: %w", err)
		}
		if o.kinds = args; o.watch {
			return o.follow(cmd.Context(), hub, cmd.OutOrStdout())
		}
		return o.once(cmd.Context(), hub, cmd.OutOrStdout())
	})
	flags := cmd.Flags()
	flags.BoolVarP(&o.all, "all-namespaces", "A", false, "show the claims of every namespace")
	flags.BoolVarP(&o.watch, "watch", "w", false, "show it again on each change, until interrupted")
	flags.StringVarP(&o.selector, "selector", "l", "", "show only claims and templates with these labels")
	flags.BoolVar(&o.unready, "unready", false, "show only what is not ready, or needs attention")
	subject.AddMembersFlag(cmd, cluster, &o.clusters, "show only this member and what is on it")
	return cmd
}

// selections returns what to list. The members come first.
func (o *options) selections(ctx context.Context, hub *subject.Hub) ([]kube.Selection, error) {
	kinds, err := hub.Kinds(ctx, subject.Placed)
	if err != nil {
		return nil, err
	}
	if len(o.kinds) > 0 {
		kinds = make([]subject.Kind, len(o.kinds))
	}
	for i, word := range o.kinds {
		if kinds[i], err = hub.Kind(ctx, word, subject.Placed); err != nil {
			return nil, err
		}
	}
	selections := []kube.Selection{{GVK: subject.MemberKind}}
	for _, kind := range kinds {
		s := kube.Selection{GVK: kind.GroupVersionKind, Labels: o.selector}
		if kind.Sort == subject.Claims && !o.all {
			s.Namespace = hub.Namespace
		}
		if !slices.Contains(selections, s) {
			selections = append(selections, s)
		}
	}
	return selections, nil
}

// listing is the answer to one selection.
type listing struct {
	kube.Selection
	objects []*kube.Object
	err     error
}

func (o *options) once(ctx context.Context, hub *subject.Hub, out io.Writer) error {
	selections, err := o.selections(ctx, hub)
	if err != nil {
		return err
	}
	listings := make([]listing, len(selections))
	var group errgroup.Group
	group.SetLimit(8)
	for i, s := range selections {
		group.Go(func() error {
			objects, _, err := hub.List(ctx, s)
			listings[i] = listing{s, objects, err}
			return nil
		})
	}
	_ = group.Wait() // each listing has its own error
	r, err := o.report(listings)
	if err != nil {
		return err
	}
	return o.format.Write(out, r)
}

func (o *options) report(listings []listing) (*report, error) {
	var members, objects []*kube.Object
	var forbidden []string
	var refusal error
	readable := false
	for _, l := range listings {
		switch {
		case apierrors.IsForbidden(l.err):
			forbidden, refusal = append(forbidden, l.GVK.Kind), l.err
		case meta.IsNoMatchError(l.err): // its definition has just been deleted
		case l.err != nil:
			return nil, fmt.Errorf("list %s: %w", l.GVK.Kind, l.err)
		case l.GVK == subject.MemberKind:
			members = l.objects
		default:
			objects, readable = append(objects, l.objects...), true
		}
	}
	if !readable && refusal != nil {
		return nil, fmt.Errorf("%w; pass -n with a namespace whose claims you may read", refusal)
	}
	r, err := newReport(members, objects, o.filter)
	if err == nil {
		r.Forbidden = forbidden
	}
	return r, err
}
