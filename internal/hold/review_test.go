package hold

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/simulator"
)

const surgeTimeout = 10 * time.Minute

// A world has a cordoned node and an open one. Nothing follows a hold in it.
type world struct {
	*simulator.Cluster
	Reviewer
	t     *testing.T
	woken []string
}

func inWorld(t *testing.T, play func(*world)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, Cluster: simulator.Start(t, simulator.Options{})}
		client, err := kube.NewClient(w.Config(), kube.DefaultQPS)
		w.Reviewer = Reviewer{
			Connect: func(context.Context) (*kube.Client, error) { return client, err }, SurgeTimeout: surgeTimeout,
			Follow: func(_ context.Context, j job.Job) error { w.woken = append(w.woken, j.Node); return nil },
			Count:  func(topology.Metric) {}, Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
		}
		w.AddNode("leaving", "i-1")
		w.AddNode("staying", "i-2")
		w.ChangeNode("leaving", func(node *corev1.Node) { node.Spec.Unschedulable = true })
		play(w)
	})
}

func (w *world) evict(place int, dryRun bool) (Verdict, error) {
	pod := w.Pods(simulator.On("leaving"))[place]
	return w.Review(w.t.Context(), Eviction{pod.Namespace, pod.Name, dryRun})
}

func (w *world) expectHeld(place int, want bool) {
	w.t.Helper()
	if verdict, err := w.evict(place, false); err != nil || verdict.Holds() != want {
		w.t.Errorf("got %+v, %v", verdict, err)
	}
}

func TestReviewRecordsTheHoldWakesOneJobAndMovesNoPod(t *testing.T) {
	inWorld(t, func(w *world) {
		w.Deploy("web", []string{"leaving", "leaving"})
		for range 3 {
			w.expectHeld(0, true)
			w.expectHeld(1, true)
			time.Sleep(time.Minute)
		}
		if !slices.Equal(w.woken, []string{"leaving"}) || !mark.IsHolding(w.Node("leaving")) || w.Writes() != 3 {
			w.t.Errorf("%v were woken, after %d writes: want two holds and a label", w.woken, w.Writes())
		}
	})
}

func TestHoldEndsAtTheSurgeTimeoutThoughNothingElseRuns(t *testing.T) {
	inWorld(t, func(w *world) {
		w.Deploy("web", []string{"leaving"})
		// A stack that was destroyed during a pause leaves this.
		w.ChangeNode("leaving", mark.PauseHolds(true))
		w.expectHeld(0, true)
		time.Sleep(surgeTimeout - time.Second)
		w.expectHeld(0, true)
		time.Sleep(time.Second)
		w.expectHeld(0, false)
		// A budget has kept the pod, which now gets another chance.
		time.Sleep(time.Minute)
		w.expectHeld(0, true)
	})
}

func TestEvictionThatNeedsNoHoldWritesNothing(t *testing.T) {
	t.Parallel()
	onNode := func(change mark.Mark) func(*world) { return func(w *world) { w.ChangeNode("leaving", change) } }
	for reason, arrange := range map[string]func(*world){
		"not being drained": onNode(func(node *corev1.Node) { node.Spec.Unschedulable = false }),
		"is paused": onNode(func(node *corev1.Node) {
			mark.Cordon(mark.Draining, time.Time{})(node)
			mark.Pause(true)(node)
		}),
		"is emptying its node": func(w *world) {
			w.ChangeNode("leaving", mark.CordonByHand(mark.Draining, nil, time.Now().Add(time.Minute)))
		},
		"only its time to stop": func(w *world) {
			w.ChangeNode("leaving", mark.Reclaim(terms.Notice{At: time.Now().Add(-time.Minute), Deadline: time.Now()}))
		},
		"only observes": func(w *world) { w.Observe = true },
		"lifeboat is":   func(w *world) { w.HasSweep = true; w.ChangeNode("leaving", mark.PauseHolds(true)) },
	} {
		t.Run(reason, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.Deploy("web", []string{"leaving"})
				arrange(w)
				if got, _ := w.evict(0, false); got.Holds() || !strings.Contains(got.Reason, reason) || w.Writes() > 0 {
					w.t.Errorf("got %+v, after %d writes", got, w.Writes())
				}
			})
		})
	}
}

func TestDryRunSaysThatItWouldHoldAndWritesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		w.Deploy("web", []string{"leaving"})
		if got, err := w.evict(0, true); err != nil || !got.Holds() || w.Writes()+len(w.woken) > 0 {
			w.t.Errorf("got %+v, %v, after %d writes", got, err, w.Writes())
		}
	})
}
