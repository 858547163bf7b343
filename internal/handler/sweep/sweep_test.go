package sweep

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/metrics"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/roll"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/handlertest"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

type world struct {
	*handlertest.World
	t *testing.T
}

func newWorld(t *testing.T) world {
	t.Helper()
	t.Parallel()
	return world{handlertest.New(t), t}
}

func (w world) handler() *Handler {
	return &Handler{
		Config: w.Config, Fleet: w.Fleet, Clusters: w.Clusters, Jobs: w.Jobs, Account: w.Cloud.Config(),
		Metrics: metrics.New(nil, topology.Unnamed), Log: w.Log,
	}
}

// sweep begins cold, as a function may at any time.
func (w world) sweep() error { return w.handler().Handle(w.t.Context()) }

func (w world) marked(group string, change mark.Mark) (instance string) {
	instance = w.Launch(group)
	w.Cluster.ChangeNode(cloud.Hostname(instance), change)
	return instance
}

func (w world) makeDue(instance string) {
	w.t.Helper()
	described, err := w.Fleet.Instances(w.t.Context(), []string{instance})
	w.Must(err)
	w.Must(w.Fleet.Record(w.t.Context(), []fleet.Instance{described[instance]}, func(r roll.Record) roll.Record {
		r.Due = roll.Due{Cause: terms.Roll, Since: time.Now()}
		return r
	}))
}

func TestHookWhoseEventWasLostGetsAJob(t *testing.T) {
	w := newWorld(t)
	ours, theirs := w.Launch(handlertest.Workers), w.Launch(handlertest.Unmanaged)
	w.Cloud.ScaleIn(ours, theirs)

	w.Must(w.sweep())

	if jobs := w.Queued(); len(jobs) != 1 || jobs[ours].Hook == nil {
		t.Errorf("got the jobs %+v, want one for %s", jobs, ours)
	}
	if !w.Node(ours).Spec.Unschedulable || w.Node(theirs).Spec.Unschedulable {
		t.Error("want the node of lifeboat's instance cordoned, and no other")
	}
}

func TestLostHookOfARootVolumesReplacementGetsAJob(t *testing.T) {
	w := newWorld(t)
	instance := w.Launch(handlertest.Workers)
	w.Cloud.ReplaceRootVolume(instance)

	w.Must(w.sweep())

	if jobs := w.Queued(); jobs[instance].Hook == nil || !w.Node(instance).Spec.Unschedulable {
		t.Errorf("got the jobs %+v", jobs)
	}
}

func TestNodeThatAnEarlierReleaseAssistedGetsAJobForItsPods(t *testing.T) {
	w := newWorld(t)
	instance := w.marked(handlertest.Workers, func(node *corev1.Node) { node.Labels["lifeboat/leaving"] = "assisted" })

	w.Must(w.sweep())

	if j := w.Queued()[""]; !j.IsHeld() || j.Node != cloud.Hostname(instance) {
		t.Errorf("got the job %+v", j)
	}
}

func TestLostHookGetsItsJobAlthoughTheClusterIsDown(t *testing.T) {
	w := newWorld(t)
	instance := w.Launch(handlertest.Workers)
	w.Cloud.ScaleIn(instance)
	w.Cluster.SetDown(true)

	err := w.sweep()

	if err == nil || !strings.Contains(err.Error(), "the API server is down") || w.Queued()[instance].Hook == nil {
		t.Errorf("got %v, want the cause and a job", err)
	}
}

func TestOnlyMarksThatNoDrainNeedsAreTakenOff(t *testing.T) {
	w := newWorld(t)
	past, future := time.Now().Add(-time.Minute), time.Now().Add(time.Hour)
	ours, terminating := handlertest.Workers, w.marked(handlertest.Workers, mark.Cordon(mark.Draining, past))
	w.Cloud.Deregister(terminating)
	cases := map[string]struct {
		instance         string
		marked, cordoned bool
	}{
		"a notice that came to nothing":  {w.marked(ours, mark.Cordon(mark.Draining, past)), false, false},
		"a recent notice":                {w.marked(ours, mark.Cordon(mark.Draining, future)), true, true},
		"an instance that is leaving":    {terminating, true, true},
		"a command that was killed":      {w.marked(ours, mark.CordonByHand(mark.Draining, nil, past)), false, true},
		"a command that is running":      {w.marked(ours, mark.CordonByHand(mark.Draining, nil, future)), true, true},
		"an instance of another's group": {w.marked(handlertest.Unmanaged, mark.Cordon(mark.Draining, past)), true, true},
	}

	w.Must(w.sweep())

	for name, c := range cases {
		if node := w.Node(c.instance); !mark.IsFree(node) != c.marked || node.Spec.Unschedulable != c.cordoned {
			t.Errorf("after %s, the node is %q, and cordoned is %v", name, mark.StageOf(node), node.Spec.Unschedulable)
		}
	}
}

func TestOnlyTheNodeOfATerminatedInstanceIsPutOutOfService(t *testing.T) {
	w := newWorld(t)
	terminated, stopped := w.Launch(handlertest.Workers), w.Launch(handlertest.Workers)
	theirs := w.Launch(handlertest.Unmanaged)
	w.Cloud.Reclaim(terminated)
	w.Cloud.Reclaim(theirs)
	w.Cloud.StopInstance(stopped)

	w.Must(w.sweep())

	isOutOfService := func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeOutOfService }
	for instance, want := range map[string]bool{terminated: true, stopped: false, theirs: false} {
		if taints := w.Node(instance).Spec.Taints; slices.ContainsFunc(taints, isOutOfService) != want {
			t.Errorf("%s has the taints %v", instance, taints)
		}
	}
}

func TestDueInstanceIsDrainedOnlyOnceItsReplacementIsANode(t *testing.T) {
	w := newWorld(t)
	old, launched := w.Launch(handlertest.Workers), make(chan string, 1)
	w.Cloud.Replenish(handlertest.Workers, func(instance string) { launched <- instance })
	w.makeDue(old)

	w.Must(w.sweep())
	if w.Cloud.Instance(old).DetachedAt.IsZero() {
		t.Fatal("the instance was not detached")
	}
	w.Cloud.Skip(time.Minute)
	replacement := <-launched
	w.Must(w.sweep())
	if jobs := w.Queued(); len(jobs) > 0 {
		t.Errorf("got the jobs %+v before the replacement had joined", jobs)
	}

	w.Cluster.AddNode(cloud.Hostname(replacement), replacement)
	w.Must(w.sweep())
	if j := w.Queued()[old]; !j.Entries.HasPlan() || j.Node != w.Node(old).Name {
		t.Errorf("got %+v, want a planned drain", j)
	}
}

func TestPausedGroupAdmitsNoInstance(t *testing.T) {
	w := newWorld(t)
	instance := w.Launch(handlertest.Workers)
	w.makeDue(instance)
	w.Cloud.UpdateGroup(handlertest.Workers, func(g *cloud.Group) {
		g.OwnTags = map[string]string{topology.PausedTag: "true"}
	})

	w.Must(w.sweep())

	if got := w.Cloud.Instance(instance); !got.DetachedAt.IsZero() || got.Tags[topology.ReplacingTag] != "" {
		t.Errorf("got %+v", got)
	}
}

func TestReservationIsRecordedOnceAndASecondSweepWritesNothing(t *testing.T) {
	w := newWorld(t)
	instance := w.Launch(handlertest.Workers)

	w.Must(w.sweep())
	writes := w.Cluster.Writes() + w.Cloud.Calls("CreateTags")
	w.Must(w.sweep())

	tagged := w.Cloud.Instance(instance).Tags["lifeboat:reserved-memory"]
	if annotated := w.Node(instance).Annotations["lifeboat/reserved-memory"]; tagged == "" || annotated != tagged {
		t.Errorf("the tag is %q, and the annotation %q", tagged, annotated)
	}
	if more := w.Cluster.Writes() + w.Cloud.Calls("CreateTags") - writes; more > 0 {
		t.Errorf("the second sweep made %d writes", more)
	}
}

func TestNodesAreTaintedForAsLongAsTheyAreDue(t *testing.T) {
	w := newWorld(t)
	first, next, current := w.Launch(handlertest.Workers), w.Launch(handlertest.Workers), w.Launch(handlertest.Workers)
	leftOver, theirs := w.marked(handlertest.Workers, mark.SetDue), w.marked(handlertest.Unmanaged, mark.SetDue)
	w.makeDue(first)
	w.makeDue(next)
	expect := func(want map[string]bool) {
		t.Helper()
		for instance, isDue := range want {
			node := w.Node(instance)
			if mark.IsDue(node) != isDue || !isDue && len(node.Spec.Taints)+len(node.Labels[mark.Due]) > 0 {
				t.Errorf("%s has %v and %v, want due to be %v", instance, node.Labels, node.Spec.Taints, isDue)
			}
		}
	}

	w.Must(w.sweep())
	expect(map[string]bool{first: true, next: true, current: false, leftOver: false, theirs: true})

	w.Must(w.Fleet.Cancel(t.Context(), []string{first, next}))
	w.Must(w.sweep())
	expect(map[string]bool{first: false, next: false})
}

func TestWhatADrainNotesAfterItsRollWasCancelledIsCleared(t *testing.T) {
	w := newWorld(t)
	instance := w.marked(handlertest.Workers, mark.NoteMoved([]mark.Moved{{Kind: "Deployment", Name: "web", Ready: 3}}))

	w.Must(w.sweep())

	if node := w.Node(instance); mark.MovedFrom(node) != nil || len(node.Spec.Taints) > 0 {
		t.Errorf("the node still has %v and %v", node.Annotations, node.Spec.Taints)
	}
}

func TestCancelledRollIsHeldUpIfTheGroupRefusesItsInstance(t *testing.T) {
	w := newWorld(t)
	instance := w.Launch(handlertest.Workers)
	suspend := func(on bool) {
		w.Cloud.UpdateGroup(handlertest.Workers, func(g *cloud.Group) { g.LaunchSuspended = on })
	}
	w.makeDue(instance)
	w.Must(w.sweep())
	w.Cloud.Skip(time.Minute)
	w.Must(w.Fleet.Cancel(t.Context(), []string{instance}))
	suspend(true)

	w.Must(w.sweep())
	reason := w.Cloud.Instance(instance).Tags[topology.HeldUpTag]
	if !strings.Contains(reason, "refuses to take it back") {
		t.Errorf("it is held up for %q", reason)
	}

	suspend(false)
	w.Must(w.sweep())
	w.Must(w.sweep())
	if got := w.Cloud.Instance(instance); got.LifecycleState != "InService" || got.Tags[topology.HeldUpTag] != "" {
		t.Errorf("got %+v", got)
	}
}

func TestListedGroupThatATagGivesToAnotherInstallationGetsNoJob(t *testing.T) {
	w := newWorld(t)
	instance := w.Launch(handlertest.Workers)
	w.Cloud.UpdateGroup(handlertest.Workers, func(g *cloud.Group) {
		g.Tags = map[string]string{topology.InstallationTag: "blue"}
	})
	w.Cloud.ScaleIn(instance)
	w.Must(w.sweep())
	if jobs := w.Queued(); len(jobs) > 0 || w.Node(instance).Spec.Unschedulable {
		t.Errorf("got the jobs %+v, or a cordon", jobs)
	}
}

func TestPauseIsWrittenOnTheNodesThatItCoversUntilItEnds(t *testing.T) {
	w := newWorld(t)
	w.Config.Clusters[0].Webhook = true
	ours, theirs := w.Launch(handlertest.Workers), w.Launch(handlertest.Unmanaged)
	expect := func(change error, ofOurs, ofTheirs bool) {
		t.Helper()
		w.Must(errors.Join(change, w.sweep()))
		if a, b := mark.PausesHolds(w.Node(ours)), mark.PausesHolds(w.Node(theirs)); a != ofOurs || b != ofTheirs {
			t.Errorf("got %t and %t", a, b)
		}
	}
	expect(w.Fleet.Pause(t.Context(), handlertest.Unmanaged, true, time.Now()), false, false)
	expect(w.Fleet.Pause(t.Context(), handlertest.Workers, true, time.Now()), true, true)
	expect(w.Fleet.Pause(t.Context(), handlertest.Workers, false, time.Now()), true, false)
	expect(w.Fleet.Resume(t.Context(), handlertest.Workers), false, false)
}
