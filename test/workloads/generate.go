// Package workloads generates workloads as people write them, with their times scaled down to seconds,
// and says what lifeboat's promises mean for each. It shares no code with the drainer.
package workloads

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// A Workload is a controller's pods, and what bears on them. The empty value of each trait is the plain case.
type Workload struct {
	Name                               string
	Kind                               kind
	Replicas                           int
	Strategy                           strategy
	MinReady, Grace, Startup, Shutdown time.Duration
	Budget                             budget
	Placement                          placement
	Overlap                            overlap
	Annotation                         annotation
	Quota                              quota
	Priority                           priority
	// VolumeOn is an index into Zones.
	Volume   volume
	VolumeOn int
	// These are a Rollout's. With WorkloadRef, its template is in a Deployment.
	Delivery    delivery
	WorkloadRef bool
	// AlwaysAllow is the budget's policy for unhealthy pods. Sick makes one pod not Ready.
	AlwaysAllow, Sick, Critical, Disk bool
	// Nodes has an index into Zones for each pod.
	Nodes []int
}

// Zones are those of a fleet's nodes, of which the first Leaving ones are drained.
var Zones = []string{"a", "b", "a", "b", "c"}

// Leaving is how many.
const Leaving = 2

type (
	kind      string
	strategy  string
	budget    string
	placement string
	overlap   string
	quota     string
	priority  string
	// An annotation is written as "name=value".
	annotation string
)

const (
	deployment  kind = "Deployment"
	rollout     kind = "Rollout"
	statefulSet kind = "StatefulSet"
	orderedSet  kind = "ordered StatefulSet"
	replicaSet  kind = "ReplicaSet"
	job         kind = "Job"
	barePod     kind = "Pod"

	recreate strategy = "Recreate"
	noSurge  strategy = "maxSurge=0"

	// Other budgets are written as "field=value", where n is the number of replicas.
	neitherField budget = "a budget with neither field"
	twoBudgets   budget = "two budgets"

	apartByHost     placement = "anti-affinity by host"
	apartByZone     placement = "anti-affinity by zone"
	apartByRevision placement = "anti-affinity with mismatchLabelKeys"
	ratherApart     placement = "preferred anti-affinity"
	together        placement = "affinity by host"
	overZones       placement = "spread over zones"
	overHosts       placement = "spread over hosts"
	overOpenHosts   placement = "spread over hosts, honouring taints"
	byRevision      placement = "spread over hosts with matchLabelKeys"
	pinned          placement = "pinned by hostname"
	oneZone         placement = "one zone"
	noRoom          placement = "a pool that leaves whole"
	toleratesCordon placement = "tolerates a cordon"
	toleratesAll    placement = "tolerates every taint"
	hostPort        placement = "a host port"
	preempting      placement = "a host port that lesser pods have on the other nodes"

	low  priority = "low priority"
	high priority = "high priority"

	daemonSelects     overlap = "a DaemonSet selects it"
	replicaSetSelects overlap = "a bare ReplicaSet selects it"
	serviceByHash     overlap = "a Service selects its hash"
	policyByHash      overlap = "a NetworkPolicy selects its hash"
	sharedBudget      overlap = "its budget selects a second Deployment"
	budgetWithJob     overlap = "its budget selects a Job"

	fullQuota quota = "a full quota"
	oneSpare  quota = "a quota with room for one"

	optOut       annotation = "lifeboat/surge=false"
	notSafe      annotation = "cluster-autoscaler.kubernetes.io/safe-to-evict=false"
	safe         annotation = "cluster-autoscaler.kubernetes.io/safe-to-evict=true"
	lapsedWait   annotation = "karpenter.sh/do-not-disrupt=1s"
	ownWait      annotation = "lifeboat/wait=true"
	onCompletion annotation = "cluster-autoscaler.kubernetes.io/safe-to-evict=on-completion"
	doNotDisrupt annotation = "karpenter.sh/do-not-disrupt=true"
	forAnHour    annotation = "karpenter.sh/do-not-disrupt=1h"
)

func pick[T any](dice *rand.Rand, choices ...T) T { return choices[dice.IntN(len(choices))] }

// sometimes is the zero value in all but the given percentage of cases.
func sometimes[T any](dice *rand.Rand, percent int, choices ...T) (value T) {
	if dice.IntN(100) < percent {
		return pick(dice, choices...)
	}
	return value
}

// Generate is the same for the same seed.
func Generate(seed uint64, count int) []Workload {
	all := make([]Workload, count)
	for i := range all {
		all[i] = generate(rand.New(rand.NewPCG(seed, uint64(i))), rand.New(rand.NewPCG(^seed, uint64(i))), fmt.Sprint("w", i))
	}
	return all
}

// generate has dice of their own for host ports, priorities and volumes, so that those change no other trait.
func generate(dice, second *rand.Rand, name string) Workload {
	const s = time.Second
	w := Workload{
		Name: name, Kind: deployment, Replicas: pick(dice, 1, 1, 2, 2, 3, 3, 4, 5),
		Grace:   pick(dice, 8*s, 30*s, 30*s, 300*s, 1800*s),
		Startup: pick(dice, 2*s, 3*s, 5*s), Shutdown: pick(dice, s, s, 3*s, 6*s),
		Budget: sometimes[budget](dice, 65, "minAvailable=1", "minAvailable=1", "minAvailable=n-1",
			"minAvailable=n", "minAvailable=n+1", "minAvailable=50%",
			"minAvailable=100%", "maxUnavailable=0", "maxUnavailable=1", "maxUnavailable=1", "maxUnavailable=1",
			"maxUnavailable=2", "maxUnavailable=25%",
			neitherField, twoBudgets),
		Placement: sometimes(dice, 55, apartByHost, apartByHost, apartByZone, apartByZone, apartByRevision,
			ratherApart, together, overZones, overHosts,
			overOpenHosts, byRevision, pinned, oneZone, noRoom, toleratesCordon, toleratesAll),
		Overlap: sometimes(dice, 30, daemonSelects, replicaSetSelects, serviceByHash, policyByHash,
			sharedBudget, sharedBudget, budgetWithJob),
		Annotation:  sometimes(dice, 20, optOut, notSafe, safe, lapsedWait, ownWait, onCompletion, doNotDisrupt, forAnHour),
		AlwaysAllow: sometimes(dice, 20, true), Sick: sometimes(dice, 12, true),
		Critical: sometimes(dice, 6, true), Disk: sometimes(dice, 4, true),
	}
	if other := sometimes(dice, 28, statefulSet, statefulSet, orderedSet, replicaSet, job, barePod); other != "" {
		w.Kind = other
	} else {
		w.Strategy = sometimes[strategy](dice, 50, recreate, noSurge, "maxSurge=1", "maxSurge=2", "maxSurge=100%")
		w.MinReady, w.Quota = sometimes(dice, 15, 3*s), sometimes(dice, 15, fullQuota, oneSpare, oneSpare)
	}
	w.Placement = cmp.Or(w.Placement, sometimes(second, 30, hostPort, hostPort, preempting))
	w.Priority = sometimes(second, 25, low, high)
	w.dropContradictions()
	w.scaleTimes()
	w.place(dice)
	w.mayGetVolume(second)
	if w.mayBecomeRollout(dice); w.Kind == rollout && w.Budget != "" {
		// Its budget miscounts until a pod has gone, so each turn has a withdrawal of its own.
		w.Replicas = min(w.Replicas, int(moveTime/(w.turn()+3*time.Second)))
		w.Nodes = w.Nodes[:w.Replicas]
	}
	return w
}

func (w *Workload) dropContradictions() {
	if w.Kind != deployment && (w.Placement == apartByRevision || w.Placement == byRevision) {
		w.Placement = ""
	}
	if w.Kind != deployment && (w.Overlap == serviceByHash || w.Overlap == policyByHash) || w.Kind == barePod ||
		w.Budget == "" && (w.Overlap == sharedBudget || w.Overlap == budgetWithJob) {
		w.Overlap = ""
	}
	switch {
	case w.Kind == barePod, w.Disk:
		w.Replicas = 1
	case w.Placement == apartByZone:
		w.Replicas = min(w.Replicas, 3)
	case w.Placement == preempting:
		w.Replicas = min(w.Replicas, Leaving)
	}
	// The quota knows its pods by their priority class. Nothing tries a bare pod again if its class is too new.
	if w.Critical = w.Critical && w.Quota == ""; w.Critical || w.Kind == barePod {
		w.Priority = ""
	}
}

// moveTime is the most that moving a workload's pods one after another takes, on an idle control plane.
const moveTime = 45 * time.Second

func (w Workload) turn() time.Duration { return w.Startup + w.MinReady + w.Shutdown + time.Second }

func (w *Workload) scaleTimes() {
	if w.Kind == statefulSet || w.Kind == orderedSet {
		// A budget's controller that does not see a pod stopping takes its namesake for it, and counts that as
		// disrupted for two minutes.
		w.Shutdown = 6 * time.Second
	}
	turn := w.turn()
	if w.Kind == job && w.Budget != "" {
		// A Job waits 10 s before it replaces a pod, and twice that each time after.
		turn += 10 * time.Second
	}
	w.Replicas = min(w.Replicas, int(moveTime/turn))
}

// place puts the first pod on a leaving node, and the others wherever the workload's rules allow.
func (w *Workload) place(dice *rand.Rand) {
	w.Nodes = []int{dice.IntN(Leaving)}
	for len(w.Nodes) < w.Replicas {
		node := pick(dice, 0, 1, dice.IntN(len(Zones)))
		allowed := true
		switch w.Placement {
		case preempting:
			allowed = node < Leaving && !slices.Contains(w.Nodes, node)
		case apartByHost, hostPort:
			allowed = !slices.Contains(w.Nodes, node)
		case apartByZone:
			allowed = !slices.ContainsFunc(w.Nodes, func(taken int) bool { return Zones[taken] == Zones[node] })
		case together, pinned:
			allowed = node == w.Nodes[0]
		case oneZone:
			allowed = Zones[node] == Zones[w.Nodes[0]]
		case noRoom:
			allowed = node < Leaving
		default:
		}
		if allowed {
			w.Nodes = append(w.Nodes, node)
		}
	}
}

// Portable is the workload less what depends on a particular fleet, or would leave it short for good.
func (w Workload) Portable() Workload {
	if w.Placement == hostPort || w.Placement == preempting {
		// Two nodes are sure to stay.
		w.Placement, w.Replicas = hostPort, min(w.Replicas, 2)
	} else if w.Placement != ratherApart && w.Placement != toleratesCordon {
		w.Placement = ""
	}
	if w.Overlap == budgetWithJob {
		w.Overlap = ""
	}
	if w.Kind == barePod {
		w.Kind = replicaSet
	}
	if w.allowsNoEviction() {
		// A planned drain would be given up at once, and rightly. This budget holds it until it is dropped.
		w.Budget = "minAvailable=n+1"
	}
	w.Sick, w.Quota, w.Nodes = false, "", nil
	return w
}

func (w Workload) String() string {
	traits := []string{
		fmt.Sprintf("%s of %d on nodes %v", w.Kind, w.Replicas, w.Nodes),
		fmt.Sprintf("starts in %s, stops in %s of %s", w.Startup, w.Shutdown, w.Grace),
		string(w.Delivery),
		string(w.Strategy), string(w.Budget), string(w.Placement), string(w.Overlap), string(w.Annotation), string(w.Quota),
		string(w.Priority), string(w.Volume),
	}
	flags := []bool{w.MinReady > 0, w.AlwaysAllow && w.Budget != "", w.Sick, w.Critical, w.Disk, w.WorkloadRef}
	names := []string{
		"minReadySeconds", "AlwaysAllow", "one pod is not Ready", "critical", "an inline disk", "workloadRef",
	}
	for i, name := range names {
		if flags[i] {
			traits = append(traits, name)
		}
	}
	return w.Name + " (" +
		strings.Join(slices.DeleteFunc(traits, func(trait string) bool { return trait == "" }), "; ") + ")"
}
