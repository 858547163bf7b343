package progress

import (
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/lifeboat-k8s/lifeboat/internal/command/drain"
)

type plain struct {
	w     io.Writer
	mu    sync.Mutex
	nodes map[string]drain.Node
}

func (p *plain) Update(node drain.Node) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.nodes[node.Name]
	p.nodes[node.Name] = node
	state := node.State
	if state == drain.Waiting {
		state = "cordoned"
	}
	// A state that begins something comes before the pods' lines, and one that ends it after them.
	begins := state == drain.Draining || state == drain.Settling
	if node.State != before.State && begins {
		PrintLine(p.w, fmt.Sprintf("node/%s %s", node.Name, state))
	}
	for _, pod := range node.Pods {
		isNews := !slices.ContainsFunc(before.Pods, func(old drain.Pod) bool {
			old.Stopping = pod.Stopping
			return old == pod
		})
		// Of the pods that a drain leaves when it is called off, the summary speaks.
		if isNews && pod.Result != "" && (pod.Result != drain.Remaining || state == drain.Draining) {
			PrintLine(p.w, fmt.Sprintf("node/%s pod %s %s: %s", node.Name, nameOf(pod), pod.Result, pod.Reason))
		}
	}
	if node.Error != "" && node.Error != before.Error {
		PrintLine(p.w, fmt.Sprintf("node/%s error: %s", node.Name, node.Error))
	}
	if node.State != before.State && !begins {
		PrintLine(p.w, fmt.Sprintf("node/%s %s", node.Name, state))
	}
}

func (p *plain) Note(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	PrintLine(p.w, text)
}

func (*plain) Close() {}
