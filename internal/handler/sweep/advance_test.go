package sweep

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/roll"
	"github.com/lifeboat-k8s/lifeboat/test/handlertest"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

// advancing runs a minute's steps on a fake clock, for three due instances whose replacements take 9 s to join.
func advancing(t *testing.T, arrange func(world), check func(w world, old []string, took time.Duration)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := world{handlertest.New(t), t}
		var old []string
		for range 3 {
			old = append(old, w.Launch(handlertest.Workers))
			w.makeDue(old[len(old)-1])
		}
		w.Cloud.Replenish(handlertest.Workers, func(id string) {
			time.AfterFunc(9*time.Second, func() { w.Cluster.AddNode(cloud.Hostname(id), id) })
		})
		arrange(w)
		began := time.Now()
		w.handler().Advance(t.Context(), []job.Wake{job.NewWake("prod", began), job.NewWake("gone", began)})
		check(w, old, time.Since(began))
	})
}

func (w world) detached(ids []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return w.Cloud.Instance(id).DetachedAt.IsZero() })
}

func TestDrainIsQueuedOnceAndAsSoonAsItsReplacementIsANode(t *testing.T) {
	advancing(t, func(world) {}, func(w world, old []string, took time.Duration) {
		first := w.detached(old)[0]
		waited := w.Queued()[first].Began.Sub(w.Cloud.Instance(first).DetachedAt)
		if waited < 8*time.Second || waited > 12*time.Second || took > time.Minute {
			t.Errorf("its drain was queued after %s, and the invocation took %s", waited, took)
		}
	})
}

func TestTagsThatShowLateAdmitNoSecondInstance(t *testing.T) {
	advancing(t, func(w world) { w.Cloud.LagTags(4 * time.Second) }, func(w world, old []string, _ time.Duration) {
		if got := w.detached(old); len(got) != 1 {
			t.Errorf("%v were detached, want one", got)
		}
	})
}

func TestRollThatWaitsCostsOneLook(t *testing.T) {
	stop := func(w world) { w.Config.Clusters[0].Groups[0].Caution.Alarms = []string{"absent"} }
	advancing(t, stop, func(w world, old []string, took time.Duration) {
		if calls := w.Cloud.Calls("DescribeAlarms"); len(w.detached(old)) > 0 || calls != 1 || took > time.Second {
			t.Errorf("it took %s and %d calls, and detached %v", took, calls, w.detached(old))
		}
	})
}

func TestSlowWritesBeginNoNodeLongAfterAnAlarmRang(t *testing.T) {
	ringWhileSlow := func(w world) {
		w.Config.Clusters[0].Groups[0].Caution.Alarms = []string{"errors"}
		w.Config.Clusters[0].Groups[0].Limits.MaxSurge.Value = 3
		w.Cloud.PutAlarm(cloud.Alarm{Name: "errors", State: "OK"})
		w.Cloud.Observe(func(action, body string) {
			if action == "CreateTags" && strings.Contains(body, "surging") {
				w.Cloud.PutAlarm(cloud.Alarm{Name: "errors", State: "ALARM"})
				time.Sleep(6 * time.Second)
			}
		})
	}
	advancing(t, ringWhileSlow, func(w world, old []string, _ time.Duration) {
		if got := w.detached(old); len(got) != 1 {
			t.Errorf("%v were detached, want the one that had begun", got)
		}
	})
}

func TestTurnThatATwinTookDuringTheGatesIsNotGivenAgain(t *testing.T) {
	overtake := func(w world) {
		due, err := w.Fleet.Recorded(w.t.Context())
		w.Must(err)
		// The twin could not check the first in line, and so admits another.
		last := due[slices.Max(slices.Collect(maps.Keys(due)))]
		admit := sync.OnceFunc(func() {
			w.Must(w.Fleet.Record(w.t.Context(), []fleet.Instance{last}, func(r roll.Record) roll.Record {
				r.DetachedFrom = last.Group
				return r.At(roll.Surging, time.Now())
			}))
		})
		w.Cloud.Observe(func(action, body string) {
			if isLastReadOfLook := action == "DescribeInstances" && strings.Contains(body, last.ID); isLastReadOfLook {
				admit()
			}
		})
	}
	advancing(t, overtake, func(w world, old []string, _ time.Duration) {
		if got := w.detached(old); !slices.Equal(got, []string{slices.Max(old)}) {
			t.Errorf("%v were detached, want only the twin's %s", got, slices.Max(old))
		}
	})
}

func TestTwinThatChoosesAnotherMachineAtTheLastMomentGetsNoTurn(t *testing.T) {
	var reads atomic.Int32
	overtake := func(w world) {
		last := slices.Max(w.Cloud.Running(handlertest.Workers))
		w.Cloud.Observe(func(action, body string) {
			// The first read is the look's, and the second the last before the write.
			if action == "DescribeInstances" && strings.Contains(body, last) && reads.Add(1) == 2 {
				w.Cluster.ChangeNode(cloud.Hostname(last), func(node *corev1.Node) { node.Spec.Unschedulable = true })
				time.Sleep(time.Second)
				w.Must(w.sweep())
			}
		})
	}
	advancing(t, overtake, func(w world, old []string, _ time.Duration) {
		if got := w.detached(old); len(got) != 1 || reads.Load() < 3 {
			t.Errorf("%v were detached, want one", got)
		}
		for _, id := range old {
			if lock := w.Node(id).Annotations["lifeboat/admitting"]; lock != "" {
				t.Errorf("the node of %s is left with the lock %q", id, lock)
			}
		}
	})
}

func TestLockOfAWriterThatCrashedLapses(t *testing.T) {
	var lapses time.Time
	crash := func(w world) {
		lapses = time.Now().Add(20 * time.Second)
		w.Cluster.ChangeNode(cloud.Hostname(slices.Min(w.Cloud.Running(handlertest.Workers))), func(node *corev1.Node) {
			node.Annotations = map[string]string{"lifeboat/admitting": lapses.UTC().Format(time.RFC3339) + " another"}
		})
	}
	advancing(t, crash, func(w world, old []string, _ time.Duration) {
		if got := w.detached(old); len(got) != 1 || w.Cloud.Instance(got[0]).DetachedAt.Before(lapses) {
			t.Errorf("%v were detached, want one after %s", got, lapses)
		}
	})
}

func TestSweepWakesOnlyAClusterThatHasSomethingToReplace(t *testing.T) {
	w := newWorld(t)
	instance, h, wakes := w.Launch(handlertest.Workers), w.handler(), &sentWakes{}
	h.Wakes = wakes
	w.Must(h.Handle(t.Context()))
	w.makeDue(instance)
	w.Must(h.Handle(t.Context()))

	if len(*wakes) != 1 || (*wakes)[0].Cluster != "prod" || len(w.detached([]string{instance})) > 0 {
		t.Errorf("got the wakes %+v, or a second writer", *wakes)
	}
}

type sentWakes []job.Wake

func (s *sentWakes) Send(_ context.Context, wakes []job.Wake) map[string]error {
	*s = append(*s, wakes...)
	return nil
}
