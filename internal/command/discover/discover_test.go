package discover

import (
	"slices"
	"strings"
	"testing"

	"github.com/lifeboat-k8s/lifeboat/test/handlertest"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

func TestGroupsAreFoundByTheirNodesOrTheirTag(t *testing.T) {
	w := handlertest.New(t)
	client, err := w.Clusters.Get(t.Context(), "prod")
	w.Must(err)
	if _, err := ByNodes(t.Context(), w.Fleet, client); err == nil || !strings.Contains(err.Error(), "AWS_REGION") {
		t.Errorf("got %v for a cluster with no nodes here", err)
	}
	owned := map[string]string{"kubernetes.io/cluster/prod": "owned"}
	w.Cloud.AddGroup(cloud.Group{Name: "empty", Tags: owned})
	w.Cloud.AddGroup(cloud.Group{Name: "tagged", Tags: owned})
	w.Launch("tagged")
	w.Launch(handlertest.Workers)
	w.Cloud.Launch(handlertest.Unmanaged)

	cluster, err := ByNodes(t.Context(), w.Fleet, client)

	var names []string
	for _, group := range cluster.Groups {
		names = append(names, group.Name)
	}
	if err != nil || cluster.Name != "prod" || !slices.Equal(names, []string{"empty", "tagged", handlertest.Workers}) {
		t.Errorf("got %s with %v, %v", cluster.Name, names, err)
	}
}
