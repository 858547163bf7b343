package plan

import (
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat-k8s/lifeboat/internal/deadline"
)

// A Verdict is the worst that a drain does to a workload. A greater one is worse.
type Verdict int

// The verdicts.
const (
	Safe   Verdict = iota // it keeps all its Ready pods
	Dips                  // it has fewer for a while
	Outage                // it has none for a while
	Blocks                // a budget or a request to wait holds a pod until its time is up
)

// VerdictNames are in that order. They are part of audit's JSON.
var VerdictNames = []string{"safe", "dips", "outage", "blocks"}

func (v Verdict) String() string { return VerdictNames[v] }

// MarshalText implements encoding.TextMarshaler.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// An Outlook is what one node's going would do to one workload.
type Outlook struct {
	Standing
	// Pod is one of those on the node.
	Pod *corev1.Pod
	// Kubectl is the verdict under `kubectl drain`.
	Verdict, Kubectl Verdict
	Hindrances       []Hindrance
	// HasBudget is whether a PodDisruptionBudget covers the pod.
	HasBudget bool
}

// Outlooks plays the forecast of one node to its end, for a machine that goes after so long a notice.
func (f Forecast) Outlooks(notice time.Duration) (outlooks []Outlook) {
	var order []types.UID
	byWorkload := map[types.UID][]Planned{}
	for _, planned := range f.Pods {
		if planned.planner.Moves(planned.Pod) && !planned.planner.workloadOf(planned.Pod).hasScaledDown(planned.Pod) {
			if byWorkload[planned.Workload] == nil {
				order = append(order, planned.Workload)
			}
			now := planned.planner.now
			planned.planner.Notices = deadline.Notices{{At: now, Deadline: now.Add(notice)}}
			byWorkload[planned.Workload] = append(byWorkload[planned.Workload], planned)
		}
	}
	for _, workload := range order {
		outlooks = append(outlooks, outlookOf(byWorkload[workload]))
	}
	return outlooks
}

// A tally counts what becomes of one workload's pods on one node.
type tally struct {
	// planner is any of the pods', as is pod.
	planner
	pod *corev1.Pod
	// Of the Ready pods, evicted ones stop before they are replaced. Of those, stranded ones have no successor for now.
	// Late ones are stopped at their forced time, while their replacements are starting.
	ready, evicted, stranded, late int
	// healed counts the pods that are not Ready, and whose replacements should be.
	healed     int
	isHeld     bool
	hindrances []Hindrance
}

func outlookOf(pods []Planned) Outlook {
	first := pods[0]
	t := &tally{planner: first.planner, pod: first.Pod}
	for _, planned := range pods {
		t.add(planned)
		if isReady(planned.Pod) {
			t.pod = planned.Pod
		}
	}
	standing, _ := first.Standing()
	o := Outlook{Standing: standing, Pod: t.pod, HasBudget: len(t.pdbsOf(t.pod)) > 0}
	o.Verdict, o.Kubectl = t.verdict(standing.Ready), t.underKubectl(pods, standing.Ready)
	o.Hindrances = t.hindrances
	return o
}

func (t *tally) note(h Hindrance) (found bool) {
	if h.Cause != "" && !slices.Contains(t.hindrances, h) {
		t.hindrances = append(t.hindrances, h)
	}
	return h.Cause != ""
}

func (t *tally) add(planned Planned) {
	p, pod := planned.planner, planned.Pod
	forced := p.ForcedAt(pod)
	if request := waitRequest(pod, forced); request != "" && (!p.waitCannotEnd(pod) || !p.canSurge(pod)) {
		t.isHeld = t.note(Hindrance{AsksToWait, whyWait(pod, forced), request})
	}
	t.isHeld = t.note(p.budgetFault(pod)) || t.isHeld
	isEvicted := !IsReleased(pod) && t.note(p.surgeHindrance(pod))
	// Siblings that share a disk can start elsewhere only once the last has gone.
	isStranded := planned.isStranded || p.isPinned(pod) || len(p.exclusiveVolumes(pod)) > 0 &&
		slices.ContainsFunc(p.siblingsOf(pod), func(other *corev1.Pod) bool { return p.shareExclusiveVolume(pod, other) })
	if !p.isPinned(pod) {
		isEvicted = t.note(planned.obstacle.hindrance()) || isEvicted
	}
	if planned.isContested || planned.obstacle.isQuota && planned.hasNoPlace {
		isEvicted, isStranded = t.note(hinder(NoRoom, noRoomReason)), true
	}
	if preempts := planned.whyPreempts(); preempts != "" {
		t.note(hinder(Preempts, preempts))
	}
	if toleratesCordon(pod) && !isEvicted {
		isEvicted = t.note(hinder(IgnoresCordon, "it tolerates every taint, so its replacement can land on the leaving node"))
	}
	if !isReady(pod) {
		// One that keeps restarting would do so anywhere.
		heals := !isStranded && !hasRestarted(pod)
		if t.healed += oneIf(heals); p.pdbHoldsUnready(pod) && (isEvicted || !heals) {
			name := p.pdbsOf(pod)[0].Name
			t.isHeld = t.note(Hindrance{BudgetHoldsUnwell, "it is not Ready, and budget " + name + " does not let it go", name})
		}
		return
	}
	t.ready, t.evicted, t.stranded = t.ready+1, t.evicted+oneIf(isEvicted), t.stranded+oneIf(isEvicted && isStranded)
	if !isEvicted && t.isTooSlow() {
		t.late++
	}
}

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

// isTooSlow is whether a new pod's start outlasts the time that the old ones are given.
func (t *tally) isTooSlow() bool {
	start, left := t.quickestStart(t.workloadOf(t.pod).whole()), t.ForcedAt(t.pod).Sub(t.now)
	if start < left {
		return false
	}
	const format = "it takes %s to become Ready, and after a notice of %s it is stopped in %s"
	return t.note(hinder(SlowStart, fmt.Sprintf(format, start, t.Notices.Deadline().Sub(t.now), left)))
}

// spare is how many more of the workload's pods its budgets let go, and names the tightest.
func (t *tally) spare() (spare int, budget string) {
	spare = math.MaxInt32
	for _, b := range t.pdbsOf(t.pod) {
		if t.budgetFault(t.pod).Cause == "" && b.spare()+t.healed < spare {
			spare, budget = b.spare()+t.healed, b.Name
		}
	}
	return spare, budget
}

func (t *tally) verdict(ready int) Verdict {
	spare, budget := t.spare()
	tight := func(what string) bool { return t.note(Hindrance{TightBudget, "budget " + budget + " " + what, budget}) }
	switch {
	case t.ready == 0:
	case spare < 0:
		t.isHeld = tight("asks for more healthy pods than there are, so not even a surge lets one go")
	case spare == 0 && t.evicted > 0:
		t.isHeld = tight("allows no eviction")
	case spare == 0:
		tight("allows no eviction without a surge, so it blocks kubectl drain, cluster-autoscaler and Karpenter")
	case t.stranded >= spare && t.evicted > spare:
		t.isHeld = tight("lets no further pod go while the successors of the first have no place")
	}
	if t.isHeld {
		return Blocks
	}
	atOnce := min(t.evicted, spare)
	if t.keepsOneReady(t.pod) {
		atOnce = min(atOnce, max(1, ready-1))
	}
	down := max(atOnce, t.stranded)
	// Where there is no time for turns, the last pods are stopped before the first are back.
	if t.evicted > atOnce && t.isTooSlow() {
		down = t.evicted
	}
	return verdictOf(down+t.late, ready)
}

func (t *tally) underKubectl(pods []Planned, ready int) Verdict {
	spare, _ := t.spare()
	refuses := slices.ContainsFunc(pods, func(p Planned) bool {
		return t.whyNeverEvicted(p.Pod) != "" || !isReady(p.Pod) && t.pdbHoldsUnready(p.Pod)
	})
	if refuses || t.ready > 0 && spare < 1 || t.stranded >= max(1, spare) && t.ready > spare {
		return Blocks
	}
	return verdictOf(min(t.ready, spare), ready)
}

func verdictOf(down, ready int) Verdict {
	switch {
	case down == 0:
		return Safe
	case down < ready:
		return Dips
	}
	return Outage
}
