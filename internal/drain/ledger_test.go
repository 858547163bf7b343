package drain

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

func TestWorkloadKeepsItsCountWhenAnotherControllerAdoptsItsPod(t *testing.T) {
	noon := time.Unix(1e9, 0)
	podOf := func(owner metav1.Object, kind string) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: "web-a", UID: "a",
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))},
		}}
	}
	rival := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: "rival", UID: "rival"},
		Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(0)), Selector: &metav1.LabelSelector{}},
	}
	adopted := []*corev1.Pod{podOf(rival, "ReplicaSet")}
	space := plan.NewNamespace(plan.Objects{Pods: adopted, ReplicaSets: []*appsv1.ReplicaSet{rival}})
	steps := plan.Next(plan.Snapshot{Pods: adopted, Namespaces: map[string]*plan.Namespace{"shop": space}},
		plan.Order{}, noon)
	// The eviction was refused a moment before, so it is not tried again in this pass.
	refused := plan.Step{Verb: plan.Evict, Pod: podOf(&metav1.ObjectMeta{Name: "web", UID: "web"}, "Deployment")}
	a := &attempt{planned: steps[0], taken: Status{Step: refused, Failure: "the budget allows none"}, at: noon}
	d := &Drain{Task: Task{Job: &job.Job{}}, batch: &Batch{clock: clocktesting.NewFakeClock(noon)}}
	d.Job.Ledger.Open(history.Workload{Namespace: "shop", Kind: "Deployment", Name: "web", UID: "web", Ready: 2})

	d.advance(t.Context(), a)
	d.keepLedger(t.Context(), []*attempt{a})

	if web := d.Job.Ledger[0]; web.Ready != 2 || web.UID != "web" {
		t.Errorf("got %+v, want its own UID and 2 Ready pods", web.Workload)
	}
}
