package fleet

import (
	"fmt"
	"testing"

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

	if found, err := fleet.Instances(t.Context(), append(ids, "i-unknown")); err != nil || len(found) != len(ids) || found[ids[7]].Group != "group-7" {
		t.Errorf("found %d of %d instances, with error %v", len(found), len(ids), err)
	}
	if leaving, err := fleet.Terminating(t.Context(), groups); err != nil || len(leaving) != len(ids)-1 {
		t.Errorf("found %d of %d terminating instances, with error %v", len(leaving), len(ids)-1, err)
	}
	// Asked with no filter, AWS would describe the whole account.
	if leaving, err := fleet.Terminating(t.Context(), nil); err != nil || len(leaving) > 0 {
		t.Errorf("found %d instances in no group, with error %v", len(leaving), err)
	}
}
