package evacuate

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/rank"
)

// A simulation lets drains, a ReplicaSet and kubelets act in a random order. A drain's write
// lands some time after its look, and a patch fails if the pod has changed by then.
type simulation struct {
	*world
	random *rand.Rand
	// quota is the most pods that may exist, and room the most that may get a node.
	quota, room int
	created     int
	// inFlight has the write that each pod's drain has decided on.
	inFlight map[string]func()
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	t.Helper()
	random := rand.New(rand.NewPCG(seed, 0))
	nodes := make([]string, 1+random.IntN(6))
	for i := range nodes {
		nodes[i] = fmt.Sprint("n", random.IntN(4))
	}
	s := &simulation{world: newWorld(t, 1+random.Int32N(3), nodes...).byHand(), random: random, quota: 100, room: 100, inFlight: map[string]func(){}}
	s.drains("n0", "n1", "n2")
	s.spec().MinReadySeconds = random.Int32N(3)
	return s
}

func (s *simulation) workload() *workload { return newSurvey(s.listing).workloads[s.pods[0].UID] }

func (s *simulation) toMove() []*corev1.Pod {
	return matching(s.pods, func(pod *corev1.Pod) bool { return s.draining[pod.Spec.NodeName] != nil })
}

func (s *simulation) tick() {
	s.now = s.now.Add(20 * time.Millisecond)
	switch pod := s.pods[s.random.IntN(len(s.pods))]; {
	case s.random.IntN(4) == 0:
		s.syncReplicaSet()
	case isTerminating(pod):
		s.remove(pod.Name)
	case pod.Spec.NodeName == "" && s.room > 0:
		pod.Spec.NodeName, s.room = "spare", s.room-1
	case pod.Spec.NodeName == "spare" && !isReady(pod):
		makeReady(pod, s.now)
	case s.inFlight[pod.Name] != nil:
		s.inFlight[pod.Name]()
		delete(s.inFlight, pod.Name)
	case s.draining[pod.Spec.NodeName] != nil:
		s.inFlight[pod.Name] = s.look(pod)
	}
}

func (s *simulation) look(pod *corev1.Pod) (write func()) {
	v, seen := s.viewOf(pod), pod.ResourceVersion
	patch := func(wanted *corev1.Pod) func() {
		return func() {
			if pod.ResourceVersion == seen {
				*pod = *wanted
				pod.ResourceVersion += "+"
			}
		}
	}
	switch next := v.next(pod); next.verb {
	case Release:
		return patch(s.releasedCopy(pod))
	case Restore, FallBack:
		return patch(s.restoredCopy(pod, next))
	case Tidy:
		return patch(tidied(pod, s.workload()))
	case Stop, Delete:
		return func() { s.terminate(pod.Name) }
	case GiveUp:
		s.lessons[lessonKey{workload: "deployment"}] = lesson{gaveUp: s.now}
	default:
	}
	return nil
}

// syncReplicaSet adopts, then creates or deletes, as Kubernetes does.
func (s *simulation) syncReplicaSet() {
	for _, pod := range matching(s.pods, awaitsAdoption) {
		adopt(pod, "ReplicaSet").ResourceVersion += "+"
	}
	owned, wanted := s.workload().owned(), s.workload().replicas()
	slices.SortStableFunc(owned, func(a, b *corev1.Pod) int {
		return cmp.Or(rank.TrueFirst(a.Spec.NodeName == "", b.Spec.NodeName == ""), rank.TrueFirst(!isReady(a), !isReady(b)))
	})
	for _, pod := range owned[:max(0, len(owned)-wanted)] {
		s.terminate(pod.Name)
		pod.ResourceVersion += "+"
	}
	for range wanted - len(owned) {
		if len(s.pods) >= s.quota {
			s.refuseCreation("exceeded quota")
			return
		}
		s.created++
		s.add(fmt.Sprint(s.random.IntN(10), "-", s.created), "")
	}
	s.replicaSets[0].Status.Conditions = nil
}

// runUntil fails as soon as the workload dips, or has more pods released than its limit.
func (s *simulation) runUntil(done func() bool) {
	s.t.Helper()
	replicas, limit := s.workload().replicas(), s.workload().maxSurge()
	for !done() {
		s.tick()
		serving, released := len(matching(s.pods, isReady)), len(s.workload().released())
		if serving < replicas || released > limit && !s.order.Urgent || s.now.Sub(noon) > 5*time.Minute {
			s.t.Fatalf("after %v, %d pods serve and %d are released, with %d replicas and maxSurge %d", s.now.Sub(noon), serving, released, replicas, limit)
		}
	}
}

func (s *simulation) isEmpty() bool { return len(s.toMove()) == 0 }

func (s *simulation) isSettled() bool { return !slices.ContainsFunc(s.pods, wasReleased) }

func forEachSeed(t *testing.T, run func(*simulation)) {
	t.Helper()
	for seed := range uint64(100) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { run(newSimulation(t, seed)) })
	}
}

func TestNoOrderOfEventsDipsAWorkloadOrExceedsItsLimit(t *testing.T) {
	forEachSeed(t, func(s *simulation) {
		s.order.Urgent = s.random.IntN(4) == 0
		moved := len(s.toMove())
		if s.runUntil(s.isEmpty); s.created != moved {
			s.t.Errorf("%d pods were created to move %d", s.created, moved)
		}
	})
}

func TestQuotaWithRoomForOneMorePodCausesNoDip(t *testing.T) {
	forEachSeed(t, func(s *simulation) {
		s.quota = len(s.pods) + 1
		s.runUntil(s.isEmpty)
	})
}

func TestDrainThatIsCalledOffAtAnyMomentSettlesWithNoDip(t *testing.T) {
	forEachSeed(t, func(s *simulation) {
		s.room = s.random.IntN(4)
		end := noon.Add(time.Duration(s.random.Int64N(int64(4 * time.Second))))
		s.runUntil(func() bool { return s.now.After(end) })
		s.order.CalledOff = s.now
		s.runUntil(func() bool { return s.now.Sub(end) > 5*time.Second && s.isSettled() })
	})
}

func TestSurgeWithTooLittleRoomIsUndoneWithNoDip(t *testing.T) {
	forEachSeed(t, func(s *simulation) {
		s.room, s.order.SurgeTimeout = s.random.IntN(4), 3*time.Second
		s.runUntil(func() bool {
			return s.isEmpty() || !s.lessons[lessonKey{workload: "deployment"}].gaveUp.IsZero() && len(s.workload().released()) == 0
		})
	})
}
