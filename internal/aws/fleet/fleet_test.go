package fleet

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"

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

func startCloud(t *testing.T) (*cloud.Cloud, *Fleet) {
	t.Helper()
	aws := cloud.Start(func(string) {})
	t.Cleanup(aws.Close)
	aws.AddGroup(cloud.Group{Name: "g"})
	return aws, New(aws.Config())
}

func TestInstanceIsNotCalledUnmanagedWhileItsGroupCannotBeRead(t *testing.T) {
	aws, fleet := startCloud(t)
	id := aws.Launch("g")
	aws.SetFailing("DescribeAutoScalingGroups", true)
	if found, err := fleet.Instances(t.Context(), []string{id}); err == nil || len(found) > 0 {
		t.Errorf("got %v, %v", found, err)
	}
	if found, err := New(aws.Config(), "g").Instances(t.Context(), []string{id}); err != nil || len(found) != 1 {
		t.Errorf("in a listed group: got %v, %v", found, err)
	}
}

func TestInstancesThatHaveLeftDoNotKeepAnotherFromBeingDetached(t *testing.T) {
	aws, fleet := startCloud(t)
	ids := []string{aws.Launch("g"), aws.Launch("g"), aws.Launch("g")}
	aws.Reclaim(ids[0])
	aws.Reclaim(ids[1])
	if err := fleet.Detach(t.Context(), "g", ids); err != nil || aws.Instance(ids[2]).DetachedAt.IsZero() {
		t.Errorf("the third was not detached: %v", err)
	}
}

func TestDelayIsTheClustersLongestOrElseWhatAWSAdvises(t *testing.T) {
	aws, fleet := startCloud(t)
	add := func(kind, key, value string, seconds time.Duration) {
		aws.AddTargetGroup(cloud.TargetGroup{
			Name: fmt.Sprint(value, seconds), Type: kind, Tags: map[string]string{key: value},
			DeregistrationDelay: seconds * time.Second,
		})
	}
	for i := range time.Duration(25) {
		add("instance", "elbv2.k8s.aws/cluster", "others", 1000+i)
	}
	add("instance", "elbv2.k8s.aws/cluster", "blue", 40)
	add("instance", "kubernetes.io/cluster/blue", "owned", 60)
	add("ip", "elbv2.k8s.aws/cluster", "blue", 300)
	add("ip", "elbv2.k8s.aws/cluster", "pods-only", 300)
	for cluster, want := range map[string]time.Duration{"blue": 60, "pods-only": 15, "classic": 120} {
		if got, err := fleet.DeregistrationDelay(t.Context(), cluster); got != want*time.Second || err != nil {
			t.Errorf("%s: got %v, %v", cluster, got, err)
		}
	}
	aws.SetFailing("DescribeTags", true)
	if got, err := fleet.DeregistrationDelay(t.Context(), "others"); got != 2*time.Minute || err == nil {
		t.Errorf("with no answer: got %v, %v", got, err)
	}
}

func TestRemovingTheLaunchHookLosesNoInstanceThatWaitsInIt(t *testing.T) {
	aws, fleet := startCloud(t)
	aws.AddHook("g", cloud.Hook{Launch: true, Name: topology.LaunchHook, HeartbeatTimeout: time.Hour})
	ids := []string{aws.Launch("g"), aws.Warm("g")}
	groups, err := fleet.Groups(t.Context(), []string{"g"})
	if err != nil {
		t.Fatal(err)
	}

	aws.SetFailing("CompleteLifecycleAction", true)
	if err := fleet.RemoveLaunchHook(t.Context(), groups["g"]); err == nil || aws.Group("g").LaunchSuspended {
		t.Errorf("after a failure, got %v and %+v", err, aws.Group("g"))
	}
	aws.SetFailing("CompleteLifecycleAction", false)
	err = fleet.RemoveLaunchHook(t.Context(), groups["g"])

	if hooks, _ := fleet.Hooks(t.Context(), "g"); err != nil || len(hooks) > 0 || aws.Group("g").LaunchSuspended {
		t.Errorf("got %v and %+v", err, aws.Group("g"))
	}
	for _, id := range ids {
		if got := aws.Instance(id); got.Actions[0].Result != "CONTINUE" || !got.Terminated.IsZero() {
			t.Errorf("got %+v", got)
		}
	}
}
