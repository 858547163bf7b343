// Package metrics writes log lines in CloudWatch's embedded metric format, which need no call and no right.
package metrics

import (
	"context"
	"io"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// Values are what one line reports.
type Values map[topology.Metric]float64

// A Recorder may be used from several goroutines.
type Recorder struct {
	lines     *slog.Logger
	namespace string
}

// New takes the function's standard output, or nil to record nothing.
func New(w io.Writer, of topology.Installation) Recorder {
	if w == nil {
		return Recorder{lines: slog.New(slog.DiscardHandler)}
	}
	return Recorder{slog.New(slog.NewJSONHandler(w, nil)), of.MetricNamespace()}
}

type (
	envelope struct {
		Timestamp         int64
		CloudWatchMetrics []directive
	}
	directive struct {
		Namespace  string
		Dimensions [][]string
		Metrics    []definition
	}
	definition struct {
		Name topology.Metric
		Unit string
	}
)

// Record files the values in total, which alarms watch, and under the cluster unless that is empty.
func (r Recorder) Record(cluster string, values Values) {
	if len(values) == 0 {
		return
	}
	d := directive{Namespace: r.namespace, Dimensions: [][]string{{}}}
	var fields []slog.Attr
	if cluster != "" {
		d.Dimensions = append(d.Dimensions, []string{topology.ClusterDimension})
		fields = append(fields, slog.String(topology.ClusterDimension, cluster))
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		unit := "Count"
		if name == topology.DrainSeconds {
			unit = "Seconds"
		}
		d.Metrics = append(d.Metrics, definition{name, unit})
		fields = append(fields, slog.Float64(string(name), values[name]))
	}
	fields = append(fields, slog.Any("_aws", envelope{time.Now().UnixMilli(), []directive{d}}))
	r.lines.LogAttrs(context.Background(), slog.LevelInfo, "metrics", fields...)
}
