// Package topology states, once, how lifeboat's queues and functions fit together.
// The stack deploys it, the lab imitates it, and the handlers keep within it.
package topology

import "time"

// Names that the stack and the handlers must agree on.
const (
	// TerminateHook is the only lifecycle hook that lifeboat answers.
	TerminateHook = "lifeboat-terminate"
	// ManagedTag, set to "true", gives an instance to lifeboat.
	ManagedTag = "lifeboat:managed"
	// KubernetesGroup is what access entries map the functions to.
	KubernetesGroup = "lifeboat"
	// ConfigFile lies beside each function's binary. Lambda's 4 KB of variables would not hold it.
	ConfigFile = "lifeboat.yaml"
	// DrainQueueVariable holds the drain queue's URL.
	DrainQueueVariable = "LIFEBOAT_DRAIN_QUEUE_URL"
)

// Slice is how long one invocation works on a job before it queues a successor.
const Slice = 10 * time.Second

// A Stage is a queue and the function that consumes it.
type Stage struct {
	// Function is the main's folder under functions/.
	Function string
	// Timeout is short, because a crash hides its messages for Visibility, and spot gives only 120 s.
	Timeout    time.Duration
	Visibility time.Duration
	FIFO       bool
	BatchSize  int
	// MaxReceives is how often a message is tried before it is dead-lettered.
	MaxReceives int
}

// Dispatch turns notices into jobs. Its retries span minutes, to outlast AWS's throttling.
func Dispatch() Stage {
	return Stage{Function: "dispatch", Timeout: 20 * time.Second, Visibility: 25 * time.Second, BatchSize: 10, MaxReceives: 10}
}

// Drain works on jobs. It gives up sooner, since a failing job blocks its instance's later ones.
func Drain() Stage {
	return Stage{Function: "drain", Timeout: 20 * time.Second, Visibility: 25 * time.Second, FIFO: true, BatchSize: 10, MaxReceives: 5}
}
