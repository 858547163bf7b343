package chaos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

type promise string

const (
	noDip          promise = "no dip"
	noHarm         promise = "no harm"
	noStuckNode    promise = "no stuck node"
	noSurpriseKill promise = "no surprise kill"
	noLitter       promise = "no litter"
	noStrangers    promise = "no strangers"
	noLostData     promise = "no lost data"
	noLostRequest  promise = "no lost request"
	withinLimits   promise = "within its limits"
	noFalseComfort promise = "no false comfort"
)

func (r *round) breach(p promise, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if finding := fmt.Sprintf(string(p)+": "+format, args...); !slices.Contains(r.broken, finding) {
		r.broken = append(r.broken, finding)
	}
}

func (r *round) findings() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.broken)
}

// judge goes by the witness and by the state that is left, and never by lifeboat's own account.
func (r *round) judge(ctx context.Context, report witness.Report) error {
	for _, dip := range slices.Concat(report.Dips, report.EndpointDips) {
		if r.isSurged(dip.Workload) {
			r.breach(noDip, "%s was short of pods or endpoints for %.1f s, from %s",
				dip.Workload, dip.Lasted.Seconds(), dip.Began.Format(time.TimeOnly))
		}
	}
	if slices.Contains(report.Orphaned, alone) || slices.Contains(report.Orphaned, held) {
		r.breach(noHarm, "a workload that must be alone was surged")
	}
	r.judgeStops(report)
	r.judgeGenerated(report)
	r.judgeDepartures()
	r.judgeRoll()
	litter, err := r.litter(ctx)
	for _, found := range litter {
		r.breach(noLitter, "%s", found)
	}
	return errors.Join(err, r.judgeWorkloads(ctx), r.judgeBystanders(ctx, report))
}

// judgeRecords holds lifeboat's own account against the witness.
func (r *round) judgeRecords(ctx context.Context, report witness.Report) (witness.Tally, error) {
	records, err := r.History(ctx)
	tally, findings := report.Check(records)
	for _, finding := range findings {
		r.breach(noFalseComfort, "%s", finding)
	}
	for _, d := range r.leaving {
		isOfNode := func(record witness.Record) bool { return record.Node == lab.NodeName(d.instance) }
		isLoss := func(stop witness.Stop) bool {
			return stop.Pod.Spec.NodeName == lab.NodeName(d.instance) && stop.WasReady
		}
		if !slices.ContainsFunc(records, isOfNode) && slices.ContainsFunc(report.Stops, isLoss) {
			r.breach(noFalseComfort, "%s (%s) has no record", d.instance, d.cause)
		}
	}
	return tally, err
}

// isSurged is whether the workload is promised a replacement for each pod, before that stops.
func (r *round) isSurged(app string) bool {
	return !slices.Contains([]string{alone, held, waiting}, app) && !r.mayDip(app) && r.lapses[app] == ""
}

func (r *round) judgeStops(report witness.Report) {
	// lifeboat allows this much for clocks, and for the pause between its passes.
	const lead = 5 * time.Second
	const proxyLag = 3 * time.Second
	for _, pod := range report.Killed {
		r.breach(noSurpriseKill, "pod %s was running when its machine went", pod)
	}
	for _, stop := range report.Stops {
		i := slices.IndexFunc(r.leaving, func(d *departure) bool {
			return lab.NodeName(d.instance) == stop.Pod.Spec.NodeName
		})
		timeWasUp := i >= 0 && !r.leaving[i].deadline.IsZero() && stop.At.After(r.leaving[i].deadline.Add(-grace-lead))
		// A Ready pod is in no Service that selects a hash which it has lost.
		wasRouted := stop.WasReady && stop.At.Sub(report.LastRouted[stop.Pod.UID]) < proxyLag
		switch app := stop.Pod.Labels["app"]; {
		case stop.Pod.DeletionGracePeriodSeconds == nil || *stop.Pod.DeletionGracePeriodSeconds < int64(grace.Seconds()):
			r.breach(noSurpriseKill, "pod %s did not get its grace period", stop.Pod.Name)
		case wasRouted && stop.Pod.Annotations["lifeboat/released"] != "" && !timeWasUp && r.isSurged(app):
			r.breach(noLostRequest, "pod %s was still in its Service when it was told to stop", stop.Pod.Name)
		case (app == held || app == waiting) && !timeWasUp && stop.At.Before(r.began.Add(r.plan.Hold)):
			r.breach(noSurpriseKill, "pod %s was stopped while it was held and time remained", stop.Pod.Name)
		}
	}
}

func (r *round) judgeDepartures() {
	for _, d := range r.leaving {
		instance := r.Cloud.Instance(d.instance)
		switch {
		case d.cause == withData && (!r.runs(d) || len(instance.Actions) > 0):
			r.breach(noLostData, "%s was terminated, with its local volumes", d.instance)
		case d.cause != withData && r.runs(d):
			r.breach(noStuckNode, "%s (%s) still runs", d.instance, d.cause)
		}
		for _, action := range instance.Actions {
			// A reclaim overtakes the hook of a node that is held to the end.
			reclaimed := d.cause != Hook && r.plan.Hold == toTheDeadline && action.Result == ""
			if action.Result != "CONTINUE" && !reclaimed {
				r.breach(noStuckNode, "the action of %s (%s) ended with %q", d.instance, d.cause, action.Result)
			}
		}
	}
}

func (r *round) judgeWorkloads(ctx context.Context) error {
	deployments, deploymentsErr := r.Client.AppsV1().Deployments(r.Name).List(ctx, metav1.ListOptions{})
	budgets, budgetsErr := r.Client.PolicyV1().PodDisruptionBudgets(r.Name).List(ctx, metav1.ListOptions{})
	if err := errors.Join(deploymentsErr, budgetsErr); err != nil {
		return err
	}
	for _, d := range deployments.Items {
		if d.Generation != 1 || lab.WrittenByLifeboat(&d) {
			r.breach(noHarm, "Deployment %s was written", d.Name)
		}
	}
	for _, b := range budgets.Items {
		if lab.WrittenByLifeboat(&b) {
			r.breach(noHarm, "budget %s was written", b.Name)
		}
	}
	return nil
}

func (r *round) judgeBystanders(ctx context.Context, report witness.Report) error {
	for _, stop := range report.Stops {
		node := stop.Pod.Spec.NodeName
		isRolled := slices.ContainsFunc(r.roll.old, func(id string) bool { return lab.NodeName(id) == node })
		if node != lab.NodeName(r.guest) && !isRolled &&
			!slices.ContainsFunc(r.leaving, func(d *departure) bool { return lab.NodeName(d.instance) == node }) {
			r.breach(noStrangers, "pod %s was stopped on %s, which was not leaving", stop.Pod.Name, node)
		}
	}
	node, err := r.Client.CoreV1().Nodes().Get(ctx, lab.NodeName(r.stranger), metav1.GetOptions{})
	if err != nil {
		return err
	}
	stranger := r.Cloud.Instance(r.stranger)
	action := stranger.Actions[0]
	if lab.WrittenByLifeboat(node) || len(stranger.Tags) != 1 || action.Result != "" || len(action.Heartbeats) > 0 {
		r.breach(noStrangers, "%s was touched", r.stranger)
	}
	if healthy := r.Cloud.Instance(r.healthy); !healthy.DetachedAt.IsZero() || healthy.Tags["lifeboat:needs-pods"] != "" {
		r.breach(noStrangers, "a forged notice had %s drained", r.healthy)
	}
	return nil
}

// expectNoOrphan looks after every call, since a crash could come after any. Nothing would find such an instance again.
func (r *round) expectNoOrphan() {
	for _, d := range r.leaving {
		i := r.Cloud.Instance(d.instance)
		if !i.DetachedAt.IsZero() && i.Terminated.IsZero() && i.LifecycleState != "InService" &&
			i.Tags["lifeboat:detached-from"] == "" {
			r.breach(noLitter, "%s was detached with no tag to find it by", d.instance)
		}
	}
}

func (r *round) litter(ctx context.Context) (found []string, _ error) {
	running := append(r.Cloud.Running(r.Name), r.Cloud.Running(r.rolledGroup())...)
	if desired := r.Cloud.Group(r.Name).Desired + r.Cloud.Group(r.rolledGroup()).Desired; len(running) != desired {
		found = append(found, fmt.Sprintf("%d instances run, for a desired capacity of %d", len(running), desired))
	}
	for _, id := range running {
		instance := r.Cloud.Instance(id)
		recorded := slices.ContainsFunc(slices.Collect(maps.Keys(instance.Tags)), func(key string) bool {
			return strings.HasPrefix(key, "lifeboat:") && !strings.HasPrefix(key, "lifeboat:reserved-") &&
				key != topology.ManagedTag &&
				(!strings.HasPrefix(key, "lifeboat:needs-") || !r.hasData(id) && !slices.Contains(r.roll.old, id))
		})
		if instance.LifecycleState != "InService" || recorded {
			found = append(found, fmt.Sprintf("%s is %s, with the tags %v", id, instance.LifecycleState, instance.Tags))
		}
		node, err := r.Client.CoreV1().Nodes().Get(ctx, lab.NodeName(id), metav1.GetOptions{})
		if err != nil {
			found = append(found, fmt.Sprintf("the node of %s cannot be read: %v", id, err))
		} else if marks := lab.MarksOf(node); node.Spec.Unschedulable || marks != nil {
			found = append(found, fmt.Sprintf("the node of %s is closed, or has the marks %v", id, marks))
		}
	}
	err := r.eachPod(ctx, func(pod *corev1.Pod) {
		// A Job in back-off can keep its finalizer on a pod that has ended.
		// https://github.com/kubernetes/kubernetes/issues/139428
		hasEnded := pod.DeletionTimestamp != nil && pod.Status.Phase == corev1.PodFailed
		if pod.Annotations["lifeboat/released"]+pod.Annotations["lifeboat/withdrawn"] != "" ||
			!witness.Serves(pod) && !hasEnded {
			const format = "pod %s is marked, or does not serve: it is %s, was deleted at %v, and has the finalizers %v"
			found = append(found, fmt.Sprintf(format, pod.Name, pod.Status.Phase, pod.DeletionTimestamp, pod.Finalizers))
		}
	})
	return append(found, r.guestLitter(ctx)...), err
}
