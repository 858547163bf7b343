// Package roll asks for a group's instances to be replaced, follows that, calls it off, and pauses groups.
// It only reads and writes tags. Sweep does the work, so a roll outlives the command.
package roll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/roll"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// A Roll is one command about one group.
type Roll struct {
	Fleet *fleet.Fleet
	// Config has no clusters if the operator gave no file.
	Config config.Config
	Group  string
	DryRun bool
	// Note tells the operator something in passing.
	Note func(string)
}

// Terms say which instances a roll replaces, and what its drains may do.
type Terms struct {
	Outdated, Force, EvictAfterTimeout bool
	// Resume picks up a roll that is under way, and starts none.
	Resume bool
}

// Start marks the instances as due.
// If a roll is under way it joins that one, since its replacements must not be marked too.
func (r Roll) Start(ctx context.Context, terms Terms) (Report, error) {
	chosen, err := r.recorded(ctx, func(instance fleet.Instance) bool { return instance.Record.IsDue() })
	if err != nil {
		return Report{}, err
	}
	underWay := slices.ContainsFunc(chosen, func(instance fleet.Instance) bool {
		return instance.Record.Due.Cause.IsRoll()
	})
	if underWay || terms.Resume {
		if len(chosen) > 0 {
			r.Note("Picking up the replacements that are under way. No further instance is marked.")
		}
	} else if chosen, err = r.choose(ctx, terms.Outdated); err != nil {
		return Report{}, err
	}
	now := time.Now()
	change := func(record roll.Record) roll.Record {
		record.Due = terms.apply(record.Due, now)
		return record
	}
	if !r.DryRun {
		if err := r.Fleet.Record(ctx, chosen, change); err != nil {
			return Report{}, err
		}
	}
	for i := range chosen {
		chosen[i].Record = change(chosen[i].Record)
	}
	return r.report(chosen), nil
}

// apply never takes back a consent. Giving one renews the request, so that a stalled drain is tried again at once.
func (t Terms) apply(before roll.Due, now time.Time) roll.Due {
	cause := roll.Everyone
	if t.Outdated {
		cause = roll.Outdated
	}
	due := before
	due.Cause, due.Force = cmp.Or(due.Cause, cause), due.Force || t.Force
	due.EvictAfterTimeout = due.EvictAfterTimeout || t.EvictAfterTimeout
	if due != before {
		due.Since = now
	}
	return due
}

// Cancel takes away every request to replace an instance of the group, whatever its cause.
func (r Roll) Cancel(ctx context.Context) (Report, error) {
	marked, err := r.recorded(ctx, func(instance fleet.Instance) bool {
		return instance.Record.Progress.Stage != roll.Reclaimed
	})
	if err != nil {
		return Report{}, err
	}
	report := r.report(marked)
	if r.DryRun {
		return report, nil
	}
	if err := r.Fleet.Cancel(ctx, report.ids()); err != nil {
		return Report{}, err
	}
	for i, instance := range marked {
		instance.Record.Due = roll.Due{}
		report.Instances[i] = report.Instances[i].after(instance)
	}
	return report, nil
}

// recorded picks the group's own, and those detached from it.
// The name stays out of the filter, where * and ? are wildcards.
func (r Roll) recorded(ctx context.Context, keep func(fleet.Instance) bool) ([]fleet.Instance, error) {
	all, err := r.Fleet.Recorded(ctx)
	found := slices.DeleteFunc(inOrder(all), func(instance fleet.Instance) bool { return instance.Group != r.Group })
	// A mistyped name must not pass for a group with nothing to do.
	if err == nil && len(found) == 0 {
		_, err = r.describe(ctx)
	}
	return slices.DeleteFunc(found, func(instance fleet.Instance) bool { return !keep(instance) }), err
}

func (r Roll) describe(ctx context.Context) (fleet.Group, error) {
	groups, err := r.Fleet.Groups(ctx, []string{r.Group})
	group, exists := groups[r.Group]
	if err == nil && !exists {
		err = noSuchGroup(r.Group)
	}
	return group, err
}

func noSuchGroup(name string) error {
	return fmt.Errorf("there is no Auto Scaling group %q: check the name, the account and the region", name)
}

func (r Roll) choose(ctx context.Context, outdated bool) ([]fleet.Instance, error) {
	group, err := r.describe(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.check(ctx, group); err != nil {
		return nil, fmt.Errorf("group %q is not rolled: %w", r.Group, err)
	}
	ids := group.Those(roll.State.Stays)
	if outdated {
		behind, err := r.Fleet.Outdated(ctx, group)
		if err != nil {
			return nil, err
		}
		ids = slices.DeleteFunc(ids, func(id string) bool { return !slices.Contains(behind, id) })
	}
	instances, err := r.Fleet.Instances(ctx, ids)
	for id, instance := range instances {
		if instance.Unreadable != nil {
			return nil, fmt.Errorf("%s: %w", id, instance.Unreadable)
		}
	}
	return inOrder(instances), err
}

// check takes the hook as a sign that the deployed configuration lists the group, where no file says otherwise.
func (r Roll) check(ctx context.Context, group fleet.Group) error {
	name, listed := r.Config.ClusterOf(group.Name)
	switch {
	case group.Unable() != "":
		return errors.New(group.Unable())
	case r.Config.Observe:
		return errors.New("the configuration has 'mode: observe'")
	case listed && r.Config.Cluster(name).LimitsOf(group.Name).Off():
		return errors.New("its maxSurge and maxUnavailable are both 0")
	case listed:
		surge, unavailable := r.Config.Cluster(name).LimitsOf(group.Name).For(group.Desired)
		r.Note(fmt.Sprintf("Of %d instances, %d may be surged and %d unavailable at a time.",
			group.Desired, surge, unavailable))
		return nil
	case group.Managed:
		return nil
	case len(r.Config.Clusters) > 0:
		return fmt.Errorf("it is not in the configuration, and lacks the tag %s=true", topology.ManagedTag)
	}
	_, err := r.Fleet.HeartbeatTimeout(ctx, group.Name, topology.TerminateHook)
	if errors.Is(err, fleet.ErrNoHook) {
		return fmt.Errorf("it was not given to lifeboat: it has neither the hook %s nor the tag %s=true",
			topology.TerminateHook, topology.ManagedTag)
	}
	return err
}

func inOrder(instances map[string]fleet.Instance) []fleet.Instance {
	return slices.SortedFunc(maps.Values(instances), func(a, b fleet.Instance) int {
		return cmp.Or(a.Launched.Compare(b.Launched), cmp.Compare(a.ID, b.ID))
	})
}
