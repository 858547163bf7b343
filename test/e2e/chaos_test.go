package e2e

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lifeboat-k8s/lifeboat/test/chaos"
)

func TestPromisesHoldUnderFaults(t *testing.T) {
	t.Parallel()
	// As parallel subtests these would queue up behind all other tests, and they are among the longest.
	var rounds sync.WaitGroup
	for _, plan := range chaos.Quick() {
		rounds.Go(func() { t.Run(plan.Name, func(t *testing.T) { playRound(t, plan) }) })
	}
	rounds.Wait()
}

func playRound(t *testing.T, plan chaos.Plan) {
	t.Helper()
	log := &logBuffer{}
	result, err := chaos.Run(t.Context(), plane, plan, log)
	if err != nil {
		t.Fatal(err)
	}
	for _, finding := range result.Broken {
		t.Error(finding)
	}
	for _, fault := range plan.Faults {
		if result.Struck[fault] == 0 {
			t.Errorf("there were no %s", fault)
		}
	}
	if slices.Contains(plan.Faults, chaos.KillAfterEachWrite) &&
		min(result.Killed["drain"], result.Killed["normal"]) == 0 {
		t.Errorf("want kills in both lanes, got %v", result.Killed)
	}
	if result.Moved == 0 || strings.Contains(log.String(), `msg="lab: `) {
		t.Error("no pod was moved, a function timed out, or the lab itself failed")
	}
	expectAllowed(t, plan.Name, result.Accesses)
	if t.Failed() {
		t.Log(log)
	}
}
