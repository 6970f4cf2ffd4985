// Package approve holds "hubsync approve".
package approve

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/cmd/hubsync/internal/cli"
	"hubsync.dev/hubsync/cmd/hubsync/internal/output"
	"hubsync.dev/hubsync/cmd/hubsync/internal/subject"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
)

// Command returns "hubsync approve".
func Command(cluster *cli.Cluster) *cobra.Command {
	var (
		clusters []string
		dryRun   bool
		format   *output.Format
	)
	cmd := &cobra.Command{
		Use:   "approve KIND/NAME",
		Short: "Approve the removals that a claim or template holds back",
		Long: `Approve the removals that a claim or template holds back: leaving a member that is no longer
selected, and deleting a protected object.

The annotation hubsync.dev/approve gets the ids in status.heldRemovals. An id stands for one removal
and approves no later one. Earlier approvals stay in it while their removal is under way.

Exit codes: 0 approved, or nothing is held; 1 an error, or nothing is held on a --cluster.`,
		Example: `  hubsync approve webapp/shop -n team-a --dry-run
  hubsync approve webapp/shop -n team-a
  hubsync approve clustertemplate/baseline --cluster east`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: subject.Complete(cluster, subject.Placed),
	}
	subject.AddMembersFlag(cmd, cluster, &clusters, "approve only what is held on this member")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show what would be approved, and change nothing")
	format = subject.Run(cmd, cluster, func(hub *subject.Hub, args []string) error {
		ref, err := hub.Resolve(cmd.Context(), args, subject.Placed)
		if err != nil {
			return err
		}
		var result approval
		if err := kube.RetryOnConflict(cmd.Context(), func() (err error) {
			result, err = approve(cmd.Context(), hub, ref, clusters, dryRun)
			return err
		}); err != nil {
			return err
		}
		return format.Write(cmd.OutOrStdout(), result)
	})
	return cmd
}

// approval is what the command did.
type approval struct {
	Object   string                 `json:"object"`
	DryRun   bool                   `json:"dryRun"`
	Approved []v1alpha1.HeldRemoval `json:"approved"`
	// More is true if the status may not have had room for all that is held.
	More bool `json:"more,omitempty"`

	annotation string
}

func approve(ctx context.Context, hub *subject.Hub, ref manifest.Ref, clusters []string, dryRun bool) (approval, error) {
	o, err := hub.Read(ctx, ref)
	if err != nil {
		return approval{}, err
	}
	result, err := choose(o, clusters)
	if result.DryRun = dryRun; err != nil || len(result.Approved) == 0 {
		return result, err
	}
	_, err = hub.Send(ctx, ref, kube.Patch{Type: types.MergePatchType, Manager: "hubsync-approve", DryRun: dryRun}, map[string]any{
		"metadata": map[string]any{"resourceVersion": o.ResourceVersion, "annotations": map[string]any{v1alpha1.AnnotationApprove: result.annotation}},
	})
	if err != nil {
		return result, fmt.Errorf("annotate %s: %w", ref, err)
	}
	return result, nil
}

// choose picks the removals on these members, or on all.
func choose(o *kube.Object, clusters []string) (approval, error) {
	status, err := subject.Status(o)
	if err != nil {
		return approval{}, err
	}
	result := approval{Object: o.Ref().String(), Approved: []v1alpha1.HeldRemoval{}, More: len(status.HeldRemovals) >= v1alpha1.MaxReportedClusters}
	// Leaving a member can go on to hold a protected object there. Approving that must not take back the leaving.
	underWay := slices.Collect(maps.Values(subject.Decision(o).Leaving))
	var ids, holding []string
	for _, held := range status.HeldRemovals {
		underWay, holding = append(underWay, held.ID), append(holding, held.Cluster)
		if len(clusters) == 0 || slices.Contains(clusters, held.Cluster) {
			result.Approved, ids = append(result.Approved, held), append(ids, held.ID)
		}
	}
	for _, name := range clusters {
		if !slices.Contains(holding, name) {
			return result, fmt.Errorf("%s holds no removal on %q; members where it does: %s", o.Ref(), name, cmp.Or(problem.List(slices.Compact(holding)), "none"))
		}
	}
	for _, id := range composite.SplitList(o.Annotations[v1alpha1.AnnotationApprove]) {
		if slices.Contains(underWay, id) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	result.annotation = strings.Join(slices.Compact(ids), ",")
	return result, nil
}

// Print lists the removals.
func (a approval) Print(page *output.Page) {
	if len(a.Approved) == 0 {
		page.Linef("%s holds no removal.", a.Object)
		return
	}
	rows := [][]output.Cell{output.Cells("MEMBER", "REMOVES", "ID")}
	for _, held := range a.Approved {
		rows = append(rows, output.Cells(held.Cluster, cmp.Or(held.Object, "all that it has there"), held.ID))
	}
	page.Table(rows)
	page.Line()
	if count := output.Count(len(a.Approved), "removal"); a.DryRun {
		page.Linef("Would approve %s of %s. Nothing was changed.", count, a.Object)
	} else {
		page.Linef("Approved %s of %s.", count, a.Object)
	}
	if a.More {
		page.Linef("A status lists at most %d removals. Run this again once they are done.", v1alpha1.MaxReportedClusters)
	}
}
