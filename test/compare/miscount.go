package compare

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/test/workloads"
)

// noteMiscounts looks when the drainer's time is up, unless the drain ends first.
func (t *trial) noteMiscounts(ctx context.Context, ended <-chan struct{}) error {
	select {
	case <-ended:
	case <-time.After(bound):
	}
	pdbs, err := t.Client.PolicyV1().PodDisruptionBudgets(t.Name).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	pods, err := workloads.PodsByApp(ctx, t.Site)
	for _, w := range t.fleet {
		if w.Count(pods, func(pod *corev1.Pod) bool { return isMiscounted(pod, pdbs.Items) }) > 0 {
			t.miscounted = append(t.miscounted, w.Name)
		}
	}
	return err
}

// isMiscounted is whether a PodDisruptionBudget takes a StatefulSet's new pod for its evicted namesake. That happens
// if a busy disruption controller never sees the old pod stopping, and holds any drainer up for two minutes.
func isMiscounted(pod *corev1.Pod, pdbs []policyv1.PodDisruptionBudget) bool {
	return slices.ContainsFunc(pdbs, func(pdb policyv1.PodDisruptionBudget) bool {
		evicted, isListed := pdb.Status.DisruptedPods[pod.Name]
		return isListed && evicted.Before(&pod.CreationTimestamp)
	})
}
