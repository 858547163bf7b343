package evacuate

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The label, taint and annotation are a stored format.
func TestCordonKeepsOtherTaintsAndIsGuardedByVersion(t *testing.T) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "7"}, Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "gpu", Effect: "NoSchedule"}}}}
	const want = `{"metadata":{"annotations":{"lifeboat/cordoned":"true"},"labels":{"lifeboat/leaving":"draining"},"resourceVersion":"7"},` +
		`"spec":{"taints":[{"effect":"NoSchedule","key":"gpu"},{"effect":"NoSchedule","key":"lifeboat/leaving"}],"unschedulable":true}}`
	if patch, err := guardedPatch(node, cordoned(node, Draining)); err != nil || string(patch) != want {
		t.Errorf("got %s, %v", patch, err)
	}
}

func TestDrainingNodeIsNeverSetBackToWaiting(t *testing.T) {
	node := cordoned(cordoned(&corev1.Node{}, Waiting), Draining)
	if node.Labels[leavingKey] != string(Draining) || !equality.Semantic.DeepEqual(node, cordoned(node, Waiting)) {
		t.Errorf("got %+v", cordoned(node, Waiting))
	}
}

func TestOperatorsCordonIsNotClaimed(t *testing.T) {
	if node := cordoned(&corev1.Node{Spec: corev1.NodeSpec{Unschedulable: true}}, Draining); len(node.Annotations) > 0 {
		t.Errorf("annotations = %v", node.Annotations)
	}
}
