package drain

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/roll"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// forcedBefore is how long before its deadline a pod with the default grace period is stopped.
const forcedBefore = 34 * time.Second

var befalls = map[string]func(*world){
	"hook":   func(w *world) { w.hook(200 * time.Second) },
	"swept":  func(w *world) { w.hook(200 * time.Second) },
	"spot":   (*world).spot,
	"roll":   func(w *world) { w.plan(roll.Due{Cause: terms.Roll, Consent: terms.Consent{EvictAfterTimeout: true}}) },
	"cancel": (*world).cancel,
}

func orders(names []string) (all [][]string) {
	if len(names) == 0 {
		return [][]string{nil}
	}
	for i, first := range names {
		for _, rest := range orders(slices.Delete(slices.Clone(names), i, i+1)) {
			all = append(all, append([]string{first}, rest...))
		}
	}
	return all
}

func TestEveryOrderOfCausesGivesOneDeadlineAndOneRecord(t *testing.T) {
	t.Parallel()
	for _, order := range orders(slices.Sorted(maps.Keys(befalls))) {
		// The first of the two is the hook's own job.
		if slices.Index(order, "swept") < slices.Index(order, "hook") {
			continue
		}
		t.Run(strings.Join(order, " "), func(t *testing.T) { inWorld(t, func(w *world) { w.playCauses(order) }) })
	}
}

func (w *world) playCauses(order []string) {
	w.deployWaiting("batch")
	var deadline time.Time
	watch := func() {
		now := w.terms().Deadline
		if !deadline.IsZero() && (now.IsZero() || now.After(deadline)) {
			w.t.Fatalf("the deadline has moved from %v to %v", deadline, now)
		}
		if deadline = now; !w.serves("batch") != (!now.IsZero() && time.Until(now) < forcedBefore) &&
			(time.Until(now)-forcedBefore).Abs() > 2*time.Second {
			w.t.Fatalf("%s before the deadline, it is %t that the pod serves", time.Until(now), w.serves("batch"))
		}
	}
	for _, name := range order {
		befalls[name](w)
		for range 12 {
			w.tick()
			watch()
		}
	}
	if slices.Index(order, "cancel") > slices.Index(order, "roll") && w.terms().Entries.HasPlan() {
		w.t.Errorf("the roll's consent outlasts it: %+v", w.terms())
	}
	for w.tick() {
		watch()
	}

	record := w.record()
	if record.Outcome != history.Incomplete || record.Cause != "spot" || len(record.Workloads) != 1 ||
		len(record.Workloads[0].Stopped) != 1 || record.Workloads[0].Evicted+record.Workloads[0].Deleted != 1 {
		w.t.Errorf("the record is %+v", record)
	}
	finished, missed := w.total(topology.DrainsFinished), w.total(topology.DeadlinesMissed)
	if finished != 1 || missed != 1 {
		w.t.Errorf("%v drains have finished, and %v have missed their deadline", finished, missed)
	}
}

func TestDuplicateThatFindsTheNodeEmptyKeepsAMachineWhosePodWasForced(t *testing.T) {
	inWorld(t, func(w *world) {
		w.deployWaiting("db")
		w.plan(roll.Due{Cause: terms.Maintenance, By: time.Now().Add(2 * time.Minute)})
		for w.serves("db") {
			w.tick()
		}
		w.loseJobs()
		time.Sleep(time.Minute)

		w.plan(roll.Due{})
		w.finish()

		got := w.described()
		if got.Ended || got.Record.Progress.Stage != roll.Retained || w.record().Outcome != history.HeldUp {
			w.t.Errorf("the instance is %+v", got)
		}
	})
}

func TestPodsThatTwoJobsHaveStoppedAreAllInTheRecord(t *testing.T) {
	inWorld(t, func(w *world) {
		w.Cluster.Deploy("web", slices.Repeat([]string{w.node}, 6))
		w.hook(30 * time.Minute)
		w.tick()
		w.spot()
		w.finish()

		if got := w.record(); got.Outcome != history.Drained || got.Workloads[0].Surged != 6 || got.HasTrouble() {
			w.t.Errorf("the record is %+v", got)
		}
	})
}
