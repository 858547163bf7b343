package workloads

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// Besides "app", by which the witness knows a workload, its pods have a label that other controllers select by,
// and one for its budget.
const teamLabel, tierLabel = "team", "tier"

func selecting(key, value string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

// spec is for a pod with no trait but its times.
func (w Workload) spec(site *lab.Site, app string) appsv1.DeploymentSpec {
	spec := site.Spec(lab.Workload{Name: app, Startup: w.Startup, Shutdown: w.Shutdown, Grace: w.Grace})
	spec.Template.Labels = map[string]string{"app": app}
	spec.Template.Spec.Containers[0].Resources = corev1.ResourceRequirements{}
	return spec
}

// objects come before the pods. nodes are the fleet's names.
func (w Workload) objects(site *lab.Site, nodes []string) (objects []runtime.Object) {
	spec := w.spec(site, w.Name)
	spec.Replicas, spec.MinReadySeconds = new(int32(w.Replicas)), int32(w.MinReady.Seconds())
	pod := &spec.Template
	pod.Labels[teamLabel], pod.Labels[tierLabel] = w.Name, w.Name
	if name, value, has := strings.Cut(string(w.Annotation), "="); has {
		pod.Annotations[name] = value
	}
	if w.Disk {
		disk := &corev1.RBDVolumeSource{CephMonitors: []string{"127.0.0.1:6789"}, RBDImage: w.Name}
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{RBD: disk}}}
	}
	if w.Critical {
		pod.Spec.PriorityClassName = "system-cluster-critical"
	}
	if w.Quota != "" || w.Priority != "" {
		pod.Spec.PriorityClassName = site.Name + "-" + w.Name
		objects = append(objects, &schedulingv1.PriorityClass{
			ObjectMeta: named(pod.Spec.PriorityClassName), Value: map[priority]int32{low: -10, high: 1000}[w.Priority],
		})
	}
	w.addPlacement(&pod.Spec, nodes)
	objects = slices.Concat(objects, w.addVolume(&pod.Spec, site, nodes), w.squatters(site))
	if w.Kind == rollout {
		objects = append(objects, w.rolloutObjects(spec)...)
	} else {
		objects = append(objects, w.controller(spec))
	}
	return append(append(objects, w.neighbours(site)...), w.budgets()...)
}

func (w Workload) controller(spec appsv1.DeploymentSpec) runtime.Object {
	meta := metav1.ObjectMeta{Name: w.Name, Labels: spec.Selector.MatchLabels}
	switch w.Kind {
	case statefulSet, orderedSet:
		set := &appsv1.StatefulSet{
			ObjectMeta: meta,
			Spec:       appsv1.StatefulSetSpec{Replicas: spec.Replicas, Selector: spec.Selector, Template: spec.Template},
		}
		if w.Kind == statefulSet {
			set.Spec.PodManagementPolicy = appsv1.ParallelPodManagement
		}
		return set
	case replicaSet:
		return &appsv1.ReplicaSet{
			ObjectMeta: meta,
			Spec:       appsv1.ReplicaSetSpec{Replicas: spec.Replicas, Selector: spec.Selector, Template: spec.Template},
		}
	case job:
		return jobOf(w.Name, spec)
	case barePod:
		spec.Template.Name = w.Name
		return &corev1.Pod{ObjectMeta: spec.Template.ObjectMeta, Spec: spec.Template.Spec}
	default:
	}
	if w.Strategy == recreate {
		spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	} else if _, surge, has := strings.Cut(string(w.Strategy), "="); has {
		spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{
			MaxSurge: new(intstr.Parse(surge)), MaxUnavailable: new(intstr.FromInt32(1)),
		}
	}
	return &appsv1.Deployment{ObjectMeta: meta, Spec: spec}
}

// jobOf survives a drain only if its pods get the condition DisruptionTarget.
func jobOf(name string, spec appsv1.DeploymentSpec) *batchv1.Job {
	spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	disrupted := []batchv1.PodFailurePolicyOnPodConditionsPattern{
		{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue},
	}
	return &batchv1.Job{ObjectMeta: named(name), Spec: batchv1.JobSpec{
		Parallelism: spec.Replicas, Template: spec.Template, PodFailurePolicy: &batchv1.PodFailurePolicy{
			Rules: []batchv1.PodFailurePolicyRule{{Action: batchv1.PodFailurePolicyActionIgnore, OnPodConditions: disrupted}},
		},
	}}
}

func (w Workload) neighbours(site *lab.Site) []runtime.Object {
	other := w.spec(site, w.neighbour())
	switch team := selecting(teamLabel, w.Name); w.Overlap {
	case daemonSelects:
		other.Template.Labels[teamLabel] = w.Name
		return []runtime.Object{&appsv1.DaemonSet{
			ObjectMeta: named(w.neighbour()), Spec: appsv1.DaemonSetSpec{Selector: team, Template: other.Template},
		}}
	case replicaSetSelects:
		other.Template.Labels[teamLabel] = w.Name
		spec := appsv1.ReplicaSetSpec{Replicas: new(int32(0)), Selector: team, Template: other.Template}
		return []runtime.Object{&appsv1.ReplicaSet{ObjectMeta: named(w.neighbour()), Spec: spec}}
	case sharedBudget:
		other.Template.Labels[tierLabel] = w.Name
		w.awaitBinding(&other.Template.Spec)
		return []runtime.Object{&appsv1.Deployment{ObjectMeta: named(w.neighbour()), Spec: other}}
	case budgetWithJob:
		other.Template.Labels[tierLabel], other.Template.Spec.NodeSelector["lab/nowhere"] = w.Name, "true"
		return []runtime.Object{jobOf(w.neighbour(), other)}
	default:
		return nil
	}
}

func (w Workload) neighbour() string { return w.Name + "-neighbour" }

func (w Workload) budgets() []runtime.Object {
	first := &policyv1.PodDisruptionBudget{
		ObjectMeta: named(w.Name), Spec: policyv1.PodDisruptionBudgetSpec{Selector: selecting(tierLabel, w.Name)},
	}
	first.Labels = map[string]string{"app": w.Name}
	if w.AlwaysAllow {
		first.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
	}
	first.Spec.MinAvailable, first.Spec.MaxUnavailable = w.budgetFields()
	switch w.Budget {
	case "":
		return nil
	case twoBudgets:
		second := first.DeepCopy()
		second.Name = w.Name + "-second"
		return []runtime.Object{first, second}
	default:
		return []runtime.Object{first}
	}
}

func (w Workload) budgetFields() (minAvailable, maxUnavailable *intstr.IntOrString) {
	field, text, _ := strings.Cut(string(w.Budget), "=")
	value := intstr.Parse(text)
	if offset, relative := map[string]int{"n-1": -1, "n": 0, "n+1": 1}[text]; relative {
		value = intstr.FromInt(w.Wanted() + offset)
	}
	switch {
	case field == "minAvailable":
		return &value, nil
	case field == "maxUnavailable":
		return nil, &value
	case w.Budget == twoBudgets:
		return nil, new(intstr.FromInt32(1))
	}
	return nil, nil
}

// laterObjects depend on the pods' hash, or on their being there.
func (w Workload) laterObjects(site *lab.Site, hash string) (objects []runtime.Object) {
	switch byHash := selecting(w.hashLabel(), hash); w.Overlap {
	case serviceByHash:
		objects = append(objects, lab.Service(w.Name, byHash.MatchLabels))
	case policyByHash:
		objects = append(objects,
			&networkingv1.NetworkPolicy{ObjectMeta: named(w.Name), Spec: networkingv1.NetworkPolicySpec{PodSelector: *byHash}})
	default:
	}
	if spare, limited := map[quota]int{fullQuota: 0, oneSpare: 1}[w.Quota]; limited {
		objects = append(objects, &corev1.ResourceQuota{ObjectMeta: named(w.Name), Spec: corev1.ResourceQuotaSpec{
			Hard: corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(int64(w.Replicas+spare), resource.DecimalSI)},
			ScopeSelector: &corev1.ScopeSelector{MatchExpressions: []corev1.ScopedResourceSelectorRequirement{{
				ScopeName: corev1.ResourceQuotaScopePriorityClass, Operator: corev1.ScopeSelectorOpIn,
				Values: []string{site.Name + "-" + w.Name},
			}}},
		}})
	}
	return objects
}
