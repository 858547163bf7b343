package snapshot

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// A journal counts each workload's Ready pods, as one informer shows them. So no dip is too short for it.
type journal struct {
	part    part
	began   time.Time
	running context.Context
	clock   clock.PassiveClock

	mu        sync.Mutex
	workloads map[workloadName]*tally
	// byPod keeps a pod with the workload that it was first seen in, whoever owns it meanwhile.
	byPod map[types.UID]*tally
}

type workloadName struct{ kind, name string }

type tally struct {
	history.Sighting
	ready      map[types.UID]*corev1.Pod
	preemptors map[string]*corev1.Pod
}

func newJournal(of *informer, p part, clock clock.PassiveClock) *journal {
	return &journal{
		part: p, began: of.began, running: of.running, clock: clock,
		workloads: map[workloadName]*tally{}, byPod: map[types.UID]*tally{},
	}
}

// keep lets go of the oldest journal that has ended, where there are many. A role that may not watch makes one a pass.
func (n *namespaceState) keep(j *journal) {
	i := slices.IndexFunc(n.journals, func(old *journal) bool { return old.running.Err() != nil })
	if i >= 0 && len(n.journals) > 2*mostParts {
		n.journals = slices.Delete(n.journals, i, i+1)
	}
	n.journals = append(n.journals, j)
}

// journalsOf ends with the first that goes on, and reports whether one does.
func (n *namespaceState) journalsOf(selector *metav1.LabelSelector) (found []*journal, goesOn bool) {
	for _, j := range n.journals {
		if j.part.hasAll(selector) {
			if found = append(found, j); j.running.Err() == nil && j.began.After(n.distrusted) {
				return found, true
			}
		}
	}
	return found, false
}

func (j *journal) tallyOf(name workloadName) *tally {
	if j.workloads[name] == nil {
		j.workloads[name] = &tally{
			Sighting: history.Sighting{Counts: []history.Count{{At: j.began}}},
			ready:    map[types.UID]*corev1.Pod{}, preemptors: map[string]*corev1.Pod{},
		}
	}
	return j.workloads[name]
}

// OnAdd, OnUpdate and OnDelete implement cache.ResourceEventHandler.
func (j *journal) OnAdd(item any, wasListed bool) { j.note(item, wasListed, false) }
func (j *journal) OnUpdate(_, item any)           { j.note(item, false, false) }
func (j *journal) OnDelete(item any)              { j.note(item, false, true) }

func (j *journal) note(item any, wasListed, isGone bool) {
	pod, isPod := item.(*corev1.Pod)
	if !isPod {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	t := j.byPod[pod.UID]
	if t == nil {
		of := plan.WorkloadOf(pod)
		t = j.tallyOf(workloadName{of.Kind, of.Name})
	}
	seen, last := sightOf(pod), t.Counts[len(t.Counts)-1]
	if j.byPod[pod.UID], t.ready[pod.UID] = t, pod; isGone || seen.State != history.Ready {
		delete(t.ready, pod.UID)
	}
	if isGone {
		delete(j.byPod, pod.UID)
	}
	if preempts(pod) {
		t.preemptors[pod.Name] = pod
	}
	count := history.Count{At: j.clock.Now(), Ready: len(t.ready), Revision: max(last.Revision, seen.Revision)}
	switch {
	case wasListed:
		count.At = j.began
		t.Listed, t.Counts[0] = append(t.Listed, seen), count
	case count.Ready < last.Ready:
		count.Loss, count.Finishes = lossOf(pod, isGone), seen.State == history.Finished
		fallthrough
	case count.Ready > last.Ready:
		t.Counts = append(t.Counts, count)
	}
}

// preempts tells the scheduler's nomination of a node that has no room from one that only announces a binding.
func preempts(pod *corev1.Pod) bool {
	return pod.Status.NominatedNodeName != "" && (pod.Spec.NodeName != "" || plan.IsUnschedulable(pod))
}

func sightOf(pod *corev1.Pod) history.Pod {
	since, isReady := plan.ReadySince(pod)
	seen := history.Pod{Name: pod.Name, Created: pod.CreationTimestamp.Time, Since: since}
	// One that is no number makes the pod count as unchanged, and a list then says only what its count does.
	seen.Revision, _ = strconv.ParseUint(pod.ResourceVersion, 10, 64)
	switch stopped, served := plan.ServedUntil(pod); {
	case isReady:
		seen.State = history.Ready
	case metav1.HasAnnotation(pod.ObjectMeta, plan.WithdrawnAnnotation):
		seen.State = history.Withdrawn
	case served:
		seen.State, seen.Since = history.Stopping, stopped
	case plan.HasRunToItsEnd(pod):
		seen.State = history.Finished
	}
	return seen
}

func lossOf(pod *corev1.Pod, isGone bool) string {
	fate := "stopped being Ready"
	switch reason := plan.DisruptionOf(pod); {
	case reason == corev1.PodReasonPreemptionByScheduler:
		fate = "was preempted"
	case reason != "":
		fate = "was evicted, and not by this drain"
	case isGone || pod.DeletionTimestamp != nil:
		fate = "was deleted, and not by this drain"
	}
	return "its pod " + pod.Name + " on " + pod.Spec.NodeName + " " + fate
}
