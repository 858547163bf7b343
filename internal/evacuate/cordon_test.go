package evacuate

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func marked(node *corev1.Node, marks ...Mark) *corev1.Node {
	node = node.DeepCopy()
	for _, mark := range marks {
		mark(node)
	}
	return node
}

// The label, taint and annotations are a stored format.
func TestCordonKeepsOtherTaintsAndIsGuardedByVersion(t *testing.T) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "7"}, Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "gpu", Effect: "NoSchedule"}}}}
	const want = `{"metadata":{"annotations":{"lifeboat/cordoned":"true"%s},"labels":{"lifeboat/leaving":"draining"},"resourceVersion":"7"},` +
		`"spec":{"taints":[{"effect":"NoSchedule","key":"gpu"},{"effect":"NoSchedule","key":"lifeboat/leaving"}],"unschedulable":true}}`
	for lease, mark := range map[string]Mark{"": Cordon(Draining, time.Time{}), `,"lifeboat/lease-ends":"2026-03-01T12:01:00Z"`: (Policy{}).CordonByHand(Draining, noon)} {
		if patch, err := guardedPatch(node, marked(node, mark)); err != nil || string(patch) != fmt.Sprintf(want, lease) {
			t.Errorf("got %s, %v", patch, err)
		}
	}
}

func TestMarksAddUp(t *testing.T) {
	open, cordoned := &corev1.Node{}, &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: true}}
	excluded := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelNodeExcludeBalancers: ""}}}
	hooked, byHand := marked(open, Cordon(Draining, time.Time{})), Policy{}.CordonByHand(Draining, noon)
	for name, tc := range map[string]struct{ got, want *corev1.Node }{
		"a hook's node is never set back to waiting": {marked(hooked, Cordon(Waiting, time.Time{})), hooked},
		"an operator's drain leaves a hook's marks":  {marked(hooked, byHand, KeepCordonOnly), hooked},
		"a hook takes over from an operator":         {marked(open, byHand, Cordon(Draining, time.Time{}), KeepCordonOnly), hooked},
		"an operator's drain leaves only the cordon": {marked(open, byHand, KeepCordonOnly), cordoned},
		"reopening takes everything back":            {marked(hooked, ExcludeFromBalancers, Reopen), open},
		"an operator's own cordon stays":             {marked(cordoned, byHand, Reopen), cordoned},
		"the node's own exclusion stays":             {marked(excluded, Cordon(Draining, time.Time{}), ExcludeFromBalancers, Reopen), excluded},
	} {
		if !equality.Semantic.DeepEqual(tc.got, tc.want) {
			t.Errorf("%s: got %+v", name, tc.got)
		}
	}
}

func TestOnlyAnOperatorsDrainLapses(t *testing.T) {
	byHand, hooked := marked(&corev1.Node{}, Policy{}.CordonByHand(Draining, noon)), marked(&corev1.Node{}, Cordon(Draining, time.Time{}))
	late := noon.Add(Lease + time.Second)
	if got := [3]bool{hasLapsed(byHand, noon.Add(Lease)), hasLapsed(byHand, late), hasLapsed(hooked, late)}; got != [3]bool{false, true, false} {
		t.Errorf("got %v", got)
	}
}
