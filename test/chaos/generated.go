package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
	"github.com/lifeboat-k8s/lifeboat/test/workloads"
)

func (r *round) deployGenerated(ctx context.Context) error {
	for _, w := range workloads.Generate(r.plan.Seed, r.plan.Generated) {
		r.generated = append(r.generated, w.Portable())
	}
	r.generated = append(r.generated, workloads.Database("database"))
	node, err := r.launchDataNode(ctx)
	if err != nil {
		return err
	}
	return workloads.Deploy(ctx, r.Site, r.generated, slices.Repeat([]string{node}, workloads.Leaving))
}

// generatedHold leaves a planned drain the time to move their pods one by one.
func (r *round) generatedHold() time.Duration { return min(r.plan.Hold, 40*time.Second) }

// relentGenerated has the owners drop the budgets and the requests that would hold a planned drain for ever.
func (r *round) relentGenerated(ctx context.Context) (err error) {
	for _, w := range r.generated {
		if w.BudgetBlocks() {
			err = errors.Join(err, r.Client.PolicyV1().PodDisruptionBudgets(r.Name).DeleteCollection(ctx, metav1.DeleteOptions{},
				metav1.ListOptions{LabelSelector: "app=" + w.Name}))
		}
	}
	return errors.Join(err, r.eachPod(ctx, func(pod *corev1.Pod) {
		for _, w := range r.generated {
			name, _, _ := strings.Cut(string(w.Annotation), "=")
			if w.AsksToWait() && pod.Labels["app"] == w.Name && pod.Annotations[name] != "" {
				// One that has gone meanwhile needs no patch, and any other gets it next time.
				patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: null}}}`, name)
				_, _ = r.Client.CoreV1().Pods(r.Name).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
			}
		}
	}))
}

// mayDip also excuses a generated pod that is forced before the storm has ended and one surge has had its time.
func (r *round) mayDip(app string) bool {
	return slices.ContainsFunc(r.generated, func(w workloads.Workload) bool {
		return slices.Contains(w.Apps(), app) && (!w.CanSurge() || w.Grace > 2*grace)
	})
}

func (r *round) judgeGenerated(report witness.Report) {
	for _, w := range r.generated {
		if harm := w.Harm(report); harm != "" {
			r.breach(noHarm, "%s: %s", harm, w)
		}
		obeyedUntil := func(node string) time.Time {
			// A pod that tolerates a cordon can land on the node that kubectl drains, which knows no request to wait.
			if r.isGuestNode(node) {
				return r.began
			}
			until := time.Now()
			if w.BudgetBlocks() || w.AsksToWait() {
				until = r.began.Add(r.generatedHold())
			}
			for _, d := range r.leaving {
				// Spot's notice is a little shorter than a hurried hook's, whose second half is taken for it.
				notice, _ := r.plan.timeouts()
				if d.cause != Hook {
					notice = drainTimeout
				}
				half := d.deadline.Add(-notice / 2)
				if lab.NodeName(d.instance) == node && !d.deadline.IsZero() && half.Before(until) {
					until = half
				}
			}
			return until
		}
		for _, kill := range w.SurpriseKills(report, obeyedUntil) {
			r.breach(noSurpriseKill, "%s: %s", kill, w)
		}
	}
}
