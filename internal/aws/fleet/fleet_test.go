package fleet

import (
	"fmt"
	"slices"
	"testing"

	"github.com/lifeboat-k8s/lifeboat/internal/roll"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

func TestLargeRequestsAreSplitAndPaged(t *testing.T) {
	aws := cloud.Start(func(string) {})
	defer aws.Close()
	var groups, ids []string
	for i := range maxFilterValues + 1 {
		name := fmt.Sprintf("group-%d", i)
		aws.AddGroup(cloud.Group{Name: name})
		groups, ids = append(groups, name), append(ids, aws.Launch(name))
	}
	aws.Deregister(ids[1:]...)
	fleet := New(aws.Config())

	if found, err := fleet.Instances(t.Context(), append(ids, "i-unknown")); err != nil ||
		len(found) != len(ids) || found[ids[7]].Group != "group-7" {
		t.Errorf("found %d of %d instances, with error %v", len(found), len(ids), err)
	}
	found, err := fleet.Groups(t.Context(), groups)
	if err != nil || len(found) != len(groups) || len(found["group-0"].Those(roll.State.Ends)) > 0 ||
		!slices.Equal(found["group-200"].Those(roll.State.Ends), ids[200:]) {
		t.Errorf("found %d of %d groups, with error %v", len(found), len(groups), err)
	}
	// Asked with no filter, AWS would describe the whole account.
	if found, err := fleet.Groups(t.Context(), nil); err != nil || len(found) > 0 {
		t.Errorf("found %d groups for no name, with error %v", len(found), err)
	}
}
