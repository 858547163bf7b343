package serve

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// meters are Prometheus's. Later releases keep their names.
type meters struct {
	registry  *prometheus.Registry
	counters  map[topology.Metric]prometheus.Counter
	reviews   prometheus.Histogram
	reachable prometheus.Gauge
}

func newMeters() meters {
	m := meters{registry: prometheus.NewRegistry(), counters: map[topology.Metric]prometheus.Counter{}}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	register := promauto.With(m.registry)
	for metric, options := range map[topology.Metric]prometheus.CounterOpts{
		topology.EvictionsHeld:      {Name: "lifeboat_evictions_held_total", Help: "Holds that have begun."},
		topology.EvictionsAllowed:   {Name: "lifeboat_evictions_allowed_total", Help: "Evictions that were not held."},
		topology.WebhookErrors:      {Name: "lifeboat_webhook_errors_total", Help: "Reviews in which something failed."},
		topology.PodsSurged:         {Name: "lifeboat_pods_surged_total", Help: "Pods evicted after they were replaced."},
		topology.PodsEvicted:        {Name: "lifeboat_pods_evicted_total", Help: "Pods evicted before they were replaced."},
		topology.PodsDeleted:        {Name: "lifeboat_pods_deleted_total", Help: "Pods deleted rather than evicted."},
		topology.NotificationErrors: {Name: "lifeboat_notification_errors_total", Help: "Failed tries to notify."},
	} {
		m.counters[metric] = register.NewCounter(options)
	}
	m.reviews = register.NewHistogram(
		prometheus.HistogramOpts{Name: "lifeboat_review_duration_seconds", Help: "The time to answer the API server."})
	m.reachable = register.NewGauge(prometheus.GaugeOpts{
		Name: "lifeboat_webhook_reachable", Help: "1 if the last dry-run eviction came back with the webhook's answer.",
	})
	return m
}

func (m meters) count(metric topology.Metric) { m.counters[metric].Inc() }
