package sweep

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/metrics"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/queue"
	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

const (
	// errandsAtOnce is what fits in a sweep's time and memory. The next sweep takes the rest.
	errandsAtOnce = 1000
	// Each of a round's three parts has its own time, so that what has been sent is also deleted.
	errandTimeout = 11 * time.Second
)

// errands are those of one receiver, or of none, and the messages that they came in.
type errands struct {
	messages []queue.Message
	records  []history.Record
}

// runErrands sends each receiver one message about all drains that have ended since the last sweep.
// A receiver that fails gets them with its next.
func (h *Handler) runErrands(ctx context.Context) error {
	if h.Records.URL == "" {
		return nil
	}
	receiving, cancel := context.WithTimeout(ctx, errandTimeout)
	defer cancel()
	messages, err := h.Records.Receive(receiving, errandsAtOnce)
	byReceiver := map[string]*errands{"": {}}
	var all []history.Record
	for _, message := range messages {
		errand, err := history.DecodeErrand(message.Body)
		if err != nil {
			h.Log.Error("unreadable message", "message", message.ID, "error", err)
			continue
		}
		if byReceiver[errand.Receiver] == nil {
			byReceiver[errand.Receiver] = &errands{}
		}
		e := byReceiver[errand.Receiver]
		e.messages, e.records, all = append(e.messages, message), append(e.records, errand.Record), append(all, errand.Record)
	}
	h.measureDips(ctx, all)
	return errors.Join(err, each(slices.Collect(maps.Keys(byReceiver)), func(receiver string) error {
		if receiver == "" {
			return h.Records.Delete(ctx, h.logDips(byReceiver[""]))
		}
		return h.Records.Delete(ctx, h.notify(ctx, receiver, byReceiver[receiver]))
	}))
}

func (h *Handler) measureDips(ctx context.Context, records []history.Record) {
	ctx, cancel := context.WithTimeout(ctx, errandTimeout)
	defer cancel()
	if err := snapshot.MeasureDips(ctx, func(ctx context.Context, cluster string) (*kube.Client, error) {
		if !h.Config.HasCluster(cluster) {
			return nil, errors.New("its cluster is not configured")
		}
		return h.Clusters.Get(ctx, cluster)
	}, records); err != nil {
		h.Log.Warn("could not measure a dip", "error", err)
	}
}

// logDips returns the messages that need no further look.
func (h *Handler) logDips(e *errands) (done []queue.Message) {
	for i, r := range e.records {
		h.Log.Info(history.LogMessage, "cluster", r.Cluster, "instance", r.Instance, "node", r.Node, history.LogKey, r)
		if !r.AwaitsMeasurement(time.Now()) {
			done = append(done, e.messages[i])
		}
	}
	return done
}

// notify returns the messages that are dealt with. Its failure is no sign that a drain would fail.
func (h *Handler) notify(ctx context.Context, receiver string, e *errands) []queue.Message {
	i := slices.IndexFunc(h.Config.Receivers, func(r config.Receiver) bool { return r.Key() == receiver })
	if i < 0 {
		h.Log.Warn("ignored", "receiver", receiver, "reason", "it is no longer listed under notifications")
		return e.messages
	}
	records := slices.DeleteFunc(history.Merge(e.records), func(r history.Record) bool {
		return h.Config.Receivers[i].OnlyTrouble && !r.HasTrouble()
	})
	if len(records) == 0 {
		return e.messages
	}
	ctx, cancel := context.WithTimeout(ctx, errandTimeout)
	defer cancel()
	if err := h.Notify(ctx, h.Config.Receivers[i], records); err != nil {
		h.Log.Warn("could not notify", "receiver", receiver, "drains", len(e.records), "error", err)
		h.Metrics.Record("", metrics.Values{topology.NotificationErrors: 1})
		return nil
	}
	h.Log.Info("notified", "receiver", receiver, "drains", len(e.records))
	return e.messages
}
