package mark

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestMovedWorkloadsAreStoredInVersion1AndNoCountIsLowered(t *testing.T) {
	const stored = `{"version":1,"workloads":[{"namespace":"shop","kind":"StatefulSet","name":"db",` +
		`"selector":"app=db","ready":3,"surges":true,"short":true}]}`
	db := Moved{
		Namespace: "shop", Kind: "StatefulSet", Name: "db", Selector: "app=db", Ready: 3, Surges: true, Short: true,
	}
	node := &corev1.Node{}
	NoteMoved([]Moved{db})(node)
	secondTry := db
	secondTry.Ready, secondTry.Short = 2, false
	NoteMoved([]Moved{secondTry})(node)
	if got := node.Annotations["lifeboat/moved"]; got != stored || !slices.Equal(MovedFrom(node), []Moved{db}) {
		t.Errorf("the node has %s, which is read as %+v", got, MovedFrom(node))
	}
}
