package drain

import (
	"testing"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

func TestOnlyAClosedNodeWithTimeToSpareYields(t *testing.T) {
	now := time.Unix(1e9, 0)
	relaxed := job.Job{Node: "n", Cordoned: now, Deadline: now.Add(10 * time.Minute), Yields: mostYields - 1}
	if !mayYield(relaxed, now) {
		t.Error("a job with time to spare may not yield")
	}
	for name, change := range map[string]func(*job.Job){
		"is for spot":           func(j *job.Job) { j.Spot = true },
		"is planned":            func(j *job.Job) { j.Planned = true },
		"has a dead machine":    func(j *job.Job) { j.Stopped = true },
		"has no node":           func(j *job.Job) { j.Node = "" },
		"has an open node":      func(j *job.Job) { j.Cordoned = time.Time{} },
		"has yielded enough":    func(j *job.Job) { j.Yields++ },
		"has five minutes left": func(j *job.Job) { j.Deadline = now.Add(5 * time.Minute) },
	} {
		j := relaxed
		if change(&j); mayYield(j, now) {
			t.Errorf("a job that %s may yield", name)
		}
	}
}

func TestYieldingCostsNoPodItsGracePeriod(t *testing.T) {
	var j job.Job
	longest, overtime := mostYields*(topology.DrainInvocation+awsTimeout), j.Cutoff().Sub(j.Deadline)
	if longest >= overtime {
		t.Errorf("a pod can be reached %s late, and has only %s of overtime", longest, overtime)
	}
}
