package launch

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
)

// ownerWait is how long EC2 gets to say whose an instance is. After that the hook's name has to do.
const ownerWait = 5 * time.Second

// A verdict is why a launch may go on.
type verdict string

const (
	hold      verdict = ""
	noWait    verdict = "nothing is waited for"
	ownerless verdict = "EC2 has not said whose the instance is"
	ready     verdict = "the node is Ready"
	outOfTime verdict = "readyTimeout has passed"
)

// judge takes a wait of zero if the cluster does not wait for Ready nodes, and a nil node if none was seen.
func judge(j job.Launch, wait time.Duration, node *corev1.Node, now time.Time) verdict {
	switch {
	case !j.Ours && now.Sub(j.Began) < ownerWait:
		return hold
	case !j.Ours:
		return ownerless
	case wait == 0 || j.IntoPool:
		return noWait
	case node != nil && kube.IsReady(node) && j.Opened:
		return ready
	case now.Sub(j.Sent) >= wait:
		return outOfTime
	}
	return hold
}

// needsNode is false for an instance that is bound for a warm pool, which should not join.
func needsNode(j job.Launch) bool {
	return j.Ours && !j.IntoPool && (j.Hook != nil || !j.Annotated || !j.Opened)
}

func isFinished(j job.Launch, linger time.Duration, now time.Time) bool {
	if now.After(j.Expires) {
		return true
	}
	return j.Hook == nil && (j.Tagged && !needsNode(j) || now.Sub(j.Began) >= linger)
}

// hasReturned tells a cordon from the machine's last life from one that a spot notice has just caused.
func hasReturned(j job.Launch, node *corev1.Node) bool {
	return j.Returning || node.CreationTimestamp.Time.Before(j.Sent)
}
