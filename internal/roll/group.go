package roll

import (
	"cmp"
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/rank"
)

// A State is where an instance stands with its Auto Scaling group.
type State int

const (
	// Outside instances are not listed by the group.
	Outside State = iota
	// Pending instances are on their way into service.
	Pending
	// InService instances are the only ones that are detached.
	InService
	// Detaching instances wait for the group's load balancers to let go.
	Detaching
	// Terminating instances have been chosen to go. Their hooks may have yet to fire.
	Terminating
	// Hooked instances wait in a terminate hook, which need not be lifeboat's.
	Hooked
	// Kept instances were to be terminated, and stay by the group's lifecycle policy. They hold no place in it.
	Kept
	// Aside is any other state, such as standby.
	Aside
)

// Stays is whether the group counts the instance towards its capacity.
func (s State) Stays() bool { return s == Pending || s == InService }

// Ends is whether the group has decided to terminate the instance.
func (s State) Ends() bool { return s == Terminating || s == Hooked }

// A Machine is an instance of a group, or one that was detached from it, and that has not been terminated.
type Machine struct {
	ID, Zone string
	Record
	State State
	// Weight is how much of the group's capacity it makes up.
	Weight   int
	Launched time.Time
	Stopped  bool
	// Ready is whether it has a node that takes pods, and Doomed whether a notice has closed that node.
	Ready, Doomed bool
	// Cordoned is whether someone else has closed a node that works, and Starting why a new one is not Ready yet.
	Cordoned bool
	Starting string
	// Untouchable is whether it was not given to lifeboat, or has tags that were not understood.
	// It is counted, and left alone.
	Untouchable bool
	// Refusal is why the cluster still needs it, if that is known.
	Refusal string
	// Yields is whether its drain has to wait for a pod that another has stopped, and that may need its node.
	Yields bool
}

// PausedReason is what a paused group is unable for.
const PausedReason = "its group is paused: `lifeboat resume` ends that"

// A Group is all that one group's next steps depend on. A group that was deleted desires nothing.
type Group struct {
	Name    string
	Limits  config.Limits
	Caution config.Caution
	// Alarm is why one of its alarms stops it, if so.
	Alarm             string
	DrainTimeout      time.Duration
	Desired, Min, Max int
	// Balanced is whether it has load balancers of its own, which detaching takes an instance out of.
	Balanced bool
	// Unable is why none of its instances can be replaced now, if so.
	Unable string
	// Paused stops what is under way too, unless its machine goes regardless.
	Paused   bool
	Machines []Machine
}

// Clock is the time, and the settings that it is measured against.
type Clock struct {
	Now time.Time
	// Patience is how long a new node may take, and Rest how long a stalled drain waits for its next try.
	Patience, Rest time.Duration
}

func (g Group) those(keep func(Machine) bool) (kept []Machine) {
	for _, m := range g.Machines {
		if keep(m) {
			kept = append(kept, m)
		}
	}
	return kept
}

func (g Group) weigh(keep func(Machine) bool) (total int) {
	for _, m := range g.Machines {
		if keep(m) {
			total += max(1, m.Weight)
		}
	}
	return total
}

// size is what percentages are taken of. With weights, the desired capacity does not count instances.
func (g Group) size() int {
	if slices.ContainsFunc(g.Machines, func(m Machine) bool { return m.Weight > 1 }) {
		return len(g.those(func(m Machine) bool { return m.State.Stays() }))
	}
	return g.Desired
}

// isSurged is whether the machine is one too many, or will be as soon as it is detached.
func (m Machine) isSurged() bool { return m.DetachedFrom != "" && !m.State.Ends() && m.State != Kept }

// holdsTurn is whether the machine counts against maxSurge. A retained one may wait for days.
func (m Machine) holdsTurn() bool { return m.isSurged() && !m.at(Retained) }

// isPlaced is whether the machine holds one of the group's places, and is not about to give it up.
func (m Machine) isPlaced() bool { return m.State == InService && !m.isSurged() && !m.Doomed }

func (m Machine) at(stage Stage) bool { return m.Progress.Stage == stage }

func (m Machine) isStarting(c Clock) bool {
	return m.State.Stays() && !m.Ready && c.Now.Sub(m.Launched) < c.Patience
}

// isLate is whether its replacement has had all the time that a new node may take.
func (m Machine) isLate(c Clock) bool { return c.Now.Sub(m.Progress.Admitted) >= c.Patience }

// rests is whether a stalled drain waits for its next try. A new request ends the wait.
func (m Machine) rests(c Clock) bool {
	return m.at(Stalled) && c.Now.Sub(m.Progress.Since) < c.Rest && !m.Due.Since.After(m.Progress.Since)
}

// firstAdmission is when the longest-waiting of the surged machines was admitted.
func (g Group) firstAdmission(c Clock) time.Time {
	first := c.Now
	for _, m := range g.those(Machine.holdsTurn) {
		if m.Progress.Admitted.Before(first) {
			first = m.Progress.Admitted
		}
	}
	return first
}

// brokenAt tells the machines that take no pods any more from replacements that have yet to start. Neither one that
// is due, nor one that someone has cordoned, must hold up a roll: no new node is coming in its place.
func (g Group) brokenAt(c Clock) func(Machine) bool {
	first := g.firstAdmission(c)
	return func(m Machine) bool {
		hasFailed := m.IsDue() && c.Now.Sub(m.Launched) >= c.Patience
		return m.isPlaced() && !m.Ready && !m.at(Draining) && m.Launched.Before(first) && (hasFailed || m.Cordoned)
	}
}

// unavailable is how much of the desired capacity does not serve.
func (g Group) unavailable() int {
	serving := g.weigh(func(m Machine) bool { return m.isPlaced() && m.Ready && !m.at(Draining) })
	standingIn := g.those(func(m Machine) bool { return m.isSurged() && m.Ready && m.at(Surging) })
	return max(0, g.Desired-serving-len(standingIn))
}

// byUrgency is the same at every look.
func byUrgency(a, b Machine) int {
	return cmp.Or(rank.TrueFirst(!a.Ready, !b.Ready),
		rank.TrueFirst(!a.Due.By.IsZero(), !b.Due.By.IsZero()), a.Due.By.Compare(b.Due.By),
		a.Due.Since.Compare(b.Due.Since), a.Launched.Compare(b.Launched), cmp.Compare(a.ID, b.ID))
}
