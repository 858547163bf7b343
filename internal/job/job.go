// Package job defines the drain and the launch of one instance as they travel through
// their queues, and the arithmetic of their deadlines.
package job

import (
	"cmp"
	"maps"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/deadline"
	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

const (
	// overtime is how long past a hook's deadline a pod may finish stopping. It matters
	// when lifeboat reached the pod late, and the hook can still hold the machine.
	overtime = 2 * time.Minute
	// lifetime is how long past its deadline a job may still go round, to complete its action.
	lifetime = 5 * time.Minute
)

// A Job is a drain. It is a stored format: add fields, but never rename one or change its meaning.
type Job struct {
	Instance string `json:"instance"`
	Cluster  string `json:"cluster"`
	// Group is the one that the instance is in, or was detached from.
	// Paused is whether that had the emergency stop at the last look.
	Group  string `json:"group,omitempty"`
	Paused bool   `json:"paused,omitempty"`
	// Node is empty until the instance's Node has been found.
	Node string `json:"node,omitempty"`
	// Address is the instance's private one. It is empty until EC2 has said.
	Address string `json:"address,omitempty"`
	// Began is when lifeboat took up the notice.
	Began time.Time `json:"began"`
	// Cordoned is when the node was first known to be cordoned.
	Cordoned time.Time `json:"cordoned,omitzero"`
	// Deadline is when the machine goes, whatever still runs on it.
	Deadline time.Time `json:"deadline"`
	// Reclaim is spot's notice, and HookClock a hook's. Either may be zero.
	Reclaim   deadline.Notice `json:"reclaim,omitzero"`
	HookClock HookClock       `json:"hookClock,omitzero"`
	// Expires ends the chain of successors, which Lambda's loop detection is told to allow.
	Expires time.Time `json:"expires"`
	Spot    bool      `json:"spot,omitempty"`
	// Surged is whether a spot instance has been detached, or need not be.
	Surged bool `json:"surged,omitempty"`
	// Planned is whether the machine stays until lifeboat terminates it.
	// Its tags then give the terms, and Deadline is when to give up.
	Planned bool `json:"planned,omitempty"`
	// Held is whether the job moves only the pods whose eviction the webhook has held. It then has a node, no instance
	// and no deadline. Fresh is set on the first of such a chain, and is not stored.
	Held  bool `json:"held,omitempty"`
	Fresh bool `json:"-"`
	// Stopped is whether EC2 said that the instance is not running.
	Stopped bool `json:"stopped,omitempty"`
	// Balanced is whether its group has load balancers of its own, or may have.
	Balanced bool `json:"balanced,omitempty"`
	// Excluded is when the node was labelled out of load balancers, and Emptied when its last pod was seen to be gone.
	Excluded time.Time `json:"excluded,omitzero"`
	Emptied  time.Time `json:"emptied,omitzero"`
	// GraceEnds is when the pods that were last seen stopping will have had their grace periods.
	GraceEnds time.Time `json:"graceEnds,omitzero"`
	// Returns counts, by their controller's UID, how often pods that came back to the node were sent away again.
	Returns map[string]int `json:"returns,omitempty"`
	// FailedPatches counts, likewise, how often in a row a patch of their pods has failed, and FailingSince has the first.
	FailedPatches map[string]int       `json:"failedPatches,omitempty"`
	FailingSince  map[string]time.Time `json:"failingSince,omitempty"`
	// Unreachable is since when the node has been seen as Ready=Unknown, and NodeMissing since when it has
	// been seen to be deleted.
	Unreachable time.Time `json:"unreachable,omitzero"`
	NodeMissing time.Time `json:"nodeMissing,omitzero"`
	// DaemonsStopped is when the time came to stop the DaemonSets' pods.
	DaemonsStopped time.Time `json:"daemonsStopped,omitzero"`
	// Needs is the room that its movable pods asked for when they were first seen, and Tagged whether
	// the instance says so.
	Needs  *reserve.Room `json:"needs,omitempty"`
	Tagged bool          `json:"tagged,omitempty"`
	// Forced is when the first pod that still serves is stopped regardless, or the deadline if none does.
	// It is zero until the pods have been seen, and if the machine may stay.
	Forced time.Time `json:"forced,omitzero"`
	// Missed is whether it has been counted as having missed its deadline.
	Missed bool `json:"missed,omitempty"`
	// Ledger is what has been done to each workload so far.
	Ledger history.Ledger `json:"ledger,omitempty"`
	// LocalVolumes go with the machine. They are nil until they have been read.
	LocalVolumes []history.Volume `json:"localVolumes,omitzero"`
	// Hook is the lifecycle action to keep alive and complete, if there is one.
	Hook *Hook `json:"hook,omitempty"`
}

// A Hook is a lifecycle action that waits for lifeboat.
type Hook struct {
	Group          string    `json:"group"`
	Name           string    `json:"name"`
	Token          string    `json:"token,omitempty"`
	TimeoutSeconds int       `json:"timeoutSeconds"`
	LastHeartbeat  time.Time `json:"lastHeartbeat,omitzero"`
}

// NewSpot starts the drain of a spot instance that is being reclaimed.
func NewSpot(instance, cluster string, reclaim deadline.Notice, now time.Time) Job {
	j := newJob(instance, cluster, reclaim.Deadline, now)
	j.Spot, j.Reclaim = true, reclaim
	return j
}

// NewHooked starts the drain of an instance that waits in a terminate hook.
func NewHooked(instance, cluster string, hook Hook, clock HookClock, now time.Time) Job {
	j := newJob(instance, cluster, clock.Deadline, now)
	j.Hook, j.HookClock = &hook, clock
	return j
}

// newJob makes a notice that is taken up after its deadline due at once.
func newJob(instance, cluster string, deadline, now time.Time) Job {
	deadline = later(deadline, now)
	return Job{Instance: instance, Cluster: cluster, Began: now, Deadline: deadline, Expires: deadline.Add(lifetime)}
}

// NewPlanned starts the drain of a machine that is being replaced. Each sweep queues another, which prolongs it.
func NewPlanned(instance, cluster string, began, deadline, now time.Time) Job {
	return Job{
		Instance: instance, Cluster: cluster, Began: began, Deadline: deadline, Expires: now.Add(lifetime), Planned: true,
	}
}

// NewHeld follows a node that another drainer empties. Each sweep queues another, which prolongs it.
func NewHeld(cluster, node string, now time.Time) Job {
	return Job{Cluster: cluster, Node: node, Began: now, Expires: now.Add(lifetime), Held: true}
}

// Host is what the job's Node is found by.
func (j Job) Host() topology.Host { return topology.Host{ID: j.Instance, Address: j.Address} }

// NoteVolumes keeps no more than a record holds.
func (j *Job) NoteVolumes(volumes []history.Volume) {
	j.LocalVolumes = append([]history.Volume{}, volumes[:min(len(volumes), history.MaxVolumes)]...)
}

// FailPatch counts a failure, and says for how long the patches of the controller's pods have failed.
func (j *Job) FailPatch(controller string, now time.Time) time.Duration {
	j.FailedPatches = GreaterOf(j.FailedPatches, map[string]int{controller: j.FailedPatches[controller] + 1})
	since := map[string]time.Time{controller: now}
	maps.Copy(since, j.FailingSince)
	j.FailingSince = since
	return now.Sub(since[controller])
}

// GroupName is empty for an instance in no group. A job from an earlier release names it only in its hook.
func (j Job) GroupName() string {
	if j.Group == "" && j.Hook != nil {
		return j.Hook.Group
	}
	return j.Group
}

// HeldUntil is how long the job alone keeps its node closed.
// A planned one can be called off, but not between two reviews.
func (j Job) HeldUntil(now time.Time) time.Time {
	if j.Planned {
		return now.Add(2 * topology.ReviewInterval)
	}
	return j.Began.Add(topology.NoticeHold)
}

// GlobalTimeout is the longest that heartbeats can keep an action alive.
func GlobalTimeout(heartbeatTimeout time.Duration) time.Duration {
	return min(config.MaxHookWait, 100*heartbeatTimeout)
}

// HeartbeatDue comes round every third of the timeout, so that one heartbeat may fail.
func (h *Hook) HeartbeatDue(now time.Time) bool {
	return h != nil && now.Sub(h.LastHeartbeat).Abs() >= time.Duration(h.TimeoutSeconds)*time.Second/3
}

// Cutoff is the latest end of a grace period that is worth waiting for.
func (j Job) Cutoff() time.Time {
	if j.Spot {
		return j.Deadline
	}
	return j.Deadline.Add(overtime)
}

// Subject implements Queued.
func (j Job) Subject() string {
	if j.Held {
		return j.Cluster + "/" + j.Node
	}
	return j.Instance
}

// Merge implements Queued. The earlier deadline wins: no hook delays a spot reclaim.
func (j Job) Merge(other Job) Job {
	a, b := j, other
	// A notice overrules a plan.
	if a.Planned && !b.Planned || a.Planned == b.Planned && b.Began.Before(a.Began) {
		a, b = b, a
	}
	a.Node, a.Group, a.Address = cmp.Or(a.Node, b.Node), cmp.Or(a.Group, b.Group), cmp.Or(a.Address, b.Address)
	if a.LocalVolumes == nil {
		a.LocalVolumes = b.LocalVolumes
	}
	a.Paused, a.Missed = a.Paused || b.Paused, a.Missed || b.Missed
	a.Cordoned = later(a.Cordoned, b.Cordoned)
	a.Expires = later(a.Expires, b.Expires)
	a.Spot, a.Stopped, a.Balanced = a.Spot || b.Spot, a.Stopped || b.Stopped, a.Balanced || b.Balanced
	a.Excluded, a.Emptied = later(a.Excluded, b.Excluded), later(a.Emptied, b.Emptied)
	a.GraceEnds = later(a.GraceEnds, b.GraceEnds)
	a.Needs, a.Tagged = cmp.Or(a.Needs, b.Needs), a.Tagged || b.Tagged
	a.Returns, a.FailedPatches = GreaterOf(a.Returns, b.Returns), GreaterOf(a.FailedPatches, b.FailedPatches)
	if len(a.FailingSince) == 0 {
		a.FailingSince = b.FailingSince
	}
	a.Reclaim, a.HookClock = deadline.Earlier(a.Reclaim, b.Reclaim), a.HookClock.merge(b.HookClock)
	a.Unreachable, a.NodeMissing = later(a.Unreachable, b.Unreachable), later(a.NodeMissing, b.NodeMissing)
	a.DaemonsStopped = earlier(a.DaemonsStopped, b.DaemonsStopped)
	a.Ledger = a.Ledger.Merge(b.Ledger)
	a.Surged, a.Forced = a.Surged || b.Surged, earlier(a.Forced, b.Forced)
	if b.Deadline.Before(a.Deadline) && a.Planned == b.Planned {
		a.Deadline = b.Deadline
	}
	if a.Hook == nil || b.Hook != nil && b.Hook.LastHeartbeat.After(a.Hook.LastHeartbeat) {
		a.Hook = b.Hook
	}
	return a
}

// GreaterOf merges two sets of counts.
func GreaterOf(a, b map[string]int) map[string]int {
	merged := map[string]int{}
	maps.Copy(merged, a)
	for key, count := range b {
		merged[key] = max(merged[key], count)
	}
	return merged
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
