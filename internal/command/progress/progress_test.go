package progress

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/lifeboat-k8s/lifeboat/internal/command/drain"
)

// A webhook's message can hold anything.
var hostile = drain.Pod{
	Namespace: "shop", Name: "web", Result: drain.Remaining, Reason: "no\x1b[2J\nnode/n1 drained\u202e",
}

func TestPipeGetsOneLinePerChange(t *testing.T) {
	var out strings.Builder
	display := New(&out, true)
	surged := drain.Pod{Namespace: "shop", Name: "web", Result: drain.Surged, Reason: "done", Stopping: true}
	stopped := surged
	stopped.Stopping = false
	for _, node := range []drain.Node{
		{State: drain.Waiting},
		{State: drain.Draining, Pods: []drain.Pod{hostile}},
		{State: drain.Draining, Pods: []drain.Pod{hostile}, Error: "timeout"},
		{State: drain.Draining, Pods: []drain.Pod{surged}},
		{State: drain.Drained, Pods: []drain.Pod{stopped}},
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
	nodes := []drain.Node{
		{Name: "zulu", State: drain.Draining, Pods: []drain.Pod{hostile, {Result: drain.Surged}, {Result: drain.Ignored}}},
	}
	for i := range 115 {
		nodes = append(nodes, drain.Node{Name: fmt.Sprint("n", 100+i), State: drain.Waiting})
	}
	want := []string{
		"zulu  draining  1 of 2 pods go", "  shop/web: no [2J node/n1 dra", "n100  waiting", "Nodes after 1m1s: 1 draining, ",
	}
	if diff := cmp.Diff(want, frame(nodes, 61500*time.Millisecond, 31, 5)); diff != "" {
		t.Error(diff)
	}
}
