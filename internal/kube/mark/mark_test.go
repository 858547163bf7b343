package mark

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

var noon = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

func marked(node *corev1.Node, marks ...Mark) *corev1.Node {
	node = node.DeepCopy()
	for _, mark := range marks {
		mark(node)
	}
	return node
}

func draining() *corev1.Node { return marked(&corev1.Node{}, Cordon(Draining, time.Time{})) }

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
	hooked := draining()
	late := noon.Add(time.Second)
	got := [3]bool{IsAbandoned(byHand, noon), IsAbandoned(byHand, late), IsAbandoned(hooked, late)}
	if got != [3]bool{false, true, false} {
		t.Errorf("got %v", got)
	}
}

// A drain that has been called off can still write, after sweep has cleared its node.
func TestSweepFindsWhatMarksLeaveInAnyOrder(t *testing.T) {
	marks := map[string]Mark{
		"Cordon": Cordon(Draining, noon), "Seal": Seal, "Reopen": Reopen, "SetDue": SetDue, "ClearDue": ClearDue,
		"Hold": Hold(noon), "EndHolding": EndHolding(false), "Pause": Pause(true), "Miss": Miss, "Refuse": Refuse,
		"Enter":     Enter(terms.Entries{{Cause: terms.Terminate, Began: noon}}, time.Minute, noon),
		"Exclude":   ExcludeFromBalancers(noon),
		"KeepReady": KeepReady([]string{"uid"}),
		"Warned":    Warned([]string{"Deployment shop/web"}),
		"NoteMoved": NoteMoved([]Moved{{Namespace: "shop", Kind: "Deployment", Name: "web", Ready: 3}}),
	}
	names, dice := slices.Sorted(maps.Keys(marks)), rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		node, made := &corev1.Node{}, make([]string, 1+dice.IntN(6))
		for i := range made {
			made[i] = names[dice.IntN(len(names))]
			marks[made[i]](node)
		}
		if IsHolding(node) {
			EndHolding(false)(node)
		} else if metav1.HasLabel(node.ObjectMeta, Leaving) {
			Reopen(node)
		}
		if metav1.HasLabel(node.ObjectMeta, Due) {
			ClearDue(node)
		}
		if !equality.Semantic.DeepEqual(node, &corev1.Node{}) {
			t.Fatalf("%v leave %v, %v and %+v", made, node.Labels, node.Annotations, node.Spec)
		}
	}
}
