package e2e

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lifeboat-k8s/lifeboat/test/compare"
)

// Its fifteen sites take the whole machine, and it goes by the clock, so it runs alone.
func TestGeneratedWorkloadsFareNoWorseThanUnderKubectl(t *testing.T) {
	var fleets sync.WaitGroup
	var rollouts atomic.Int32
	for _, seed := range []uint64{1, 2, 3} {
		fleets.Go(func() {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { rollouts.Add(int32(compareFleet(t, seed).Rollouts)) })
		})
	}
	if fleets.Wait(); rollouts.Load() == 0 {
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
