package claims

import (
	"cmp"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"hubsync.dev/hubsync/apis/v1alpha1"
)

var (
	syncLatency = promauto.With(metrics.Registry).NewHistogram(prometheus.HistogramOpts{
		Name:    "hubsync_sync_latency_seconds",
		Help:    "Time from a change on the hub until a member has answered it.",
		Buckets: prometheus.ExponentialBuckets(0.01, 2, 14),
	})
	objectsDesc = prometheus.NewDesc("hubsync_objects", "Claims and templates, by kind and by the reason of their Ready condition.", []string{"kind", "reason"}, nil)
	heldDesc    = prometheus.NewDesc("hubsync_held_removals", "Removals that wait for approval.", nil, nil)
)

// health is what the metrics keep of a status.
type health struct {
	reason string
	held   int
}

func healthOf(status v1alpha1.SyncStatus) health {
	return health{reason: meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady).Reason, held: len(status.HeldRemovals)}
}

// publishMetrics counts the plans at each scrape, until the returned function is called.
func (c *Controller) publishMetrics() func() {
	collector := prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		type group struct{ kind, reason string }
		counts, held := map[group]int{}, 0
		c.mu.RLock()
		for id, p := range c.plans {
			p.mu.Lock()
			counts[group{id.GroupKind.String(), cmp.Or(p.health.reason, v1alpha1.ReasonPending)}]++
			held += p.health.held
			p.mu.Unlock()
		}
		c.mu.RUnlock()
		for g, count := range counts {
			out <- prometheus.MustNewConstMetric(objectsDesc, prometheus.GaugeValue, float64(count), g.kind, g.reason)
		}
		out <- prometheus.MustNewConstMetric(heldDesc, prometheus.GaugeValue, float64(held))
	})
	published := &described{collector}
	if metrics.Registry.Register(published) != nil {
		return func() {} // another hub in this process has the names
	}
	return func() { metrics.Registry.Unregister(published) }
}

type described struct{ prometheus.CollectorFunc }

func (*described) Describe(out chan<- *prometheus.Desc) {
	out <- objectsDesc
	out <- heldDesc
}
