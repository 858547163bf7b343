package plan

import "github.com/lifeboat-k8s/lifeboat/internal/placement"

// A Cause is a kind of thing that hurts a workload in a drain. The words are part of audit's JSON.
type Cause string

// Why a pod is not surged.
const (
	NoController    Cause = "no-controller"
	KindCannotSurge Cause = "kind-cannot-surge"
	Pinned          Cause = "pinned"
	NotReady        Cause = "not-ready"
	Recreates       Cause = "recreate-strategy"
	NoMaxSurge      Cause = "no-max-surge"
	OptedOut        Cause = "opted-out"
	ExclusiveVolume Cause = "exclusive-volume"
	// InFlux passes by itself, as when a workload is being deleted or drained.
	InFlux Cause = "in-flux"
)

// Why its replacement does not start, or not in time.
const (
	FullQuota        Cause = "full-quota"
	NoRoom           Cause = "no-room"
	AntiAffinity     Cause = "anti-affinity"
	Affinity         Cause = "affinity"
	Spread           Cause = "spread"
	SpreadCountsNode Cause = "spread-counts-cordoned-node"
	HostPort         Cause = "host-port"
	VolumePlacement  Cause = "volume-placement"
	ResourceClaim    Cause = "resource-claim"
	Preempts         Cause = "preempts"
	IgnoresCordon    Cause = "tolerates-every-taint"
	SlowStart        Cause = "slow-start"
)

// Why it is held.
const (
	AsksToWait        Cause = "asks-to-wait"
	TwoBudgets        Cause = "two-budgets"
	EmptyBudget       Cause = "empty-budget"
	FailedBudget      Cause = "failed-budget"
	TightBudget       Cause = "tight-budget"
	BudgetHoldsUnwell Cause = "budget-holds-unready-pod"
)

// A Hindrance is a Cause in one pod's way. The zero value is none.
type Hindrance struct {
	Cause Cause
	// Reason speaks of the pod as "it".
	Reason string
	// Object names the PodDisruptionBudget, ResourceQuota or annotation at fault, if one is.
	Object string
}

func hinder(cause Cause, reason string) Hindrance { return Hindrance{Cause: cause, Reason: reason} }

func (o obstacle) hindrance() Hindrance {
	switch {
	case o.quota != "":
		return Hindrance{FullQuota, o.reason(), o.quota}
	case o.Remedy == placement.NodeDeletion:
		return hinder(SpreadCountsNode, o.reason())
	case o.IsLackOfRoom():
		return hinder(NoRoom, o.reason())
	}
	return hinder(filterCauses[o.Filter], o.reason())
}

var filterCauses = map[placement.Filter]Cause{
	placement.AntiAffinity: AntiAffinity, placement.OthersAntiAffinity: AntiAffinity, placement.Affinity: Affinity,
	placement.Spread: Spread, placement.HostPort: HostPort, placement.ResourceClaim: ResourceClaim,
	placement.VolumeAffinity: VolumePlacement, placement.VolumeInUse: VolumePlacement,
	placement.VolumeLimit: VolumePlacement,
}
