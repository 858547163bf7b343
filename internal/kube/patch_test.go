package kube

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
)

// The label, taint and annotations are a stored format.
func TestCordonKeepsOtherTaintsAndIsGuardedByVersion(t *testing.T) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "7"}}
	node.Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: "NoSchedule"}}
	const want = `{"metadata":{"annotations":{"lifeboat/cordoned":"true"%s},` +
		`"labels":{"lifeboat/leaving":"draining"},"resourceVersion":"7"},"spec":{"taints":[` +
		`{"effect":"NoSchedule","key":"gpu"},{"effect":"PreferNoSchedule","key":"lifeboat/leaving"}],"unschedulable":true}}`
	leaseEnds := time.Date(2026, time.March, 1, 12, 1, 0, 0, time.UTC)
	for lease, change := range map[string]mark.Mark{
		"": mark.Cordon(mark.Draining, time.Time{}),
		`,"lifeboat/lease-ends":"2026-03-01T12:01:00Z"`: mark.CordonByHand(mark.Draining, nil, leaseEnds),
	} {
		marked := node.DeepCopy()
		change(marked)
		if patch, err := guardedPatch(node, marked); err != nil || string(patch) != fmt.Sprintf(want, lease) {
			t.Errorf("got %s, %v", patch, err)
		}
	}
}
