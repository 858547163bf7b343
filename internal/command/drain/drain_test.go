package drain

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/test/simulator"
)

var both = Targets{Names: []string{"a", "b"}}

type silence struct{}

func (silence) Update(Node) {}
func (silence) Note(string) {}

// A scene has one pod of web on each of the nodes a and b, and the empty node c.
type scene struct {
	Command
	*simulator.Cluster
	t *testing.T
}

func inScene(t *testing.T, options simulator.Options, test func(scene)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		cluster := simulator.Start(t, options)
		for _, name := range []string{"a", "b", "c"} {
			cluster.AddNode(name, "i-"+name)
		}
		cluster.Deploy("web", both.Names)
		client, err := kube.NewClient(cluster.Config(), kube.DefaultQPS)
		if err != nil {
			t.Fatal(err)
		}
		test(scene{Command{Client: client, Policy: plan.Policy{SurgeTimeout: time.Minute}, Observer: silence{}}, cluster, t})
	})
}

func (s scene) expectError(err error, text string) {
	s.t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		s.t.Errorf("got the error %v, want %q", err, text)
	}
}

func (s scene) expectNoWrite() {
	s.t.Helper()
	if writes := s.Writes(); writes > 0 {
		s.t.Errorf("got %d writes", writes)
	}
}

// expectEnd checks each node's report, that no mark but a cordon is left, and that web never dipped.
func (s scene) expectEnd(report Report, state State, result Result) {
	s.t.Helper()
	if len(report.Nodes) != len(both.Names) {
		s.t.Fatalf("got %+v", report)
	}
	for _, reported := range report.Nodes {
		node, left := s.Node(reported.Name), s.Pods(simulator.On(reported.Name))
		if reported.State != state || reported.Count(Has(result)) != 1 || (len(left) == 0) != (result == Surged) {
			s.t.Errorf("got %+v and %d pods, want %s and %s", reported, len(left), state, result)
		}
		if node.Spec.Unschedulable != (state != Reopened) || !mark.IsFree(node) || len(node.Annotations) > 0 {
			s.t.Errorf("node %s is left as %+v, %+v", node.Name, node.ObjectMeta, node.Spec)
		}
	}
	if record := s.RecordOf("web"); record.LeastReady < 2 || len(s.Pods(simulator.IsReleased)) > 0 {
		s.t.Errorf("web dipped, or has a released pod: %+v", record)
	}
}

func TestDrainSurgesEachPodOnceWithAnyNumberOfWorkers(t *testing.T) {
	for _, workers := range []int{0, 1} {
		inScene(t, simulator.Options{}, func(s scene) {
			s.Workers = workers

			report, err := s.Drain(s.t.Context(), both)

			s.expectError(err, "")
			s.expectEnd(report, Drained, Surged)
			if created := s.RecordOf("web").Created; created != 2 {
				s.t.Errorf("%d pods were created with %d workers", created, workers)
			}
		})
	}
}

func TestDryRunSaysWhatWouldHappenAndWritesNothing(t *testing.T) {
	inScene(t, simulator.Options{}, func(s scene) {
		s.Deploy("db", []string{"a"}, func(spec *appsv1.DeploymentSpec) {
			spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
		})

		report, err := s.DryRun(s.t.Context(), both)

		s.expectError(err, "")
		s.expectNoWrite()
		var decisions []plan.Action
		for _, pod := range report.Nodes[0].Pods {
			decisions = append(decisions, pod.Decision)
		}
		dip := plan.Dip{Namespace: simulator.Namespace, Kind: "Deployment", Name: "db", Ready: 1, Evicted: 1, AtOnce: 1}
		if !slices.Equal(decisions, []plan.Action{plan.ToEvict, plan.ToSurge}) ||
			!slices.Equal(report.Dips, []plan.Dip{dip}) {
			s.t.Errorf("got %+v", report)
		}
	})
}

func TestDrainThatCouldNotFinishDoesNotStart(t *testing.T) {
	inScene(t, simulator.Options{}, func(s scene) {
		_, err := s.Drain(s.t.Context(), Targets{Names: []string{"a", "z"}})
		s.expectError(err, `none named "z"`)
		_, err = s.Drain(s.t.Context(), Targets{Selector: "pool=none"})
		s.expectError(err, `no node matches the selector "pool=none"`)

		s.Deploy("cache", []string{"b"}, func(spec *appsv1.DeploymentSpec) {
			scratch := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
			spec.Template.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: scratch}}
		})
		_, err = s.Drain(s.t.Context(), both)
		s.expectError(err, "pass --delete-emptydir-data")
		s.expectNoWrite()
	})
	inScene(t, simulator.Options{Forbidden: "patch"}, func(s scene) {
		_, err := s.Drain(s.t.Context(), both)
		s.expectError(err, "you lack the cluster-wide right to patch")
		s.expectNoWrite()
	})
}

func TestDrainWithNoRoomGivesUpAndUndoReopensItsNodes(t *testing.T) {
	inScene(t, simulator.Options{Room: new(0)}, func(s scene) {
		report, err := s.Drain(s.t.Context(), both)
		s.expectError(err, "not finished on 2 of 2 nodes")
		s.expectEnd(report, Incomplete, Remaining)

		report, err = s.Undo(s.t.Context(), both.Names)
		s.expectError(err, "")
		s.expectEnd(report, Reopened, Remaining)
	})
}

func TestInterruptedDrainGivesItsPodsBack(t *testing.T) {
	inScene(t, simulator.Options{Room: new(0)}, func(s scene) {
		ctx, interrupt := context.WithCancel(s.t.Context())
		time.AfterFunc(10*time.Second, interrupt)

		report, err := s.Drain(ctx, both)

		s.expectError(err, context.Canceled.Error())
		s.expectEnd(report, Incomplete, Remaining)
		if record := s.RecordOf("web"); record.MostReleased != 1 {
			s.t.Errorf("got %+v, want one pod released at the time", record)
		}
	})
}

func TestUndoOfAllSettlesWhatALostDrainLeftAndKeepsAnOperatorsCordon(t *testing.T) {
	inScene(t, simulator.Options{Room: new(0)}, func(s scene) {
		s.ChangeNode("c", func(node *corev1.Node) { node.Spec.Unschedulable = true })
		ctx, interrupt := context.WithCancel(s.t.Context())
		time.AfterFunc(10*time.Second, func() { s.SetDown(true); interrupt() })
		_, err := s.Drain(ctx, both)
		s.expectError(err, "could not be settled")
		s.SetDown(false)

		report, err := s.Undo(s.t.Context(), nil)

		s.expectError(err, "")
		s.expectEnd(report, Reopened, Remaining)
		if !s.Node("c").Spec.Unschedulable {
			s.t.Error("the operator's own cordon is gone")
		}
	})
}

func TestDrainKeepsToMaxSurgeHoweverLateItsOwnCordonsShow(t *testing.T) {
	for seed := range uint64(20) {
		options := simulator.Options{Seed: seed, Latency: 20 * time.Millisecond, WatchLag: 30 * time.Millisecond}
		inScene(t, options, func(s scene) {
			_, err := s.Drain(s.t.Context(), both)

			s.expectError(err, "")
			if record := s.RecordOf("web"); record.MostReleased != 1 {
				s.t.Errorf("seed %d: got %+v, want one pod released at a time", seed, record)
			}
		})
	}
}
