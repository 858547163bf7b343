package fleet

import (
	"errors"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/notice"
	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/roll"
)

var errInherits = errors.New("it lacks its group's tag, so lifeboat may not tag it: `lifeboat doctor` has the fix")

// WhyNotDetach is empty if a spot interruption is to be answered by detaching the instance from its group.
func (i Instance) WhyNotDetach(group Group, c config.Config) string {
	cluster, unmanaged := i.In(group).Cluster(c)
	switch {
	case unmanaged != nil:
		return unmanaged.Error()
	case group.Members[i.ID].State != roll.InService:
		return "it is not in service in a group"
	case group.Rebalances:
		return "its group has Capacity Rebalancing, and launches a replacement by itself"
	case i.ControlPlane || c.Cluster(cluster).LimitsOf(group.Name).ControlPlane:
		return "a control-plane group never surges"
	case i.Inherits:
		return errInherits.Error()
	case i.Unreadable != nil:
		return i.Unreadable.Error()
	}
	return group.Unable()
}

// WhyNotHeed is nil if a notice of maintenance, or a rebalance recommendation, bears on a planned replacement.
func (i Instance) WhyNotHeed(kind notice.Kind, group Group, c config.Config) error {
	recommended := kind == notice.Rebalance
	name, unmanaged := i.In(group).Cluster(c)
	switch cluster := c.Cluster(name); {
	case unmanaged != nil:
		return unmanaged
	case recommended && !cluster.ReplaceOnRebalance:
		return errors.New("replaceOnRebalance is off")
	case i.Ended:
		return errors.New("it has been terminated")
	case kind == notice.MaintenanceClosed && i.Record.Due.By.IsZero():
		return errors.New("it is not due for maintenance")
	case kind == notice.MaintenanceClosed:
	case group.Name == "":
		return errors.New("it is in no Auto Scaling group that could replace it")
	case group.OfEKS:
		return errors.New(group.Unable())
	case recommended && group.Rebalances:
		return errors.New("its group has Capacity Rebalancing, and replaces it by itself")
	case i.Inherits:
		return errInherits
	case cluster.LimitsOf(group.Name).Off():
		return errors.New("planned replacement is switched off for its group")
	}
	return i.Unreadable
}
