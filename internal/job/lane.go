package job

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// handOver covers the end of one invocation and the start of the next.
const handOver = 15 * time.Second

// IsUrgent is whether a crash in the normal lane could cost a pod its time to stop, or the hook its action.
func (j Job) IsUrgent(now time.Time) bool {
	crash := topology.NormalDrain().Visibility + handOver
	// A crash may come just before a heartbeat, with a third of the timeout gone.
	if j.Entries.Has(terms.Spot) || j.Hook != nil && time.Duration(j.Hook.TimeoutSeconds)*time.Second*2/3 < crash {
		return true
	}
	forced := cmp.Or(j.Forced, j.Terms(now).Notices.ForcedAt(config.MaxHookWait))
	return !forced.IsZero() && forced.Sub(now) < crash
}

// MessageGroup implements Queued. A plan has its own, so that the hook of its instance does not wait for the
// end of its invocation. For the same reason a held eviction begins in a new one.
func (j Job) MessageGroup() string {
	switch {
	case j.Fresh:
		return rand.Text()
	case j.IsHeld():
		// A group's name has at most 128 characters, and a node's 253.
		return fmt.Sprintf("held/%x", sha256.Sum256([]byte(j.Subject())))
	case j.Hook == nil && !j.Entries.Has(terms.Spot):
		return j.Instance + "/planned"
	}
	return j.Instance
}
