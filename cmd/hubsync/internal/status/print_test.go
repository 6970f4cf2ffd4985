package status

import (
	"fmt"
	"testing"

	"hubsync.dev/hubsync/cmd/hubsync/internal/output"
	"hubsync.dev/hubsync/cmd/hubsync/internal/output/outputtest"
	"hubsync.dev/hubsync/cmd/hubsync/internal/subject"
)

func fleet(size int) *report {
	ready, away := subject.Health{Ready: true}, subject.Health{Reason: "MemberNotReady"}
	r := &report{Total: 2, Ready: 1}
	baseline := item{Kind: "ClusterTemplate", Name: "baseline", Health: away, PlacedClusters: int32(size)}
	for i := range size {
		m, c := member{Name: fmt.Sprintf("m%02d", i), Mode: "Push", Health: ready}, ready
		switch {
		case i == 1:
			m.Health, c = subject.Health{Reason: "Unreachable", Message: "connection \x1b[2Jrefused"}, away
		case i%12 == 2:
			c = subject.Health{Reason: "NotReady"}
		default:
			baseline.ReadyClusters++
		}
		r.Members, baseline.Clusters = append(r.Members, m), append(baseline.Clusters, cell{Name: m.Name, Health: c})
	}
	held := subject.Health{Reason: "RemovalHeld"}
	r.Items = []item{baseline, {
		Kind: "WebApp", Namespace: "team-a", Name: "shop", Ready: true, Reason: held.Reason, PlacedClusters: 1, ReadyClusters: 1,
		Clusters: []cell{{Name: "m02", Health: held}, {Name: "m00", Health: ready}},
	}}
	return r
}

func TestPrint(t *testing.T) {
	outputtest.Golden(t, "3-members.txt", output.Text, fleet(3))
	outputtest.Golden(t, "3-members.yaml", output.YAML, fleet(3))
	outputtest.Golden(t, "60-members.txt", output.Text, fleet(60))
}
