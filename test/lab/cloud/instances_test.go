package cloud_test

import (
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

func TestAnInstanceThatEndsBetweenPagesHidesNoOther(t *testing.T) {
	c := cloud.Start(func(string) {})
	t.Cleanup(c.Close)
	c.AddGroup(cloud.Group{Name: "g"})
	var launched, listed []string
	for range 12 {
		launched = append(launched, c.Launch("g"))
	}
	client := ec2.NewFromConfig(c.Config())

	pages := ec2.NewDescribeInstancesPaginator(client, &ec2.DescribeInstancesInput{
		Filters: []types.Filter{{Name: new("instance-state-name"), Values: []string{"running"}}},
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for _, reservation := range page.Reservations {
			listed = append(listed, *reservation.Instances[0].InstanceId)
		}
		if _, err := client.TerminateInstances(t.Context(), &ec2.TerminateInstancesInput{InstanceIds: listed}); err != nil {
			t.Fatal(err)
		}
	}

	if !slices.Equal(listed, launched) {
		t.Errorf("listed %v of %v", listed, launched)
	}
}
