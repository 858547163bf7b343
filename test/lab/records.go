package lab

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/command/history"
	drains "github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

// History has the records that `lifeboat history` shows, as a program reads them. It needs KeepsLogs.
// It gives drains that are under way some time to end. After that they are as if nothing more were heard of them.
func (s *Site) History(ctx context.Context) (records []witness.Record, _ error) {
	groups := []string{topology.UrgentDrain().Function, topology.Sweep().Function}
	for _, group := range groups {
		s.Cloud.LogGroup(group)
	}
	// Sweep follows every node with a held pod, and so those of other sites too.
	isOthers := func(r drains.Record) bool {
		return r.Instance == "" &&
			!slices.ContainsFunc(r.Workloads, func(w drains.Workload) bool { return w.Namespace == s.Name })
	}
	var report history.Report
	var err error
	for ends := time.Now().Add(45 * time.Second); ; {
		report, err = history.Find(ctx, s.Cloud.Config(), groups, history.Query{})
		report.Drains = slices.DeleteFunc(report.Drains, isOthers)
		report.UnderWay = slices.DeleteFunc(report.UnderWay, isOthers)
		if len(report.UnderWay) == 0 || time.Now().After(ends) || !Sleep(ctx, 2*time.Second) {
			break
		}
	}
	for _, r := range report.UnderWay {
		report.Drains = append(report.Drains, r.Abandoned())
	}
	printed, printErr := json.Marshal(report.Drains)
	err = errors.Join(err, printErr, json.Unmarshal(printed, &records))
	return records, err
}
