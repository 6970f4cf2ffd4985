package chart_test

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"testing"

	"hubsync.dev/hubsync/sync/manifest"
)

func TestMonitoringCoversEachMetric(t *testing.T) {
	out, err := helm(t, "monitoring: {podMonitor: true, rules: true, dashboard: true, labels: {release: mine}}", "--namespace=hubsync-system", "--show-only=templates/monitoring.yaml")
	if err != nil {
		t.Fatal(err)
	}
	documents, err := manifest.Read(bytes.NewReader(out), "helm")
	if err != nil || len(documents) != 3 {
		t.Fatalf("got %d objects and %v, want 3", len(documents), err)
	}
	want := []string{"hubsync_drift_repairs_total", "hubsync_held_removals", "hubsync_member_ready", "hubsync_objects", "hubsync_sync_latency_seconds_bucket"}
	for _, document := range documents {
		ref := manifest.RefOf(document.Object)
		text, _ := json.Marshal(document.Object)
		if !bytes.Contains(text, []byte(`"release":"mine"`)) || !bytes.Contains(text, []byte(`"app.kubernetes.io/name":"hubsync"`)) {
			t.Errorf("%s lacks a label: %s", ref, text)
		}
		got := slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`hubsync_\w+`).FindAllString(string(text), -1))))
		if ref.Kind != "PodMonitor" && !slices.Equal(got, want) {
			t.Errorf("%s uses %v, want %v", ref, got, want)
		}
		if data, ok := document.Object["data"].(map[string]any); ok && !json.Valid([]byte(data["hubsync.json"].(string))) {
			t.Errorf("the dashboard is not JSON")
		}
	}
}
