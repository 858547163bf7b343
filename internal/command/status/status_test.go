package status

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
	"github.com/lifeboat-k8s/lifeboat/test/simulator"
)

func TestEachKindOfDrainIsShownWithItsPodsNextStep(t *testing.T) {
	now := time.Now()
	past, future := now.Add(-time.Minute), now.Add(time.Hour)
	scaleIn := func(deadline time.Time, paused bool) mark.Mark {
		hook := terms.Entry{Cause: terms.Terminate, Began: past, Notice: terms.Notice{At: past, Deadline: deadline}}
		return func(node *corev1.Node) {
			mark.Cordon(mark.Draining, future)(node)
			mark.Enter(terms.Entries{hook}, 5*time.Minute, now)(node)
			mark.Pause(paused)(node)
		}
	}
	cases := map[string]struct {
		marks mark.Mark
		cause terms.Cause
		next  plan.Verb
	}{
		"by-hand":   {mark.CordonByHand(mark.Draining, nil, future), "manual", plan.Release},
		"abandoned": {mark.CordonByHand(mark.Draining, nil, past), "abandoned", plan.Wait},
		"noticed":   {mark.Cordon(mark.Waiting, future), "notice", plan.Wait},
		"hooked":    {scaleIn(future, false), "terminate", plan.Release},
		"paused":    {scaleIn(future, true), "terminate", plan.Blocked},
		"overdue":   {scaleIn(now, false), "terminate", plan.Delete},
	}
	cluster := simulator.Start(t, simulator.Options{})
	cluster.AddNode("staying", "i-staying")
	for name, c := range cases {
		cluster.AddNode(name, "i-"+name)
		cluster.ChangeNode(name, c.marks)
		cluster.Deploy(name, []string{name, "staying"})
	}
	client, err := kube.NewClient(cluster.Config(), kube.DefaultQPS)
	if err != nil {
		t.Fatal(err)
	}

	drains, err := Drains(t.Context(), client)

	if err != nil || len(drains) != len(cases) || cluster.Writes() > 0 {
		t.Fatalf("got %+v, %v, after %d writes", drains, err, cluster.Writes())
	}
	for _, drain := range drains {
		if want := cases[drain.Node]; drain.Cause != want.cause || len(drain.Pods) != 1 || drain.Pods[0].Next != want.next {
			t.Errorf("got %+v, want %s and %s", drain, want.cause, want.next)
		}
	}
}

func TestNodeInLineIsShownWithHowManyAreAhead(t *testing.T) {
	now, cluster := time.Now(), simulator.Start(t, simulator.Options{})
	hook := terms.Entry{Cause: terms.Terminate, Began: now, Notice: terms.Notice{At: now, Deadline: now.Add(time.Hour)}}
	for i := range snapshot.NodesAtOnce + 1 {
		name := fmt.Sprintf("node-%03d", i)
		cluster.AddNode(name, "i-"+name)
		if cluster.ChangeNode(name, mark.Cordon(mark.Draining, now.Add(time.Hour))); i > 0 {
			cluster.ChangeNode(name, mark.Enter(terms.Entries{hook}, time.Minute, now))
		}
	}
	cluster.Deploy("web", []string{"node-000"})
	client, err := kube.NewClient(cluster.Config(), kube.DefaultQPS)
	if err != nil {
		t.Fatal(err)
	}

	drains, err := Drains(t.Context(), client)

	if err != nil || drains[0].NodesAhead != snapshot.NodesAtOnce || drains[1].NodesAhead != 0 ||
		drains[0].Pods[0].Reason != "its node waits in line" {
		t.Errorf("got %+v, %v", drains[:2], err)
	}
}
