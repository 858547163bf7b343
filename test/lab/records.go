package lab

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/lifeboat-k8s/lifeboat/internal/command/history"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

// History has the records that `lifeboat history` shows, as a program reads them. It needs KeepsLogs.
// A drain that is still under way is as it would be shown if nothing more were heard of it.
func (s *Site) History(ctx context.Context) (records []witness.Record, _ error) {
	groups := []string{topology.UrgentDrain().Function, topology.Sweep().Function}
	for _, group := range groups {
		s.Cloud.LogGroup(group)
	}
	report, err := history.Find(ctx, s.Cloud.Config(), groups, history.Query{})
	for _, r := range report.UnderWay {
		report.Drains = append(report.Drains, r.Abandoned())
	}
	printed, printErr := json.Marshal(report.Drains)
	err = errors.Join(err, printErr, json.Unmarshal(printed, &records))
	return records, err
}
