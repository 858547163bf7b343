package e2e

import (
	"testing"
	"time"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

const newImage = `{"template": {"metadata": {"annotations": {"version": "2", "lab/startup": "6s"}}}}`

func (s *scene) awaitRelease(count int) {
	s.t.Helper()
	s.await("a release", func() bool { return len(s.released()) == count })
}

func TestDeploymentThatIsShortOfPodsKeepsThoseItHas(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		nodes := s.populate(2, 1, lab.Workload{Name: "web", Replicas: 2, Budget: minAvailable(1)})
		s.makeUnready(s.podsOn(nodes[1])[0].Name)
		s.watch()

		drive(s, nodes[0])()

		if report := s.report(); report.Lowest["web"] != 1 || len(report.Stops) != 1 {
			s.t.Errorf("web was down to %d Ready pods, and %d were stopped; want 1 and 1",
				report.Lowest["web"], len(report.Stops))
		}
	})
}

func TestSurgeUnblocksABudgetThatASickPodOnTheNodeHasUsedUp(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web", Replicas: 2, Budget: allAvailable()})
	s.makeUnready(s.pods()[0].Name)
	s.watch()

	byHand(s, leaving...)()

	s.expectNoDip()
}

func TestPausedDeploymentIsSurged(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web"})
	s.edit(`{"paused": true}`)
	s.edit(newImage)

	byHand(s, leaving...)()

	s.expectNoDip()
	if version := s.pods()[0].Annotations["version"]; version != "" {
		t.Errorf("the replacement has version %s, which the pause was to hold back", version)
	}
}

func TestDeploymentInMidRolloutDoesNotDip(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.populate(2, 2, lab.Workload{Name: "web", Replicas: 3, Budget: minAvailable(3)})
		s.edit(newImage)
		s.await("the rollout", func() bool { return len(s.pods()) > 3 })

		drive(s, leaving...)()

		s.expectNoDip()
	})
}

func TestDeploymentThatIsRolledDuringTheDrainDoesNotDip(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.populate(1, 0, lab.Workload{Name: "web", Replicas: 2, Budget: maxUnavailable(0)})

		await := drive(s, leaving...)
		s.awaitRelease(1)
		s.edit(newImage)
		s.launch(s.Name, 1)
		await()

		s.expectNoDip()
	})
}

func TestReleasedPodGoesWhenItsOwnerWantsItGone(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*scene){
		"scaled to zero": func(s *scene) { s.edit(`{"replicas": 0}`) },
		"deleted":        func(s *scene) { s.kubectl("delete", "deployment", "web") },
		"rolled by Recreate": func(s *scene) {
			s.edit(`{"strategy": {"type": "Recreate", "rollingUpdate": null}}`)
			s.edit(newImage)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, lab.Settings{})
			// With no spare node, this budget would never allow an eviction.
			leaving := s.populate(1, 0, lab.Workload{Name: "web", Budget: minAvailable(1)})

			await := byHand(s, leaving...)
			s.awaitRelease(1)
			change(s)

			await()
		})
	}
}

func TestPodThatItsBudgetHoldsAfterAFailedSurgeGetsAnother(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web", Budget: minAvailable(1), Startup: time.Second})
	s.limitPods(1)

	await := byHook(s, leaving...)
	s.awaitLog("could not evict")
	s.kubectl("delete", "resourcequota", "pods")
	await()

	s.expectNoDip()
}
