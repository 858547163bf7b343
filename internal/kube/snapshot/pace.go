package snapshot

import "time"

const (
	// nodesPerPace is how many nodes at work slow a batch down by one Pace.
	nodesPerPace = 50
	// NodesAtOnce is how many may be leaving before those that have yet to begin form a line.
	NodesAtOnce = 3 * nodesPerPace

	// PassInterval is the longest rest between a node's passes, at a Pace of 1.
	PassInterval = 500 * time.Millisecond
	// slowestPace keeps that rest within the slack of a pod's forced time.
	slowestPace = 8
)

// A Pace is how many times as seldom as on an idle cluster a batch looks and reads.
// All drains share one API server, and in a crowd most passes find nothing to do.
type Pace int

// Pace goes by how many of the cluster's nodes were last seen at work, in any process.
func (c *Cache) Pace() Pace {
	if c.IsUrgent {
		return 1
	}
	return Pace(1 + c.crowd.Load()/nodesPerPace)
}

// Nodes is about how many are at work.
func (p Pace) Nodes() int { return int(p-1) * nodesPerPace }

// Interval is the longest rest between a node's passes.
func (p Pace) Interval() time.Duration { return PassInterval * time.Duration(min(p, slowestPace)) }

// IsCrowded is whether the reads that a drain can do without are left out, and others are made less often.
func (p Pace) IsCrowded() bool { return p > 2 }
