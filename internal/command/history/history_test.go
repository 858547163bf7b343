package history_test

import (
	"log/slog"
	"testing"
	"time"

	command "github.com/lifeboat-k8s/lifeboat/internal/command/history"
	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

// A job that crashes comes back as it was queued. If the Node has gone by then, it never learns its name.
func TestJobThatNeverFoundItsNodeErasesNothing(t *testing.T) {
	now := time.Now().UTC().Truncate(time.Second)
	seen := history.Record{
		Version: history.Version, ID: "i-1/1", Node: "n1", Instance: "i-1", Outcome: history.UnderWay,
		Began: now.Add(-time.Minute), AsOf: now.Add(-30 * time.Second),
		Workloads: []history.Workload{{
			Name: "web", Surged: 1, Stopped: map[string]history.End{"web-1": history.Surged},
			Seen: history.Spans{{From: now.Add(-time.Minute), To: now.Add(-30 * time.Second)}},
		}},
	}
	for name, c := range map[string]struct {
		message, endID, node string
		volumes              []history.Volume
	}{
		"only routine lines came before": {history.RoutineMessage, seen.ID, "", nil},
		"a volume was to be lost":        {history.UnderWayMessage, seen.ID, "", []history.Volume{{Name: "disk"}}},
		"another job wrote the end":      {history.RoutineMessage, "i-1/2", "", nil},
		"asked for by the node's name":   {history.RoutineMessage, seen.ID, "n1", nil},
	} {
		t.Run(name, func(t *testing.T) {
			account := cloud.Start(func(string) {})
			defer account.Close()
			log := slog.New(slog.NewJSONHandler(account.LogGroup("drain"), nil))
			seen.LostVolumes = c.volumes
			log.Info(c.message, history.LogKey, seen)
			end := history.Record{
				Version: history.Version, ID: c.endID, Instance: "i-1", Outcome: history.NoNode, Began: seen.Began, Ended: now,
			}
			log.Info(history.LogMessage, history.LogKey, end)
			if end.ID, end.Instance = "i-2/1", "i-2"; c.node != "" {
				log.Info(history.LogMessage, history.LogKey, end)
			}

			report, err := command.Find(t.Context(), account.Config(), []string{"drain"}, command.Query{Node: c.node})

			if err != nil || len(report.Drains) != 1 || len(report.UnderWay) != 0 {
				t.Fatalf("got %+v, %v", report, err)
			}
			r := report.Drains[0]
			if r.Node != "n1" || !r.Ended.Equal(now) || len(r.Workloads) != 1 || r.Workloads[0].Unknown == "" ||
				len(r.LostVolumes) != len(c.volumes) || r.VolumesUnknown != (c.volumes == nil) {
				t.Errorf("got %+v", r)
			}
		})
	}
}
