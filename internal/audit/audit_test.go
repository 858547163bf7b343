package audit

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// shop has the Deployment web, with a Ready pod on each of the nodes.
func shop(nodes ...string) *Namespace {
	app := map[string]string{"app": "web"}
	hashed := map[string]string{"app": "web", plan.HashLabel: "abc"}
	meta := func(name, owner, kind string, labels map[string]string) metav1.ObjectMeta {
		m := metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name), Labels: labels}
		if owner != "" {
			m.OwnerReferences = []metav1.OwnerReference{
				{APIVersion: "apps/v1", Kind: kind, Name: owner, UID: types.UID(owner), Controller: new(true)},
			}
		}
		return m
	}
	spec := corev1.PodSpec{Containers: []corev1.Container{{Name: "app", ReadinessProbe: &corev1.Probe{}}}}
	n, replicas := &Namespace{}, new(int32(len(nodes)))
	n.Deployments = []*appsv1.Deployment{{ObjectMeta: meta("web", "", "", app), Spec: appsv1.DeploymentSpec{
		Replicas: replicas, Selector: metav1.SetAsLabelSelector(app), Template: corev1.PodTemplateSpec{Spec: spec},
		Strategy: appsv1.DeploymentStrategy{
			RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(1))},
		},
	}}}
	n.ReplicaSets = []*appsv1.ReplicaSet{{
		ObjectMeta: meta("web-abc", "web", "Deployment", hashed),
		Spec: appsv1.ReplicaSetSpec{
			Replicas: replicas,
			Selector: metav1.SetAsLabelSelector(hashed), Template: corev1.PodTemplateSpec{Spec: spec},
		},
	}}
	for i, node := range nodes {
		pod := &corev1.Pod{ObjectMeta: meta(fmt.Sprint("web-abc-", i), "web-abc", "ReplicaSet", hashed), Spec: spec}
		pod.Spec.NodeName, pod.Status.Phase = node, corev1.PodRunning
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		n.Pods = append(n.Pods, pod)
	}
	return n
}

func TestEachWorkloadGetsItsWorstVerdictAndAFixForItsCause(t *testing.T) {
	recreate := func(n *Namespace) {
		n.Deployments[0].Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	}
	budget := func(n *Namespace) {
		n.PDBs = []policyv1.PodDisruptionBudget{{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
			Spec: policyv1.PodDisruptionBudgetSpec{
				Selector: n.Deployments[0].Spec.Selector, MinAvailable: new(intstr.FromInt32(1)),
			},
		}}
	}
	for name, c := range map[string]struct {
		nodes             []string
		changes           []func(*Namespace)
		lifeboat, kubectl plan.Verdict
		cause             plan.HindranceKind
	}{
		"one replica":            {[]string{"a"}, nil, plan.Safe, plan.Outage, ""},
		"two on different nodes": {[]string{"a", "b"}, nil, plan.Safe, plan.Dips, ""},
		"one behind a budget":    {[]string{"a"}, []func(*Namespace){budget}, plan.Safe, plan.Blocks, plan.TightBudget},
		"one that is recreated":  {[]string{"a"}, []func(*Namespace){recreate}, plan.Outage, plan.Outage, plan.Recreates},
		"that, behind its budget": {
			[]string{"a"}, []func(*Namespace){recreate, budget}, plan.Blocks, plan.Blocks, plan.Recreates,
		},
	} {
		namespace := shop(c.nodes...)
		for _, change := range c.changes {
			change(namespace)
		}

		report, err := Run(Cluster{Namespaces: map[string]*Namespace{"shop": namespace}},
			Times{ScaleIn: 30 * time.Minute, Spot: 2 * time.Minute, SurgeTimeout: 10 * time.Minute}, time.Now())

		if err != nil || len(report.Workloads) != 1 {
			t.Fatalf("%s: got %+v, %v", name, report, err)
		}
		got := report.Workloads[0]
		first := append(got.Findings, Finding{})[0]
		if got.Verdict != c.lifeboat || got.Kubectl != c.kubectl || first.Cause != c.cause ||
			(first.Fix == "") != (c.cause == "") {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
