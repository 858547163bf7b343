package compare

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
	"github.com/lifeboat-k8s/lifeboat/test/workloads"
)

// judge takes each workload by itself, which asks more than the promise does: a node that kubectl could
// not empty is no excuse.
func judge(kubectl *trial, lifeboats []*trial) (result Result) {
	for _, w := range kubectl.fleet {
		// Only a pod's own request may hold lifeboat up. Where a pod that ignores cordons lands is the scheduler's whim.
		isCompared := kubectl.hasMoved(w) && kubectl.isWhole(w) && !w.AsksToWait() && !w.MayComeBack()
		result.Compared, result.Surgeable = result.Compared+count(isCompared), result.Surgeable+count(w.CanSurge())
		result.Rollouts += count(w.CanSurge() && w.Delivery != "")
		for _, t := range lifeboats {
			findings := t.ownPromises(w)
			// The webhook adds no taint, so it leaves that whim in place.
			if isCompared && !t.isMiscounted(w) && (!t.holds || !w.IgnoresCordon()) {
				findings = append(findings, t.against(kubectl, w)...)
			}
			for _, finding := range findings {
				result.Broken = append(result.Broken, fmt.Sprintf("%s: %s: %s", t.name, finding, w))
			}
		}
	}
	for _, t := range lifeboats {
		tally, findings := t.report.Check(t.records)
		if result.Records = result.Records.Add(tally); !t.holds && tally.Records != len(t.leaving) {
			findings = append(findings, fmt.Sprintf("%d nodes have %d records", len(t.leaving), tally.Records))
		}
		for _, record := range t.records {
			if doubts := record.Doubts(); doubts != "" {
				_, _ = fmt.Fprintf(t.log, "The record of %s says unknown: %s\n", record.Node, doubts)
			}
		}
		for _, finding := range findings {
			result.Broken = append(result.Broken, t.name+": no false comfort: "+finding)
		}
		for _, fault := range t.faults {
			result.Broken = append(result.Broken, t.name+": "+fault)
		}
	}
	return result
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

func (t *trial) hasMoved(w workloads.Workload) bool {
	return w.Count(t.pods, func(pod *corev1.Pod) bool {
		return t.isOnLeavingNode(pod) && pod.DeletionTimestamp == nil
	}) == 0
}

func (t *trial) isWhole(w workloads.Workload) bool { return w.Serving(t.pods) >= w.Wanted() }

func (t *trial) isMiscounted(w workloads.Workload) bool { return slices.Contains(t.miscounted, w.Name) }

// against is the seventh promise.
func (t *trial) against(kubectl *trial, w workloads.Workload) (findings []string) {
	const promise = "never worse than kubectl: "
	isLate := slices.ContainsFunc(w.Stops(t.report), func(stop witness.Stop) bool { return stop.At.Sub(t.began) > bound })
	// Some pods go after the others of their node, so the promise holds for them only where all of those can go.
	isHeldUp := w.GoesLast() && slices.ContainsFunc(t.fleet, func(other workloads.Workload) bool {
		return !kubectl.hasMoved(other) || !kubectl.isWhole(other) || other.AsksToWait() || t.isMiscounted(other)
	})
	if !isHeldUp && (isLate || !t.hasMoved(w)) {
		findings = append(findings, promise+"it was not moved in "+bound.String())
	}
	if !t.isWhole(w) && (!isHeldUp || !w.Sick) {
		findings = append(findings, fmt.Sprintf(promise+"it was left with %d Ready pods", w.Serving(t.pods)))
	}
	if lowest, theirs := w.Lowest(t.report), w.Lowest(kubectl.report); lowest < theirs {
		findings = append(findings,
			fmt.Sprintf(promise+"it was down to %d Ready pods, and under kubectl to %d", lowest, theirs))
	}
	return findings
}

// ownPromises are those that hold whatever kubectl does.
func (t *trial) ownPromises(w workloads.Workload) (findings []string) {
	if lowest := w.Lowest(t.report); w.CanSurge() && lowest < w.ReadyAtFirst() {
		findings = append(findings, fmt.Sprintf("no dip: it was down to %d Ready pods", lowest))
	}
	if w.CanSurge() && w.LostEndpoints(t.report) {
		findings = append(findings,
			fmt.Sprintf("no dip: its Service was down to %d endpoints", t.report.FewestEndpoints[w.Name]))
	}
	if harm := w.Harm(t.report); harm != "" {
		findings = append(findings, "no harm: "+harm)
	}
	if t.holds {
		// kubectl has asked for the pod, and knows of no request to wait.
		w.Annotation = ""
	}
	obeyedUntil := time.Now()
	if t.machinesGo {
		obeyedUntil = t.began.Add(notice / 2)
	}
	for _, kill := range w.SurpriseKills(t.report, func(string) time.Time { return obeyedUntil }) {
		findings = append(findings, "no surprise kill: "+kill)
	}
	for _, pod := range t.report.Killed {
		if strings.HasPrefix(pod+"-", w.Name+"-") && !w.MayComeBack() {
			findings = append(findings, "no surprise kill: pod "+pod+" was running when its machine went")
		}
	}
	isReleased := func(pod *corev1.Pod) bool {
		return pod.Annotations["lifeboat/released"] != "" && pod.DeletionTimestamp == nil
	}
	if released := w.Count(t.pods, isReleased); released > 0 {
		findings = append(findings, fmt.Sprintf("no litter: %d pods were left released", released))
	}
	return findings
}
