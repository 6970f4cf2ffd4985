package drain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/cmd/hubsync/internal/forecast"
	"hubsync.dev/hubsync/cmd/hubsync/internal/output"
	"hubsync.dev/hubsync/cmd/hubsync/internal/subject"
	"hubsync.dev/hubsync/hub/claims"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
)

// state is what a drain does to an object.
type state string

const (
	moves  state = "Moves"
	moved  state = "Moved"
	pinned state = "Pinned"
	// stuck should move, and cannot.
	stuck state = "Stuck"
	// held waits for approval.
	held state = "Held"
)

type report struct {
	Member string  `json:"member"`
	DryRun bool    `json:"dryRun"`
	Undone bool    `json:"undone,omitempty"`
	Items  []*item `json:"items"`
}

// item is a claim or template that is on the member.
type item struct {
	Object string   `json:"object"`
	State  state    `json:"state"`
	To     []string `json:"to,omitempty"`
	Why    string   `json:"why,omitempty"`
	// Protected names the resources whose deletion needs approval.
	Protected []string `json:"protected,omitempty"`

	ref manifest.Ref
}

func isOn(o *kube.Object, member string) bool {
	d := subject.Decision(o)
	return d.Leaving[member] != "" || slices.Contains(d.Chosen(), member)
}

// plan asks the hub's own planner what it makes of the tainted member.
func plan(ctx context.Context, hub *subject.Hub, tainted *kube.Object) ([]*item, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	future, err := forecast.Load(ctx, forecast.Freeze(hub), tainted)
	if err != nil {
		return nil, err
	}
	subjects := slices.DeleteFunc(future.Subjects, func(o *kube.Object) bool { return o.Deleting() || !isOn(o, tainted.Name) })
	ids := make([]manifest.ID, len(subjects))
	for i, o := range subjects {
		ids[i] = o.ID()
	}
	forecasts, err := future.Plan(ctx, ids)
	if err != nil {
		return nil, err
	}
	items := []*item{}
	for _, o := range subjects {
		it := describe(forecasts[o.ID()], tainted.Name)
		if it.Object, it.ref = o.Ref().String(), o.Ref(); it.State == moves {
			it.Protected = future.Protected(o, tainted.Name)
		}
		items = append(items, it)
	}
	return items, nil
}

// describe puts a forecast into words. It decides nothing.
func describe(f *claims.Forecast, member string) *item {
	prospect, p := f.Members[member], f.Placement
	tolerates := func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &taint, false) }
	switch stays := slices.Contains(f.Decision.Chosen(), member); {
	case !stays && prospect.Bundle != nil:
		to := slices.DeleteFunc(f.Decision.Chosen(), func(name string) bool { return slices.Contains(f.Recorded.Chosen(), name) })
		return &item{State: moves, To: to}
	case !stays && prospect.Why != nil && prospect.Why.Reason == v1alpha1.ReasonRemovalHeld:
		return &item{State: held, Why: prospect.Why.Message}
	case !stays && prospect.Why != nil:
		return &item{State: pinned, Why: prospect.Why.Message}
	case !stays:
		return &item{State: pinned, Why: "the member is left as it is, as it is abandoned or leaves the fleet"}
	case slices.ContainsFunc(p.Tolerations, tolerates):
		return &item{State: pinned, Why: "placement.tolerations has the taint"}
	case p.Count == 0 && len(p.ClusterNames) > 0:
		return &item{State: pinned, Why: "placement.clusterNames names the member"}
	case p.Count == 0 && p.ClusterSelector != nil:
		return &item{State: pinned, Why: "without a placement.count it is on every member that fits"}
	case f.Fault != nil:
		return &item{State: stuck, Why: f.Fault.Message}
	}
	return &item{State: stuck, Why: "no other member can take it; it moves as soon as one can"}
}

// Print lists the items, and sums them up.
func (r *report) Print(page *output.Page) {
	colours := map[state]output.Colour{moved: output.Green, moves: output.Yellow, held: output.Cyan, stuck: output.Red}
	rows, counts := [][]output.Cell{output.Cells("OBJECT", "STATE", "TO", "NOTE")}, map[state]int{}
	for _, it := range r.Items {
		why := it.Why
		if len(it.Protected) > 0 && it.State == moves {
			why = cmp.Or(why, "protected, so leaving needs approval: "+strings.Join(it.Protected, ", "))
		}
		counts[it.State]++
		rows = append(rows, []output.Cell{{{Text: it.Object}}, {colours[it.State].Text(string(it.State))}, {{Text: strings.Join(it.To, ",")}}, {{Text: why}}})
	}
	var totals []string
	for _, s := range []state{moved, moves, held, stuck, pinned} {
		if counts[s] > 0 {
			totals = append(totals, fmt.Sprintf("%d %s", counts[s], strings.Replace(strings.ToLower(string(s)), "moves", "to move", 1)))
		}
	}
	switch {
	case r.Undone && r.DryRun:
		page.Linef("%s would take new claims again.", r.Member)
	case r.Undone:
		page.Linef("%s is not drained any more. What has moved stays where it is.", r.Member)
	case len(totals) == 0:
		page.Linef("Nothing is placed on %s.", r.Member)
	default:
		page.Table(rows)
		page.Line()
		page.Linef("%s: %s.", r.Member, strings.Join(totals, ", "))
	}
	if r.DryRun {
		page.Linef("Nothing was changed.")
	}
}
