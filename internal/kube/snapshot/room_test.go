package snapshot

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/test/simulator"
)

func TestEstimateReadsALargeClusterWholeOnlyIfASampleHasNoRoom(t *testing.T) {
	const staying = 80
	for name, tc := range map[string]struct{ podsPerNode, moving, read, unplaced int }{
		"the sample has room":    {110, 40, sampleSize, 0},
		"only all nodes have it": {1, 40, staying, 0},
		"not even they":          {1, staying + 2, staying, 2},
	} {
		cluster := simulator.Start(t, simulator.Options{})
		cluster.AddNode("leaving", "i-leaving")
		for i := range staying {
			cluster.AddNode(fmt.Sprint(i), fmt.Sprint("i-", i))
			cluster.ChangeNode(fmt.Sprint(i), func(node *corev1.Node) {
				node.Status.Allocatable["pods"] = *resource.NewQuantity(int64(tc.podsPerNode), resource.DecimalSI)
			})
		}
		for i := range tc.moving {
			cluster.Deploy(fmt.Sprint("web-", i), []string{"leaving"})
		}
		client, err := kube.NewClient(cluster.Config(), kube.DefaultQPS)
		if err != nil {
			t.Fatal(err)
		}
		move := Move{Nodes: []string{"leaving"}, Pods: cluster.Pods(simulator.On("leaving")), Began: time.Now()}
		room, err := EstimateRoom(t.Context(), client, move)
		if err != nil || room.Nodes != staying || room.NodesRead != tc.read || len(room.Unplaced) != tc.unplaced {
			t.Errorf("%s: got %+v, %v", name, room, err)
		}
	}
}
