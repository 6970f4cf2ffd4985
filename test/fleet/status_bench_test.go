package fleet

import (
	"fmt"
	"io"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/local"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	. "hubsync.dev/hubsync/test/testbed"
)

// BenchmarkStatus times "hubsync status -A" against "kubectl get -A -o json" over 5,000 claims on 3 members each.
// The hub is stopped and the statuses are written directly, so that nothing else uses the machine.
func BenchmarkStatus(b *testing.B) {
	const claims = 5000
	w, err := NewWorld(local.Options{})
	Must(b, err)
	defer w.Stop()
	definition, err := manifest.ParseValue([]byte(Things))
	Must(b, err)
	send := func(subresource string, m map[string]any) error {
		_, err := w.Hub.Client.Send(b.Context(), manifest.RefOf(m), kube.Patch{Type: types.ApplyPatchType, Manager: "user", Subresource: subresource}, m)
		return err
	}
	claim := func(i int, field string, value any) map[string]any {
		return map[string]any{"apiVersion": "test.example.org/v1", "kind": "Thing", "metadata": map[string]any{"namespace": "default", "name": fmt.Sprint("claim-", i)}, field: value}
	}
	Must(b, send("", definition.(map[string]any)))
	Eventually(b, func() error { return send("", claim(0, "spec", map[string]any{})) })
	w.Hub.Kill()
	var group errgroup.Group
	group.SetLimit(8)
	for i := range claims {
		group.Go(func() error {
			var clusters []v1alpha1.ClusterStatus
			for m := range 3 {
				clusters = append(clusters, v1alpha1.ClusterStatus{Name: fmt.Sprint("member-", (i+m)%60), Ready: true, Revision: "things-0123456789abcdef"})
			}
			ready := map[string]any{"type": "Ready", "status": "True", "reason": "Available", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}
			if err := send("", claim(i, "spec", map[string]any{"p": map[string]any{"size": "small"}})); err != nil {
				return err
			}
			return send("status", claim(i, "status", map[string]any{"observedGeneration": 2, "placedClusters": 3, "readyClusters": 3, "clusters": clusters, "conditions": []any{ready}}))
		})
	}
	Must(b, group.Wait())

	var ours, theirs time.Duration
	for b.Loop() {
		start := time.Now()
		_, err := w.Run("status", "-A")
		Must(b, err)
		ours += time.Since(start)

		get := kubectl(b, w.Hub, "get", "things", "-A", "-o", "json")
		get.Stdout, start = io.Discard, time.Now()
		Must(b, get.Run())
		theirs += time.Since(start)
	}
	b.ReportMetric(ours.Seconds()/float64(b.N), "status-s")
	b.ReportMetric(theirs.Seconds()/float64(b.N), "kubectl-s")
	b.ReportMetric(ours.Seconds()/theirs.Seconds(), "ratio")
}
