package job

import (
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// A Launch is a stored format, as a Job is.
type Launch struct {
	Instance string `json:"instance"`
	Group    string `json:"group"`
	// Sent is the event's time, and Began when lifeboat took it up.
	Sent    time.Time `json:"sent"`
	Began   time.Time `json:"began"`
	Expires time.Time `json:"expires"`
	// Returning is whether the event says that the instance has run before, and IntoPool whether it is
	// bound for a warm pool.
	Returning bool `json:"returning,omitempty"`
	IntoPool  bool `json:"intoPool,omitempty"`
	// Hook is nil once the action is over.
	Hook *Hook `json:"hook,omitempty"`

	// Ours is false until the instance is known to be lifeboat's, in Cluster.
	Ours    bool   `json:"ours,omitempty"`
	Cluster string `json:"cluster,omitempty"`
	// Reservation is nil until the instance's size is known. Policy is the fingerprint of what gave it.
	Reservation *reserve.Reservation `json:"reservation,omitempty"`
	Policy      string               `json:"policy,omitempty"`
	// Address is the instance's private one. It is empty until EC2 has said.
	Address string `json:"address,omitempty"`
	// Node is empty until it has been found, and Searched is when all nodes were last looked through.
	Node     string    `json:"node,omitempty"`
	Searched time.Time `json:"searched,omitzero"`

	Tagged    bool `json:"tagged,omitempty"`
	Annotated bool `json:"annotated,omitempty"`
	// Opened is whether the node has been rid of any cordon from an earlier life.
	Opened bool `json:"opened,omitempty"`
}

// NewLaunch starts a job that outlives the wait for a Ready node, to complete its action.
func NewLaunch(instance string, hook Hook, sent time.Time, readyTimeout time.Duration, now time.Time) Launch {
	if sent.After(now) {
		sent = now
	}
	return Launch{
		Instance: instance, Group: hook.Group, Sent: sent, Began: now,
		Expires: terms.Later(sent.Add(readyTimeout), now).Add(lifetime), Hook: &hook,
	}
}

// Host is what the job's Node is found by.
func (l Launch) Host() topology.Host { return topology.Host{ID: l.Instance, Address: l.Address} }

// Subject implements Queued.
func (l Launch) Subject() string { return l.Instance }

// MessageGroup implements Queued.
func (l Launch) MessageGroup() string { return l.Instance }

// Merge implements Queued. Of two launches, into a warm pool and out again, only the later can still wait.
func (l Launch) Merge(other Launch) Launch {
	if other.Sent.After(l.Sent) || other.Sent.Equal(l.Sent) && l.IntoPool {
		return other
	}
	return l
}
