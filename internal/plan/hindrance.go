package plan

import "github.com/lifeboat-k8s/lifeboat/internal/placement"

// A HindranceKind is a kind of thing that hurts a workload in a drain. The words are part of audit's JSON.
type HindranceKind string

// Why a pod is not surged.
const (
	NoController    HindranceKind = "no-controller"
	KindCannotSurge HindranceKind = "kind-cannot-surge"
	Pinned          HindranceKind = "pinned"
	NotReady        HindranceKind = "not-ready"
	Recreates       HindranceKind = "recreate-strategy"
	NoMaxSurge      HindranceKind = "no-max-surge"
	OptedOut        HindranceKind = "opted-out"
	ExclusiveVolume HindranceKind = "exclusive-volume"
	// InFlux passes by itself, as when a workload is being deleted or drained.
	InFlux HindranceKind = "in-flux"
)

// Why its replacement does not start, or not in time.
const (
	FullQuota        HindranceKind = "full-quota"
	NoRoom           HindranceKind = "no-room"
	AntiAffinity     HindranceKind = "anti-affinity"
	Affinity         HindranceKind = "affinity"
	Spread           HindranceKind = "spread"
	SpreadCountsNode HindranceKind = "spread-counts-cordoned-node"
	HostPort         HindranceKind = "host-port"
	VolumePlacement  HindranceKind = "volume-placement"
	ResourceClaim    HindranceKind = "resource-claim"
	Preempts         HindranceKind = "preempts"
	IgnoresCordon    HindranceKind = "tolerates-every-taint"
	SlowStart        HindranceKind = "slow-start"
)

// Why it is held.
const (
	AsksToWait        HindranceKind = "asks-to-wait"
	TwoBudgets        HindranceKind = "two-budgets"
	EmptyBudget       HindranceKind = "empty-budget"
	FailedBudget      HindranceKind = "failed-budget"
	TightBudget       HindranceKind = "tight-budget"
	BudgetHoldsUnwell HindranceKind = "budget-holds-unready-pod"
)

// A Hindrance is what is in one pod's way. The zero value is none.
type Hindrance struct {
	Kind HindranceKind
	// Reason speaks of the pod as "it".
	Reason string
	// Object names the PodDisruptionBudget, ResourceQuota or annotation at fault, if one is.
	Object string
}

func hinder(kind HindranceKind, reason string) Hindrance {
	return Hindrance{Kind: kind, Reason: reason}
}

func (o obstacle) hindrance() Hindrance {
	switch {
	case o.quota != "":
		return Hindrance{FullQuota, o.reason(), o.quota}
	case o.Remedy == placement.NodeDeletion:
		return hinder(SpreadCountsNode, o.reason())
	case o.IsLackOfRoom():
		return hinder(NoRoom, o.reason())
	}
	return hinder(filterKinds[o.Filter], o.reason())
}

var filterKinds = map[placement.Filter]HindranceKind{
	placement.AntiAffinity: AntiAffinity, placement.OthersAntiAffinity: AntiAffinity, placement.Affinity: Affinity,
	placement.Spread: Spread, placement.HostPort: HostPort, placement.ResourceClaim: ResourceClaim,
	placement.VolumeAffinity: VolumePlacement, placement.VolumeInUse: VolumePlacement,
	placement.VolumeLimit: VolumePlacement,
}
