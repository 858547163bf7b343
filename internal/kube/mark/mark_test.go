package mark

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var noon = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

func marked(node *corev1.Node, marks ...Mark) *corev1.Node {
	node = node.DeepCopy()
	for _, mark := range marks {
		mark(node)
	}
	return node
}

func TestMarksAddUp(t *testing.T) {
	open, cordoned := &corev1.Node{}, &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: true}}
	excluded := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelNodeExcludeBalancers: ""}},
	}
	hooked, byHand := marked(open, Cordon(Draining, time.Time{})), CordonByHand(Draining, nil, noon)
	for name, tc := range map[string]struct{ got, want *corev1.Node }{
		"a hook's node is never set back to waiting": {marked(hooked, Cordon(Waiting, time.Time{})), hooked},
		"an operator's drain leaves a hook's marks":  {marked(hooked, byHand, KeepCordonOnly), hooked},
		"a hook takes over from an operator": {
			marked(open, byHand, Cordon(Draining, time.Time{}), KeepCordonOnly), hooked,
		},
		"an operator's drain leaves only the cordon": {marked(open, byHand, KeepCordonOnly), cordoned},
		"reopening takes everything back":            {marked(hooked, ExcludeFromBalancers(time.Now()), Reopen), open},
		"an operator's own cordon stays":             {marked(cordoned, byHand, Reopen), cordoned},
		"the node's own exclusion stays": {
			marked(excluded, Cordon(Draining, time.Time{}), ExcludeFromBalancers(time.Now()), Reopen), excluded,
		},
	} {
		if !equality.Semantic.DeepEqual(tc.got, tc.want) {
			t.Errorf("%s: got %+v", name, tc.got)
		}
	}
}

func TestOnlyAnOperatorsDrainLapses(t *testing.T) {
	byHand := marked(&corev1.Node{}, CordonByHand(Draining, nil, noon))
	hooked := marked(&corev1.Node{}, Cordon(Draining, time.Time{}))
	late := noon.Add(time.Second)
	got := [3]bool{IsAbandoned(byHand, noon), IsAbandoned(byHand, late), IsAbandoned(hooked, late)}
	if got != [3]bool{false, true, false} {
		t.Errorf("got %v", got)
	}
}
