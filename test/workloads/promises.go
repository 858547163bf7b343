package workloads

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

// Apps are the witness's names for the workload.
// Two Deployments under one budget are judged as one, since either may go first.
func (w Workload) Apps() []string {
	if w.Overlap == sharedBudget {
		return []string{w.Name, w.neighbour()}
	}
	return []string{w.Name}
}

// Wanted is how many pods serve when it is whole.
func (w Workload) Wanted() int { return w.Replicas + len(w.Apps()) - 1 }

// ReadyAtFirst is how many serve before the drain.
func (w Workload) ReadyAtFirst() int {
	if w.Sick {
		return w.Wanted() - 1
	}
	return w.Wanted()
}

// AsksToWait is whether its pods may hold up a drain.
func (w Workload) AsksToWait() bool {
	return slices.Contains([]annotation{ownWait, notSafe, onCompletion, doNotDisrupt, forAnHour}, w.Annotation)
}

// GoesLast is whether its pods are critical, or may serve their node.
func (w Workload) GoesLast() bool { return w.Critical || w.Placement == pinned }

// MayComeBack is whether its pods can land on a leaving node, and go with the machine.
func (w Workload) MayComeBack() bool { return w.Placement == toleratesAll }

// IgnoresCordon is whether its pods can land on a node that only kubectl has closed.
func (w Workload) IgnoresCordon() bool { return w.MayComeBack() || w.Placement == toleratesCordon }

func (w Workload) mustRunAlone() bool {
	return w.Kind != deployment && w.Kind != rollout ||
		w.Strategy == recreate || w.Strategy == noSurge || w.Annotation == optOut || w.Disk || w.Volume != ""
}

// CanSurge is whether it can start one more pod for each that leaves, and so must not dip.
func (w Workload) CanSurge() bool {
	hasPlace := slices.Contains([]placement{
		"", ratherApart, apartByRevision, overZones, overOpenHosts, oneZone, toleratesCordon, preempting,
	}, w.Placement) ||
		(w.Placement == apartByHost || w.Placement == hostPort) && w.Replicas <= len(Zones)-Leaving
	// Pods that are held all need their replacements at the same time.
	isHeld := w.AsksToWait() || w.allowsNoEviction() || w.desiredHealthy() > w.Wanted()
	return !w.mustRunAlone() && hasPlace && (w.Quota == "" || w.Quota == oneSpare && !isHeld)
}

// allowsNoEviction is whether its budget refuses, however many pods are healthy.
func (w Workload) allowsNoEviction() bool {
	minAvailable, _ := w.budgetFields()
	needsScale := w.Budget != "" && (minAvailable == nil || minAvailable.Type == intstr.String)
	return w.Budget == neitherField || w.Budget == twoBudgets ||
		needsScale && (w.Overlap == budgetWithJob || w.Kind == job || w.Kind == barePod)
}

// BudgetBlocks is whether its budget would hold some pod for ever.
func (w Workload) BudgetBlocks() bool {
	return w.allowsNoEviction() || w.desiredHealthy() > w.Wanted() || w.desiredHealthy() == w.Wanted() && w.mustRunAlone()
}

func (w Workload) desiredHealthy() int {
	minAvailable, maxUnavailable := w.budgetFields()
	if maxUnavailable != nil {
		unavailable, _ := intstr.GetScaledValueFromIntOrPercent(maxUnavailable, w.Wanted(), true)
		return w.Wanted() - unavailable
	}
	// It is 0 with no budget.
	desired, _ := intstr.GetScaledValueFromIntOrPercent(minAvailable, w.Wanted(), true)
	return desired
}

// Stops are those of the workload's pods.
func (w Workload) Stops(report witness.Report) []witness.Stop {
	return slices.DeleteFunc(slices.Clone(report.Stops), func(stop witness.Stop) bool {
		return !slices.Contains(w.Apps(), stop.Pod.Labels["app"])
	})
}

func (w Workload) readyAfter(stop witness.Stop) (ready int) {
	for _, app := range w.Apps() {
		ready += stop.Ready[app]
	}
	return ready
}

// Lowest is the fewest pods that served.
func (w Workload) Lowest(report witness.Report) int {
	lowest := w.ReadyAtFirst()
	for _, stop := range w.Stops(report) {
		lowest = min(lowest, w.readyAfter(stop))
	}
	return lowest
}

// LostEndpoints is whether its Service was ever short of any.
func (w Workload) LostEndpoints(report witness.Report) bool {
	return slices.ContainsFunc(report.EndpointDips, func(dip witness.Gap) bool { return dip.Workload == w.Name })
}

// Harm says how the workload was surged although it must run alone, or is empty.
func (w Workload) Harm(report witness.Report) string {
	if w.mustRunAlone() && slices.Contains(report.Orphaned, w.Name) {
		return "it was surged, although it must run alone"
	}
	return ""
}

// SurpriseKills lists the pods that were stopped past a budget or a request to wait, before the time until which
// each node's are obeyed.
func (w Workload) SurpriseKills(report witness.Report, obeyedUntil func(node string) time.Time) (kills []string) {
	for _, stop := range w.Stops(report) {
		own, ready := stop.Pod.Labels["app"] == w.Name, w.readyAfter(stop)
		// A wait that can never end is not waited out, but a replacement must come first.
		isExcused := w.Annotation == notSafe && !w.mustRunAlone() && !witness.InReplicaSet(stop.Pod)
		// A ReplicaSet deletes a replacement that is not needed after all.
		isSurplus := !stop.Pod.CreationTimestamp.Time.Before(report.Began.Truncate(time.Second)) && !stop.WasReady
		switch {
		case !stop.At.Before(obeyedUntil(stop.Pod.Spec.NodeName)), isSurplus:
		case stop.WasReady && (ready < w.desiredHealthy() || w.allowsNoEviction() && w.Kind != barePod):
			kills = append(kills, fmt.Sprintf("pod %s was stopped past its budget, which left %d Ready", stop.Pod.Name, ready))
		case own && w.AsksToWait() && !isExcused:
			kills = append(kills, fmt.Sprintf("pod %s was stopped although it asked to wait", stop.Pod.Name))
		}
	}
	return kills
}
