package drain

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/handlertest"
)

func TestDrainOutlastsItsInvocationsAndTheHeartbeatTimeout(t *testing.T) {
	inWorld(t, func(w *world) {
		w.deployWaiting("batch")
		w.hook(12 * time.Minute)

		w.finish()

		action := w.Cloud.Instance(w.instance).Actions[0]
		most := 1 + int(time.Since(action.Began)/(handlertest.HeartbeatTimeout/3))
		if action.Result != "CONTINUE" || len(action.Heartbeats) > most || action.LateCalls > 0 {
			w.t.Errorf("the action is %+v, want at most %d heartbeats", action, most)
		}
	})
}

func TestJobPicksTheUrgentLaneBeforeItsFirstPodIsForced(t *testing.T) {
	inWorld(t, func(w *world) {
		w.deployWaiting("batch")
		w.hook(4 * time.Minute)
		var left time.Duration
		for w.serves("batch") {
			w.running.Wait()
			if urgent := w.Jobs.Receive(); len(urgent.Records) > 0 {
				left = max(left, time.Until(w.terms().Deadline)-forcedBefore)
				w.invoke(urgent)
			} else {
				w.tick()
			}
		}
		if left < 20*time.Second || left > 90*time.Second {
			w.t.Errorf("it took the urgent lane %s before the forced time", left)
		}
	})
}

func TestPauseStopsAHooksClockForAllOfItsJobs(t *testing.T) {
	inWorld(t, func(w *world) {
		w.deployWaiting("batch")
		w.hook(2 * time.Minute)
		w.runFor(5 * time.Second)
		before := w.terms().Deadline

		w.Must(w.Fleet.Pause(w.t.Context(), handlertest.Workers, false, time.Now()))
		w.runFor(100 * time.Second)
		w.hook(2 * time.Minute)
		w.runFor(100 * time.Second)
		if !w.serves("batch") || !mark.IsPaused(w.Node(w.instance)) {
			w.t.Error("the pause has not kept the pod, or the node does not show it")
		}
		w.Must(w.Fleet.Resume(w.t.Context(), handlertest.Workers))
		w.runFor(30 * time.Second)

		moved := w.terms().Deadline.Sub(before)
		if (moved-200*time.Second).Abs() > topology.ReviewInterval || mark.IsPaused(w.Node(w.instance)) {
			w.t.Errorf("a pause of 200 s has moved the deadline by %s", moved)
		}
		if w.finish(); w.serves("batch") {
			w.t.Error("the pod was never stopped")
		}
	})
}

func TestDrainThatForcesPodsInSeveralInvocationsIsOneMissedDeadline(t *testing.T) {
	inWorld(t, func(w *world) {
		w.deployWaiting("late")
		w.Cluster.Deploy("early", []string{w.node}, func(spec *appsv1.DeploymentSpec) {
			spec.Template.Annotations = map[string]string{"lifeboat/wait": "true"}
			spec.Template.Spec.TerminationGracePeriodSeconds = new(int64(120))
		})
		w.hook(5 * time.Minute)

		w.finish()

		if missed := w.total(topology.DeadlinesMissed); missed != 1 || w.serves("early") || w.serves("late") {
			w.t.Errorf("%v deadlines were missed", missed)
		}
	})
}

func TestHookIsKeptAliveForAsLongAsItsClusterIsDown(t *testing.T) {
	inWorld(t, func(w *world) {
		w.Cluster.Deploy("web", []string{w.node})
		w.Cluster.SetDown(true)
		w.hook(30 * time.Minute)
		w.runFor(6 * time.Minute)
		if result := w.Cloud.Instance(w.instance).Actions[0].Result; result != "" {
			w.t.Fatalf("the action has ended: %s", result)
		}

		w.Cluster.SetDown(false)
		w.finish()

		if got := w.record(); got.Outcome != history.Drained || w.Cluster.RecordOf("web").LeastReady != 1 {
			w.t.Errorf("the record is %+v", got)
		}
	})
}
