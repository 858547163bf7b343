package snapshot

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

func TestNodesFormALineOnlyInACrowdAndThenHaveNoClaim(t *testing.T) {
	var nodes []*metav1.PartialObjectMetadata
	add := func(name string, heldFor time.Duration, marks ...mark.Mark) {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
		mark.Cordon(mark.Draining, time.Now().Add(heldFor))(node)
		for _, change := range marks {
			change(node)
		}
		nodes = append(nodes, meta.AsPartialObjectMetadata(node))
	}
	entered := mark.Enter(terms.Entries{{Cause: terms.Terminate}}, 0, time.Now())
	add("later", 2*time.Minute)
	add("sooner", time.Minute)
	add("empty", time.Minute, entered, mark.ExcludeFromBalancers(time.Now()))
	for i := range NodesAtOnce - 2 {
		add(fmt.Sprint(i), time.Minute, entered)
	}
	if l := newLeaving(nodes); len(l.line) > 0 || l.draining["later"].Moves != nil {
		t.Errorf("%v are in line, although all nodes may begin", l.line)
	}

	add("one more", time.Minute, entered)

	l := newLeaving(nodes)
	sooner, _ := l.NodesAhead("sooner")
	if later, isInLine := l.NodesAhead("later"); !isInLine || sooner != NodesAtOnce-1 || later != NodesAtOnce {
		t.Errorf("%v are in line behind %d nodes", l.line, l.atWork)
	}
	if l.draining["later"].Moves == nil || l.draining["one more"].Moves != nil {
		t.Error("want the pods of the nodes in line, and of no other, to count as staying")
	}
}
