package drain

import (
	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// A Report is the JSON output of drain and undo: add fields, but never rename one or change its meaning.
type Report struct {
	DryRun bool   `json:"dryRun"`
	Nodes  []Node `json:"nodes"`
	// Dips and Room are a dry run's forecast.
	Dips []plan.Dip `json:"dips,omitzero"`
	Room *Room      `json:"room,omitempty"`
	// Unread names the kinds that the user may not list, and that the forecast therefore leaves out.
	Unread []string `json:"unread,omitempty"`
}

// A Node is how far one node has got.
type Node struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	// Error is why the node could not be read or patched, at the last try.
	Error string `json:"error,omitempty"`
	Pods  []Pod  `json:"pods"`
	// Record is what was seen of its workloads. It is nil until its drain has ended.
	Record *history.Record `json:"record,omitempty"`
}

// A State is a node's.
type State string

// The states while a command runs.
const (
	Waiting  State = "waiting"
	Draining State = "draining"
	Settling State = "settling"
)

// The states at its end.
const (
	Untouched  State = "untouched"
	Drained    State = "drained"
	Incomplete State = "incomplete"
	Reopened   State = "uncordoned"
	// StillCordoned is a node that an operator had cordoned before its drain, and did not name to undo.
	StillCordoned State = "cordoned"
)

// A Pod is what was decided for one pod, and what became of it.
type Pod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Decision is empty for a pod that arrived during the drain, and Result in a dry run.
	Decision plan.Action `json:"decision,omitempty"`
	Result   Result      `json:"result,omitempty"`
	Reason   string      `json:"reason"`
	// Stopping is whether it has been told to stop, and has yet to.
	Stopping bool `json:"stopping,omitempty"`
}

// A Result is what became of a pod.
type Result string

// The results.
const (
	// Surged: it was stopped after its replacement was Ready.
	Surged Result = "surged"
	// Evicted and Deleted: it was stopped with no replacement ahead of it.
	Evicted Result = "evicted"
	Deleted Result = "deleted"
	// Ended: it finished, or something else stopped it.
	Ended Result = "ended"
	// Ignored: it is no drain's business.
	Ignored Result = "ignored"
	// Remaining: it still runs on the node. Released: the same, and it is still taken from its ReplicaSet.
	Remaining Result = "remaining"
	Released  Result = "released"
)

// IsLeft is whether the pod keeps its node from being drained.
func (p Pod) IsLeft() bool { return p.Result == Remaining || p.Result == Released || p.Stopping }

// IsBlocked is whether the drain is not expected to move the pod.
func (p Pod) IsBlocked() bool { return p.Decision == plan.ToBlock }

// IsRefused is whether the pod keeps a drain from starting.
func (p Pod) IsRefused() bool { return p.Decision == plan.ToRefuse }

// Count is how many of the node's pods fit.
func (n Node) Count(fits func(Pod) bool) int {
	count := 0
	for _, pod := range n.Pods {
		if fits(pod) {
			count++
		}
	}
	return count
}

// Has makes a test for Count.
func Has(result Result) func(Pod) bool { return func(p Pod) bool { return p.Result == result } }
