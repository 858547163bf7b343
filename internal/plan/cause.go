package plan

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
	case o.isQuota:
		return Hindrance{FullQuota, o.reason(), o.quota}
	case o.remedy == nodeDeletion:
		return hinder(SpreadCountsNode, o.reason())
	}
	causes := map[placementRule]Cause{
		ownAntiAffinity: AntiAffinity, otherAntiAffinity: AntiAffinity, ownAffinity: Affinity, hardSpread: Spread,
	}
	return hinder(causes[o.rule], o.reason())
}
