package progress

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/lifeboat-k8s/lifeboat/pkg/internal/manual"
)

// A webhook's message can hold anything.
var hostile = manual.Pod{Namespace: "shop", Name: "web", Result: manual.Remaining, Reason: "no\x1b[2J\nnode/n1 drained\u202e"}

func TestPipeGetsOneLinePerChange(t *testing.T) {
	var out strings.Builder
	display := New(&out)
	surged := manual.Pod{Namespace: "shop", Name: "web", Result: manual.Surged, Reason: "done", Stopping: true}
	stopped := surged
	stopped.Stopping = false
	for _, node := range []manual.Node{
		{State: manual.Waiting},
		{State: manual.Draining, Pods: []manual.Pod{hostile}},
		{State: manual.Draining, Pods: []manual.Pod{hostile}, Error: "timeout"},
		{State: manual.Draining, Pods: []manual.Pod{surged}},
		{State: manual.Drained, Pods: []manual.Pod{stopped}},
	} {
		node.Name = "n1"
		display.Update(node)
	}
	want := []string{
		"node/n1 cordoned", "node/n1 draining", "node/n1 pod shop/web remaining: no [2J node/n1 drained ",
		"node/n1 error: timeout", "node/n1 pod shop/web surged: done", "node/n1 drained", "",
	}
	if diff := cmp.Diff(want, strings.Split(out.String(), "\n")); diff != "" {
		t.Error(diff)
	}
}

func TestFrameFitsTheScreenWithBusyNodesFirst(t *testing.T) {
	nodes := []manual.Node{{Name: "zulu", State: manual.Draining, Pods: []manual.Pod{hostile, {Result: manual.Surged}, {Result: manual.Ignored}}}}
	for i := range 115 {
		nodes = append(nodes, manual.Node{Name: fmt.Sprint("n", 100+i), State: manual.Waiting})
	}
	want := []string{"zulu  draining  1 of 2 pods go", "  shop/web: no [2J node/n1 dra", "n100  waiting", "Nodes after 1m1s: 1 draining, "}
	if diff := cmp.Diff(want, frame(nodes, 61500*time.Millisecond, 31, 5)); diff != "" {
		t.Error(diff)
	}
}
