package timeline

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// A Timeline has a row per workload.
type Timeline struct {
	// Length may be raised, to draw two to the same scale.
	Length time.Duration
	ended  time.Duration
	rows   []*row
}

// A state is a pod's or a workload's. The words are the drawing's classes.
type state string

const (
	none     state = ""
	serving  state = "serving"
	unready  state = "unready"
	dip      state = "dip"
	darkness state = "outage"
)

type change struct {
	at time.Duration
	to state
}

// A track is how a state changed.
type track []change

func (t track) now() state {
	if len(t) == 0 {
		return none
	}
	return t[len(t)-1].to
}

func (t *track) move(to state, at time.Duration) {
	if t.now() != to {
		*t = append(*t, change{at, to})
	}
}

type row struct {
	workload
	wanted, ready int
	// old has the pods that were to move, and young those that have come since.
	old, young []*lane
	gaps       track
}

type lane struct {
	name string
	row  *row
	track
}

type workload struct{ namespace, kind, name string }

// workloadOf reads a Deployment's or Rollout's name off its ReplicaSet's, or off a released pod's owner.
func workloadOf(pod *corev1.Pod) workload {
	owner := metav1.GetControllerOfNoCopy(pod)
	i := slices.IndexFunc(pod.OwnerReferences, plan.TakesReleases)
	if i >= 0 {
		owner = &pod.OwnerReferences[i]
	}
	if owner == nil {
		return workload{pod.Namespace, "Pod", pod.Name}
	}
	if name, ok := strings.CutSuffix(owner.Name, "-"+plan.HashOf(pod)); ok && owner.Kind == "ReplicaSet" {
		kind := map[string]string{plan.HashLabel: "Deployment", plan.RolloutHashLabel: "Rollout"}[plan.HashLabelOf(pod)]
		return workload{pod.Namespace, kind, name}
	}
	return workload{pod.Namespace, owner.Kind, owner.Name}
}

func stateOf(pod *corev1.Pod) state {
	ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	if ready && pod.DeletionTimestamp == nil {
		return serving
	}
	return unready
}

type history struct {
	rows  map[workload]*row
	lanes map[types.UID]*lane
}

func newHistory(moving []*corev1.Pod) *history {
	h := &history{rows: map[workload]*row{}, lanes: map[types.UID]*lane{}}
	for _, pod := range moving {
		w := workloadOf(pod)
		h.rows[w] = cmp.Or(h.rows[w], &row{workload: w})
		h.rows[w].old = append(h.rows[w].old, h.laneOf(pod))
	}
	return h
}

// laneOf is nil for a pod of a workload that has no row.
func (h *history) laneOf(pod *corev1.Pod) *lane {
	if r := h.rows[workloadOf(pod)]; r != nil && h.lanes[pod.UID] == nil {
		h.lanes[pod.UID] = &lane{name: pod.Name, row: r}
	}
	return h.lanes[pod.UID]
}

// find takes a pod that is there at the start.
func (h *history) find(pod *corev1.Pod) {
	if l := h.laneOf(pod); l != nil {
		l.enter(stateOf(pod), 0)
		l.row.wanted = l.row.ready
	}
}

func (h *history) see(pod *corev1.Pod, deleted bool, at time.Duration) {
	_, known := h.lanes[pod.UID]
	l := h.laneOf(pod)
	if l == nil {
		return
	}
	r := l.row
	if !known {
		r.young = append(r.young, l)
	}
	if deleted {
		l.enter(none, at)
	} else {
		l.enter(stateOf(pod), at)
	}
	switch {
	case r.ready >= r.wanted:
		r.gaps.move(none, at)
	case r.ready > 0:
		r.gaps.move(dip, at)
	default:
		r.gaps.move(darkness, at)
	}
}

func (l *lane) enter(to state, at time.Duration) {
	if l.now() == serving {
		l.row.ready--
	}
	if l.move(to, at); to == serving {
		l.row.ready++
	}
}

func (h *history) until(end time.Duration) Timeline {
	t := Timeline{Length: end, ended: end}
	for _, r := range h.rows {
		// In the order in which they stopped, old pods stand as their replacements do.
		slices.SortStableFunc(r.old, func(a, b *lane) int { return cmp.Compare(a.lastChange(), b.lastChange()) })
		t.rows = append(t.rows, r)
	}
	slices.SortFunc(t.rows, func(a, b *row) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name), cmp.Compare(a.kind, b.kind))
	})
	return t
}

func (t track) lastChange() time.Duration {
	if len(t) == 0 {
		return 0
	}
	return t[len(t)-1].at
}
