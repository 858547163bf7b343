package workloads

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

// Furnish launches a fleet, and puts each pod on its planned node, so that every site begins alike.
// It returns an instance for each of Zones.
func Furnish(ctx context.Context, site *lab.Site, all []Workload) ([]string, error) {
	instances, err := site.Launch(ctx, site.Name, len(Zones))
	if err != nil {
		return nil, err
	}
	nodes := make([]string, len(instances))
	for i, instance := range instances {
		nodes[i] = lab.NodeName(instance)
	}
	if err := Deploy(ctx, site, all, nodes); err != nil {
		return nil, err
	}
	for i, node := range nodes {
		pool := map[bool]string{true: "leaving", false: "staying"}[i < Leaving]
		patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: "true", %q: %q, %q: %q}}}`,
			openLabel, poolLabel, pool, corev1.LabelTopologyZone, Zones[i])
		_, err := site.Client.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, patch, metav1.PatchOptions{})
		if err != nil {
			return nil, err
		}
	}
	return instances, lab.Await(ctx, "the squatters to have their nodes", func(ctx context.Context) (bool, error) {
		pods, err := PodsByApp(ctx, site)
		return !slices.ContainsFunc(all, func(w Workload) bool {
			return w.Placement == preempting && (Workload{Name: w.squatter()}).Serving(pods) < len(Zones)-Leaving
		}), err
	})
}

// Deploy creates the workloads, and waits until they and their budgets have settled. Portable ones need nodes
// only for their local volumes.
func Deploy(ctx context.Context, site *lab.Site, all []Workload, nodes []string) error {
	var first, later []runtime.Object
	for _, w := range all {
		first = append(first, w.objects(site, nodes)...)
	}
	if err := errors.Join(site.InstallRollouts(ctx), site.Create(ctx, first...)); err != nil {
		return err
	}
	var pods map[string][]corev1.Pod
	err := lab.Await(ctx, "the generated workloads to be whole", func(ctx context.Context) (whole bool, err error) {
		pods, err = PodsByApp(ctx, site)
		for _, w := range all {
			err = errors.Join(err, w.bind(ctx, site, pods, nodes))
		}
		return !slices.ContainsFunc(all, func(w Workload) bool { return w.Serving(pods) < w.Wanted() }), err
	})
	if err != nil {
		return err
	}
	for _, w := range all {
		later = append(later, w.laterObjects(site, pods[w.Name][0].Labels[w.hashLabel()])...)
		if w.Kind == rollout {
			// Argo writes the hash into the Service only once all pods are available.
			err = errors.Join(err, site.AwaitEndpoints(ctx, w.Name, w.Replicas, w.Delivery != plainCanary))
		}
		if w.Sick {
			onFirstNode := slices.IndexFunc(pods[w.Name], func(pod corev1.Pod) bool {
				return pod.Spec.NodeName == nodes[w.Nodes[0]]
			})
			unready := []byte(`{"status": {"conditions": [{"type": "Ready", "status": "False"}]}}`)
			_, sickErr := site.Client.CoreV1().Pods(site.Name).Patch(ctx, pods[w.Name][onFirstNode].Name,
				types.StrategicMergePatchType, unready, metav1.PatchOptions{}, "status")
			err = errors.Join(err, sickErr)
		}
	}
	if err := errors.Join(err, site.Create(ctx, later...)); err != nil {
		return err
	}
	return errors.Join(awaitControllers(ctx, site, all), awaitServices(ctx, site, all))
}

func awaitServices(ctx context.Context, site *lab.Site, all []Workload) error {
	for _, w := range all {
		if !w.HasService() {
			continue
		}
		sick := w.Wanted() - w.ReadyAtFirst()
		if err := site.AwaitEndpoints(ctx, w.Name, w.Replicas-sick, false); err != nil {
			return err
		}
	}
	return nil
}

// bind plays the scheduler for the first pods. A StatefulSet's go to the planned nodes in the order of their names.
func (w Workload) bind(ctx context.Context, site *lab.Site, pods map[string][]corev1.Pod, nodes []string) error {
	for _, app := range w.Apps() {
		free := slices.Clone(w.Nodes)
		for _, pod := range pods[app] {
			if i := slices.IndexFunc(free, func(node int) bool { return nodes[node] == pod.Spec.NodeName }); i >= 0 {
				free = slices.Delete(free, i, i+1)
			}
		}
		for _, pod := range pods[app] {
			if pod.Spec.NodeName != "" || len(free) == 0 {
				continue
			}
			binding := &corev1.Binding{ObjectMeta: named(pod.Name), Target: corev1.ObjectReference{Name: nodes[free[0]]}}
			if err := site.Client.CoreV1().Pods(site.Name).Bind(ctx, binding, metav1.CreateOptions{}); err != nil {
				return err
			}
			free = free[1:]
		}
	}
	return nil
}

// awaitControllers waits until each quota is in force, and each budget has counted its pods or has failed to.
func awaitControllers(ctx context.Context, site *lab.Site, all []Workload) error {
	return lab.Await(ctx, "quotas and budgets to be counted", func(ctx context.Context) (bool, error) {
		quotas, quotasErr := site.Client.CoreV1().ResourceQuotas(site.Name).List(ctx, metav1.ListOptions{})
		budgets, budgetsErr := site.Client.PolicyV1().PodDisruptionBudgets(site.Name).List(ctx, metav1.ListOptions{})
		if err := errors.Join(quotasErr, budgetsErr); err != nil {
			return false, err
		}
		lags := func(b policyv1.PodDisruptionBudget) bool {
			i := slices.IndexFunc(all, func(w Workload) bool { return w.Name == b.Name })
			failed := slices.ContainsFunc(b.Status.Conditions, func(c metav1.Condition) bool {
				return c.Reason == policyv1.SyncFailedReason
			})
			// Of a pod's two budgets, the controller keeps only one current.
			return i >= 0 && all[i].Budget != twoBudgets && !failed && int(b.Status.CurrentHealthy) != all[i].ReadyAtFirst()
		}
		return !slices.ContainsFunc(budgets.Items, lags) &&
			!slices.ContainsFunc(quotas.Items, func(q corev1.ResourceQuota) bool { return q.Status.Used == nil }), nil
	})
}

// PodsByApp lists a site's pods, each app's by name.
func PodsByApp(ctx context.Context, site *lab.Site) (map[string][]corev1.Pod, error) {
	list, err := site.Client.CoreV1().Pods(site.Name).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	byApp := map[string][]corev1.Pod{}
	for _, pod := range list.Items {
		byApp[pod.Labels["app"]] = append(byApp[pod.Labels["app"]], pod)
	}
	return byApp, nil
}

// Count is how many of the workload's pods fit.
func (w Workload) Count(pods map[string][]corev1.Pod, fits func(*corev1.Pod) bool) (count int) {
	for _, app := range w.Apps() {
		for i := range pods[app] {
			if fits(&pods[app][i]) {
				count++
			}
		}
	}
	return count
}

// Serving counts the workload's pods that do.
func (w Workload) Serving(pods map[string][]corev1.Pod) int { return w.Count(pods, witness.Serves) }
