package e2e

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

// recorded is what tags or annotations say, without their prefix. The keys are a stored format.
type recorded map[string]string

func reservation(profile, field, cpu, memory, storage string) recorded {
	return recorded{"profile": profile, "field": field, "cpu": cpu, "memory": memory, "ephemeral-storage": storage}
}

// byDefault is what the lab's m5.2xlarge gets with no settings.
var byDefault = reservation("openshift", "systemReserved", "500m", "2Gi", "1Gi")

func under(prefix string, all map[string]string) recorded {
	found := recorded{}
	for key, value := range all {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			found[rest] = value
		}
	}
	return found
}

func (s *scene) expectTags(instance, prefix string, want recorded) {
	s.t.Helper()
	if got := under(prefix, s.Cloud.Instance(instance).Tags); !maps.Equal(got, want) {
		s.t.Errorf("the tags %s* of %s are %v, want %v", prefix, instance, got, want)
	}
}

func (s *scene) expectAnnotations(instance string, want recorded) {
	s.t.Helper()
	if got := under("lifeboat/reserved-", s.node(instance).Annotations); !maps.Equal(got, want) {
		s.t.Errorf("the node of %s is annotated %v, want %v", instance, got, want)
	}
}

func (s *scene) expectRecorded(instance string, want recorded) {
	s.t.Helper()
	s.expectTags(instance, "lifeboat:reserved-", want)
	s.expectAnnotations(instance, want)
}

func (s *scene) tag(instance, key, value string) {
	s.t.Helper()
	_, err := ec2.NewFromConfig(s.Cloud.Config()).CreateTags(s.t.Context(),
		&ec2.CreateTagsInput{Resources: []string{instance}, Tags: []ec2types.Tag{{Key: &key, Value: &value}}})
	s.must(err)
}

func newLaunchScene(t *testing.T, settings lab.Settings) *scene {
	t.Helper()
	s := newScene(t, settings)
	s.AddLaunchHook(s.Name)
	return s
}

// addGroupOf adds a group that is lifeboat's by its tag, with both hooks.
func (s *scene) addGroupOf(instanceType string, cores int) string {
	name := instanceType + strings.Repeat("-fewer", min(cores, 1))
	s.Cloud.AddGroup(cloud.Group{
		Name: name, InstanceType: instanceType, Cores: cores, Tags: map[string]string{"lifeboat:managed": "true"},
	})
	s.AddHook(name)
	s.AddLaunchHook(name)
	return name
}

func (s *scene) lastAction(instance string) cloud.Action {
	actions := s.Cloud.Instance(instance).Actions
	return actions[len(actions)-1]
}

// awaitContinued also checks that lifeboat ended the wait, rather than a timeout.
func (s *scene) awaitContinued(instances ...string) {
	s.t.Helper()
	for _, instance := range instances {
		s.await("the action of "+instance+" to end", func() bool { return s.lastAction(instance).Result != "" })
		if action := s.lastAction(instance); action.Result != "CONTINUE" || action.LateCalls > 0 {
			s.t.Errorf("the action of %s is %+v, want CONTINUE and no later call", instance, action)
		}
	}
}

// awaitPasses waits until the launch function has looked at its jobs that many more times.
func (s *scene) awaitPasses(passes int) {
	s.t.Helper()
	before := s.Cloud.Queue(s.Launches.URL).Accepted
	s.await("more passes, or the last", func() bool {
		queue := s.Cloud.Queue(s.Launches.URL)
		return queue.Accepted >= before+passes || queue.Accepted > 0 && len(queue.Bodies) == 0
	})
}

func TestLaunchEndsWithTagsAnnotationsAndACompletedHook(t *testing.T) {
	s := newLaunchScene(t, lab.Settings{Cluster: "reservationProfile: eks"})
	want := map[string]recorded{
		s.Cloud.Launch(s.Name):                          reservation("eks", "kubeReserved", "90m", "893Mi", "1Gi"),
		s.Cloud.Launch(s.addGroupOf("m5.large", 0)):     reservation("eks", "kubeReserved", "70m", "574Mi", "1Gi"),
		s.Cloud.Launch(s.addGroupOf("r5.24xlarge", 4)):  reservation("eks", "kubeReserved", "80m", "8362Mi", "1Gi"),
		s.Cloud.Launch(s.addGroupOf("p4d.24xlarge", 0)): reservation("eks", "kubeReserved", "310m", "8362Mi", "1Gi"),
		s.Cloud.Launch(s.addGroupOf("t3.nano", 0)):      reservation("eks", "kubeReserved", "70m", "299Mi", "1Gi"),
	}

	s.startFunctions()

	for instance := range want {
		s.awaitContinued(instance)
		s.expectTags(instance, "lifeboat:reserved-", want[instance])
		s.must(s.Join(t.Context(), instance))
	}
	s.awaitIdle()
	for instance := range want {
		s.expectRecorded(instance, want[instance])
	}
	if writes := s.Cloud.Calls("CreateTags"); writes != len(want) {
		t.Errorf("%d instances took %d writes", len(want), writes)
	}
}

func TestLaunchGoesOnWhateverFailsAndIsRecordedAfterwards(t *testing.T) {
	t.Parallel()
	for name, actions := range map[string][]string{
		"all of EC2":    {"DescribeInstances", "DescribeInstanceTypes", "CreateTags"},
		"the type":      {"DescribeInstanceTypes"},
		"tagging":       {"CreateTags"},
		"the cluster":   {"DescribeCluster"},
		"a new ID lags": nil,
	} {
		t.Run(name, func(t *testing.T) {
			s := newLaunchScene(t, lab.Settings{})
			// Whose the second is, only EC2 can say.
			instances := append(s.launch(s.Name, 1), s.launch(s.addGroupOf("m5.2xlarge", 0), 1)...)
			setFailing := func(failing bool, concealed time.Duration) {
				for _, action := range actions {
					s.Cloud.SetFailing(action, failing)
				}
				for _, instance := range instances {
					if actions == nil {
						s.Cloud.Conceal(instance, concealed)
					}
				}
			}
			setFailing(true, time.Hour)

			s.startFunctions()

			s.awaitContinued(instances...)
			setFailing(false, 0)
			s.awaitIdle()
			s.expectRecorded(instances[0], byDefault)
			s.expectRecorded(instances[1], byDefault)
		})
	}
}

func TestFailedCompletionOfALaunchIsTriedAgain(t *testing.T) {
	s := newLaunchScene(t, lab.Settings{})
	instance := s.launch(s.Name, 1)[0]
	s.Cloud.SetFailing("CompleteLifecycleAction", true)
	s.startFunctions()
	s.awaitLog("could not answer the launch hook")

	s.Cloud.SetFailing("CompleteLifecycleAction", false)

	s.awaitContinued(instance)
}

func TestMachineTooSmallForItsProfileLaunchesWithNoReservation(t *testing.T) {
	s := newScene(t, lab.Settings{})
	instance := s.launch(s.addGroupOf("t3.nano", 0), 1)[0]

	s.startFunctions()

	s.awaitContinued(instance)
	s.awaitIdle()
	s.expectRecorded(instance, reservation("none", "systemReserved", "0", "0", "0"))
	s.awaitLog(`level=WARN msg="no reservation".*t3.nano.*leaves nothing allocatable`)
}

func TestLaunchesThatAreNotOursWriteNothing(t *testing.T) {
	s := newScene(t, lab.Settings{})
	s.Cloud.AddGroup(cloud.Group{Name: "strangers"})
	s.AddLaunchHook("strangers")
	s.Cloud.AddHook(s.Name, cloud.Hook{Launch: true, Name: "install", HeartbeatTimeout: time.Hour})
	instances := append(s.launch("strangers", 1), s.launch(s.Name, 1)...)
	s.watch()

	s.startFunctions()
	s.awaitIdle()

	for _, instance := range instances {
		s.expectUntouched(instance)
		s.expectTags(instance, "lifeboat:", recorded{})
	}
}

func TestWaitForReadyHoldsTheLaunchUntilTheNodeIsReady(t *testing.T) {
	s := newLaunchScene(t, lab.Settings{Cluster: "waitForReady: true"})
	instance := s.Cloud.Launch(s.Name)
	expectHeld := func(while string) {
		t.Helper()
		if action := s.lastAction(instance); action.Result != "" {
			t.Fatalf("the action ended with %q while %s", action.Result, while)
		}
	}
	s.startFunctions()
	s.await("a second heartbeat, or the end", func() bool {
		action := s.lastAction(instance)
		return len(action.Heartbeats) >= 2 || action.Result != ""
	})
	expectHeld("it had no node")

	_, err := s.Client.CoreV1().Nodes().Create(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: lab.NodeName(instance), Annotations: map[string]string{"lab/dead": "true"}},
		Spec:       corev1.NodeSpec{ProviderID: "aws:///us-east-1a/" + instance},
	}, metav1.CreateOptions{})
	s.must(err)
	s.awaitPasses(2)
	expectHeld("its node was not Ready")
	s.expectRecorded(instance, byDefault)

	s.patchNode(instance, `{"metadata": {"annotations": {"lab/dead": null}}}`)
	s.awaitContinued(instance)
	s.awaitIdle()
}

func TestWaitForReadyFindsANodeThatSweepGotToFirst(t *testing.T) {
	s := newLaunchScene(t, lab.Settings{Cluster: "waitForReady: true"})
	instance := s.Cloud.Launch(s.Name)
	s.startFunctions()
	s.awaitPasses(3)

	s.must(s.Join(t.Context(), instance))
	s.must(s.sweep())

	s.awaitContinued(instance)
}

func TestWaitForReadyIsBounded(t *testing.T) {
	t.Parallel()
	for name, unreachable := range map[string]bool{"no node": false, "no cluster": true} {
		t.Run(name, func(t *testing.T) {
			s := newLaunchScene(t, lab.Settings{Top: "readyTimeout: 8s", Cluster: "waitForReady: true"})
			s.Cloud.SetFailing("DescribeCluster", unreachable)
			instance := s.Cloud.Launch(s.Name)

			s.startFunctions()

			s.awaitContinued(instance)
			if held := time.Since(s.lastAction(instance).Began); held < 7*time.Second {
				t.Errorf("it was held for only %s", held)
			}
			s.awaitLog(`level=WARN msg="the launch goes on".*readyTimeout has passed`)
		})
	}
}

func TestLaunchIntoAWarmPoolWaitsForNoNode(t *testing.T) {
	s := newLaunchScene(t, lab.Settings{Cluster: "waitForReady: true"})
	instance := s.Cloud.Warm(s.Name)

	s.startFunctions()

	s.awaitContinued(instance)
	s.awaitIdle()
	s.expectTags(instance, "lifeboat:reserved-", byDefault)
}

// park drains an instance with a pod into the warm pool.
func (s *scene) park(instance string) {
	s.t.Helper()
	s.awaitContinued(instance)
	s.Cloud.Park(instance)
	s.awaitContinued(instance)
	s.awaitIdle()
	if node := s.node(instance); !node.Spec.Unschedulable || !s.isExcluded(instance) {
		s.t.Fatalf("the parked node is open: %v", lab.MarksOf(node))
	}
}

func TestInstanceFromAWarmPoolLosesLifeboatsCordonAndNoOther(t *testing.T) {
	s := newLaunchScene(t, lab.Settings{Cluster: "waitForReady: true"})
	s.startFunctions()
	instance := s.populate(1, 1, lab.Workload{Name: "web"})[0]
	cordoned := s.launch(s.Name, 1)[0]
	s.kubectl("cordon", lab.NodeName(cordoned))
	s.park(instance)
	s.park(cordoned)
	s.expectTags(instance, "lifeboat:needs-", recorded{"cpu": "250m", "memory": "1Gi", "pods": "1"})

	s.Cloud.Unpark(instance)
	s.Cloud.Unpark(cordoned)

	s.awaitContinued(instance, cordoned)
	s.expectOpen(instance)
	s.expectOnlyCordon(cordoned)
	s.expectRecorded(instance, byDefault)
	s.expectTags(instance, "lifeboat:needs-", recorded{"cpu": "0", "memory": "0", "pods": "0"})
	s.expectNoDip()
}

func TestLateLaunchEventReopensNoNodeThatIsLeaving(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		origin string
		leave  func(*scene, string)
	}{
		"parked again":               {"WarmPool", func(s *scene, instance string) { s.Cloud.Park(instance) }},
		"new, and already reclaimed": {"EC2", func(s *scene, instance string) { s.Cloud.Interrupt(instance, 2*time.Minute) }},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, lab.Settings{})
			launched := time.Now()
			instance := s.launch(s.Name, 1)[0]
			tc.leave(s, instance)
			s.startFunctions()
			s.awaitIdle()

			body := s.restamped("launch-hook.json", instance, launched).Records[0].Body
			s.send(s.Events.URL, strings.Replace(body, `"Origin":"EC2"`, `"Origin":"`+tc.origin+`"`, 1))
			s.awaitIdle()

			s.expectRecorded(instance, byDefault)
			if !s.node(instance).Spec.Unschedulable {
				t.Error("the node was uncordoned")
			}
		})
	}
}

func TestReplayDealsWithALaunch(t *testing.T) {
	s := newScene(t, lab.Settings{})
	instance := s.launch(s.addGroupOf("m5.2xlarge", 0), 1)[0]

	if output, err := s.replay(nil, s.restamp("launch-hook.json", instance, time.Now())); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	if result := s.lastAction(instance).Result; result != "CONTINUE" {
		t.Errorf("the action ended with %q", result)
	}
	s.expectRecorded(instance, byDefault)
}
