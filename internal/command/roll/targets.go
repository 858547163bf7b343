package roll

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
)

// located fills in the groups of the named instances, or checks them against the named groups.
func (r Roll) located(ctx context.Context) (Roll, error) {
	instances, err := r.Fleet.Instances(ctx, r.Instances)
	if err != nil {
		return r, err
	}
	groups := slices.Clone(r.Groups)
	for _, id := range r.Instances {
		switch instance, exists := instances[id]; {
		case !exists:
			return r, fmt.Errorf("there is no instance %s: check the ID, the account and the region", id)
		case instance.Ended:
			return r, fmt.Errorf("instance %s has been terminated", id)
		case instance.Group == "":
			return r, fmt.Errorf("instance %s is in no Auto Scaling group", id)
		case len(r.Groups) > 0 && !slices.Contains(r.Groups, instance.Group):
			return r, fmt.Errorf("instance %s is in group %q, which you did not name", id, instance.Group)
		default:
			groups = append(groups, instance.Group)
		}
	}
	r.Groups = slices.Compact(slices.Sorted(slices.Values(groups)))
	return r, nil
}

func (r Roll) covers(id string) bool {
	return len(r.Instances) == 0 || slices.Contains(r.Instances, id)
}

func inGroups(instances []fleet.Instance, groups ...string) []fleet.Instance {
	return slices.DeleteFunc(slices.Clone(instances), func(instance fleet.Instance) bool {
		return !slices.Contains(groups, instance.Group)
	})
}

// recorded picks the groups' own, and those detached from them.
// The names stay out of the filter, where * and ? are wildcards.
func (r Roll) recorded(ctx context.Context, keep func(fleet.Instance) bool) ([]fleet.Instance, error) {
	all, err := r.Fleet.Recorded(ctx)
	found := inGroups(inOrder(all), r.Groups...)
	for _, group := range r.Groups {
		// A mistyped name must not pass for a group with nothing to do.
		if err == nil && len(inGroups(found, group)) == 0 {
			_, err = r.describe(ctx, group)
		}
	}
	return slices.DeleteFunc(found, func(instance fleet.Instance) bool {
		return !keep(instance) || !r.covers(instance.ID)
	}), err
}

func (r Roll) describe(ctx context.Context, name string) (fleet.Group, error) {
	groups, err := r.Fleet.Groups(ctx, []string{name})
	group, exists := groups[name]
	if err == nil && !exists {
		err = noSuchGroup(name)
	}
	return group, err
}

func noSuchGroup(name string) error {
	return fmt.Errorf("there is no Auto Scaling group %q: check the name, the account and the region", name)
}

func inOrder(instances map[string]fleet.Instance) []fleet.Instance {
	return slices.SortedFunc(maps.Values(instances), func(a, b fleet.Instance) int {
		return cmp.Or(a.Launched.Compare(b.Launched), cmp.Compare(a.ID, b.ID))
	})
}
