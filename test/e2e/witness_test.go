package e2e

import (
	"testing"
	"time"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

func TestWitnessCatchesTheOutageOfKubectlDrain(t *testing.T) {
	s := newBareScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web"})

	s.must(s.KubectlDrain(t.Context(), leaving...))

	if outages := s.expectGraceful().Outages; len(outages) != 1 || outages[0].Workload != "web" {
		t.Errorf("outages = %v, want one of web", outages)
	}
}

func TestWitnessCatchesAPodThatDiesWithItsMachine(t *testing.T) {
	s := newBareScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web"})
	victim := s.pods()[0].Name

	s.Cloud.ScaleIn(leaving...)

	s.must(s.AwaitGone(t.Context(), leaving...))
	if report := s.report(); len(report.Killed) != 1 || report.Killed[0] != victim || len(report.Outages) != 1 {
		t.Errorf("report = %+v, want %s killed, and an outage", report, victim)
	}
}

func TestWitnessCatchesAStoppingPodOnlyWithinItsGracePeriod(t *testing.T) {
	s := newBareScene(t, lab.Settings{})
	leaving := s.populate(1, 1,
		lab.Workload{Name: "overdue", Grace: time.Second, Shutdown: time.Hour},
		lab.Workload{Name: "stopping", Grace: time.Hour, Shutdown: time.Hour})
	victim, overdue := s.podsOf("stopping")[0].Name, s.podsOf("overdue")[0].Name
	s.kubectl("cordon", lab.NodeName(leaving[0]))
	s.kubectl("delete", "pod", "--wait=false", victim, overdue)
	time.Sleep(2 * time.Second)

	s.Cloud.ScaleIn(leaving...)

	s.must(s.AwaitGone(t.Context(), leaving...))
	if killed := s.report().Killed; len(killed) != 1 || killed[0] != victim {
		t.Errorf("killed = %v, want only %s", killed, victim)
	}
}

func TestWitnessCatchesAReadyPodThatLeavesItsService(t *testing.T) {
	s := newBareScene(t, lab.Settings{})
	s.launch(s.Name, 1)
	s.addRollout(lab.Workload{Name: "web"}, blueGreen, false)
	s.watch()

	s.kubectl("label", "pod", s.pods()[0].Name, lab.RolloutHashLabel+"-")

	s.must(s.AwaitEndpoints(t.Context(), "web-all", 2, false))
	report := s.report()
	if len(report.Dips) > 0 || report.FewestEndpoints["web"] != 0 || report.FewestEndpoints["web-all"] != 1 {
		t.Errorf("report = %+v, want no pod missed, and web alone without an endpoint", report)
	}
}
