package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/wait"
)

// peakMemory is the highest VmHWM of the cluster's hubsync processes, in MiB.
func (c *cluster) peakMemory() float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.process.PID()))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, _ = fmt.Sscan(rest, &kib)
	return max(c.peak, kib/1024)
}

// writes counts the requests to change something, Leases aside, that all clusters have had.
func (w *world) writes(ctx context.Context) (sum float64, err error) {
	for _, c := range append([]*cluster{w.hub}, w.fleet...) {
		n, err := c.writes(ctx)
		if err != nil {
			return 0, fmt.Errorf("the metrics of %s: %w", c.Name, err)
		}
		sum += n
	}
	return sum, nil
}

// lastWrite waits until writes have stopped, and counts them. Statuses that have given way take too little CPU for settle to see.
func (w *world) lastWrite(ctx context.Context) (float64, error) {
	for last := -1.0; ; {
		w.settle(ctx)
		sum, err := w.writes(ctx)
		if err != nil || sum == last {
			return sum, err
		}
		last = sum
	}
}

func (c *cluster) writes(ctx context.Context) (sum float64, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.client.Host()+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	response, err := c.client.HTTP().Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	for _, metric := range families["apiserver_request_total"].GetMetric() {
		labels := map[string]string{}
		for _, label := range metric.GetLabel() {
			labels[label.GetName()] = label.GetValue()
		}
		if slices.Contains([]string{"POST", "PUT", "PATCH", "APPLY", "DELETE"}, labels["verb"]) && labels["resource"] != "leases" {
			sum += metric.GetCounter().GetValue()
		}
	}
	return sum, err
}

// settle waits for two seconds in which hubsync's processes are nearly idle, so that no phase pays for the last one's status writes.
func (w *world) settle(ctx context.Context) {
	const idleTicks = 12 // of 100 a second
	w.settling.Store(true)
	defer w.settling.Store(false)
	ticks := func() (sum int64) {
		for _, c := range append([]*cluster{w.hub}, w.fleet...) {
			if c.process != nil {
				stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", c.process.PID()))
				var user, system int64
				if fields := strings.Fields(string(stat)); len(fields) > 14 {
					_, _ = fmt.Sscan(fields[13]+" "+fields[14], &user, &system)
				}
				sum += user + system
			}
		}
		return sum
	}
	last := ticks()
	_ = wait.PollUntilContextTimeout(ctx, 2*time.Second, 5*time.Minute, false, func(context.Context) (bool, error) {
		before := last
		last = ticks()
		return last-before < idleTicks+int64(w.members), nil
	})
}
