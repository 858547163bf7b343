package e2e

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

func requesting(cpu, memory string) adjustment {
	return func(spec *appsv1.DeploymentSpec) {
		spec.Template.Spec.Containers[0].Resources.Requests = corev1.ResourceList{
			"cpu": resource.MustParse(cpu), "memory": resource.MustParse(memory),
		}
	}
}

func (s *scene) populateWithBigPod() (leaving []string) {
	s.t.Helper()
	leaving = s.launch(s.Name, 1)
	s.must(s.Deploy(s.t.Context(), lab.Workload{Name: "big", Adjust: requesting("2", "20Gi")},
		lab.Workload{Name: "web", Replicas: 2}))
	return leaving
}

// addHalfFullNodes leaves 12Gi on each of two nodes: enough in sum for a pod of 20Gi, but not on either.
func (s *scene) addHalfFullNodes() {
	s.t.Helper()
	s.launch(s.Name, 2)
	s.must(s.Deploy(s.t.Context(), lab.Workload{Name: "resident", Replicas: 2, Adjust: requesting("1", "20Gi")}))
}

func TestLeavingInstanceIsTaggedWithItsReservationAndItsPodsNeeds(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populateWithBigPod()
	s.addDaemonSet(lab.Workload{Name: "agent"})
	s.launch(s.Name, 1)
	s.await("the second agent to serve", func() bool {
		return s.AwaitWhole(t.Context()) == nil && len(s.podsOf("agent")) == 2
	})
	s.startFunctions()

	s.Cloud.Interrupt(leaving[0], 2*time.Minute)
	s.awaitIdle()
	// This finds the node empty.
	s.Cloud.ScaleIn(leaving...)
	s.awaitRetired(leaving...)
	s.awaitIdle()

	s.expectTags(leaving[0], "lifeboat:reserved-", byDefault)
	s.expectTags(leaving[0], "lifeboat:needs-", recorded{"cpu": "2500m", "memory": "22Gi", "pods": "3"})
	s.awaitLog(
		`level=INFO msg="the pods will fit".*need="cpu=2500m, memory=22Gi, pods=3" ` +
			`free="cpu=7750m, memory=31Gi, pods=109" nodesRead=1 remainingNodes=1`)
}

func TestFailingTagsHoldUpNoDrainAndAreTriedAgain(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web"}, lab.Workload{Name: "slow", Shutdown: 20 * time.Second})
	s.Cloud.SetFailing("CreateTags", true)
	await := byHook(s, leaving...)
	s.await("one pod to be gone", func() bool { return len(s.podsOn(leaving[0])) < 2 })

	s.Cloud.SetFailing("CreateTags", false)

	await()
	s.expectNoDip()
	s.expectTags(leaving[0], "lifeboat:needs-", recorded{"cpu": "500m", "memory": "2Gi", "pods": "2"})
}

func TestDrainWarnsOfAPodThatWillNotFit(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.populateWithBigPod()
		s.addHalfFullNodes()
		s.watch()

		await := drive(s, leaving...)

		s.awaitLog(`(level=WARN.*|Warning: )1 of the 3 pods will not fit on the remaining nodes, ` + s.Name + `/big-`)
		// The scheduler agrees.
		s.await("the small pods to have moved", func() bool { return len(s.podsOn(leaving[0])) == 1 })
		if big := s.podsOf("big"); len(big) != 2 || big[0].Spec.NodeName != "" && big[1].Spec.NodeName != "" {
			s.t.Errorf("the big pod's replacement is not waiting for a node")
		}
		s.launch(s.Name, 1)
		await()
		s.expectNoDip()
	})
}

// printedRoom is part of the JSON output, of which later releases keep every field.
type printedRoom struct {
	Fits      bool          `json:"fits"`
	Need      printedAmount `json:"need"`
	Free      printedAmount `json:"free"`
	Nodes     int           `json:"nodes"`
	NodesRead int           `json:"nodesRead"`
	RivalPods int           `json:"rivalPods"`
	Unplaced  []string      `json:"unplaced"`
}

type printedAmount struct {
	CPU    string `json:"cpu"`
	Memory string `json:"memory"`
	Pods   int    `json:"pods"`
}

func (s *scene) forecast(leaving []string) printedRoom {
	s.t.Helper()
	var report struct {
		Room printedRoom `json:"room"`
	}
	s.must(json.Unmarshal([]byte(s.drain(leaving, "--dry-run", "-o=json").expectExit(0).stdout.String()), &report))
	return report.Room
}

func TestDryRunComparesThePodsWithTheRoomThatTheyCouldUse(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populateWithBigPod()
	s.addHalfFullNodes()
	empty := s.launch(s.Name, 2)
	s.kubectl("taint", "node", lab.NodeName(empty[0]), "dedicated=other:NoSchedule")
	s.kubectl("cordon", lab.NodeName(empty[1]))

	want := printedRoom{
		Need: printedAmount{"2500m", "22Gi", 3}, Free: printedAmount{"14", "24Gi", 218}, Nodes: 2, NodesRead: 2,
		Unplaced: []string{s.Name + "/" + s.podsOf("big")[0].Name},
	}
	if diff := cmp.Diff(want, s.forecast(leaving)); diff != "" {
		t.Error(diff)
	}
	s.drain(leaving, "--dry-run").expectExit(0, "need: cpu 2500m, memory 22Gi, pods 3", "cpu 14, memory 24Gi",
		"Warning: these pods will not fit, unless nodes are added:\n  "+want.Unplaced[0])
	s.dryRun(leaving).says(0, "No workload will dip").
		says(1, `/big-\S+ +blocked +no other node has room`).says(2, " surge ")
	s.drain(leaving, "--dry-run", "--evict-after-timeout").
		expectExit(0, "/big: 1 of its 1 Ready pods will be evicted first")

	s.kubectl("uncordon", lab.NodeName(empty[1]))
	output := s.drain(leaving, "--dry-run").expectExit(0, "cpu 22, memory 56Gi", "No workload will dip").output()
	if strings.Contains(output, "Warning") || !s.forecast(leaving).Fits {
		t.Errorf("with an empty node, it says:\n%s", output)
	}
}

func TestForecastCountsOtherLeavingNodesAndNoClosedOne(t *testing.T) {
	s := newSoleScene(t, lab.Settings{})
	leaving := s.launch(s.Name, 2)
	s.must(s.Deploy(t.Context(), lab.Workload{Name: "big", Replicas: 2, Adjust: requesting("1", "20Gi")}))
	s.launch(s.Name, 1)
	s.must(s.Deploy(t.Context(), lab.Workload{Name: "resident"}))

	alone := s.forecast(leaving[:1])
	s.kubectl("label", "node", lab.NodeName(leaving[1]), "lifeboat/leaving=waiting")
	rivalled := s.forecast(leaving[:1])
	if !alone.Fits || rivalled.Fits || rivalled.RivalPods != 1 {
		t.Errorf("alone: %+v; with another node leaving: %+v", alone, rivalled)
	}

	more := nodeNames(s.launch(s.Name, 34))
	s.kubectl(append([]string{"cordon"}, more...)...)
	if diff := cmp.Diff(rivalled, s.forecast(leaving[:1])); diff != "" {
		t.Error(diff)
	}

	s.kubectl(append([]string{"uncordon"}, more...)...)
	if got := s.forecast(leaving); !got.Fits || got.Nodes != 35 || got.NodesRead != 35 {
		t.Errorf("with 35 open nodes: %+v", got)
	}
	s.kubectl("delete", "nodes", "--selector=lab/site="+s.Name, "--wait=false")
}
