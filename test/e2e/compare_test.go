package e2e

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lifeboat-k8s/lifeboat/test/compare"
)

// These trials go by the clock, so no other test runs beside them. Each loads the API server as its drains begin, and
// all at once could slow that past the webhook's timeout, so they start one after another.
func TestGeneratedWorkloads(t *testing.T) {
	const headStart = 40 * time.Second
	var trials sync.WaitGroup
	var rollouts atomic.Int32
	trials.Go(func() { t.Run("get from audit the verdicts that the witness then sees", checkVerdicts) })
	for _, seed := range []uint64{1, 2, 3} {
		trials.Go(func() {
			t.Run(fmt.Sprint("fare no worse than under kubectl with seed ", seed), func(t *testing.T) {
				time.Sleep(time.Duration(seed) * headStart)
				rollouts.Add(int32(compareFleet(t, seed).Rollouts))
			})
		})
	}
	if trials.Wait(); rollouts.Load() == 0 {
		t.Error("no Rollout was held to its endpoints")
	}
}

func compareFleet(t *testing.T, seed uint64) compare.Result {
	t.Helper()
	logs := map[string]io.Writer{}
	for _, drainer := range compare.Drainers() {
		logs[drainer] = &logBuffer{}
	}
	result, err := compare.Run(t.Context(), plane, seed, logs)
	if err != nil {
		t.Fatal(err)
	}
	for _, finding := range result.Broken {
		t.Error(finding)
	}
	if result.Compared == 0 || result.Surgeable == 0 {
		t.Errorf("nothing was held to a promise: %+v", result)
	}
	if t.Failed() {
		t.Log(logs)
	}
	return result
}

func checkVerdicts(t *testing.T) {
	log := &logBuffer{}
	checks, err := compare.CheckVerdicts(t.Context(), plane, 1, compare.FleetSize, log)
	if err != nil {
		t.Fatal(err)
	}
	said := map[string]bool{}
	for _, check := range checks {
		// Where such a pod's replacement lands is the scheduler's whim, so the audit takes the worse case.
		if said[check.Said] = true; check.Said != check.Seen && !check.Workload.MayComeBack() {
			t.Error(check)
		}
	}
	if len(said) < 3 {
		t.Errorf("the only verdicts were %v", said)
	}
	if t.Failed() {
		t.Log(log)
	}
}
