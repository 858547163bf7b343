package e2e

import (
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"testing"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

// neighbour is the name of a second installation.
const neighbour = "trial"

func (s *scene) addNeighbour(settings string) (*lab.Site, *logBuffer) {
	s.t.Helper()
	log := &logBuffer{}
	site, err := s.Neighbour(s.t.Context(), neighbour, "version: 1\nname: "+neighbour+"\n"+settings,
		slog.New(slog.NewTextHandler(log, nil)))
	s.must(err)
	s.must(s.Install())
	s.must(site.Install())
	return site, log
}

func TestActiveAndObservingInstallationsEachKeepToTheirOwnInstances(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	s.Cloud.AddGroup(cloud.Group{Name: "watched", Tags: map[string]string{"lifeboat:installation": neighbour}})
	// With a hook of lifeboat's own name, the active installation hears of this group too.
	s.AddHook("watched")
	watched := s.launch("watched", 1)[0]
	s.addDeployment(lab.Workload{Name: "watched"})
	s.must(s.Cordon(t.Context(), watched))
	drained := s.populate(1, 1, lab.Workload{Name: "web"})[0]
	s.kubectl("uncordon", lab.NodeName(watched))
	observer, observed := s.addNeighbour("mode: observe\nclusters: [{name: " + lab.ClusterName + "}]")

	s.Cloud.ScaleIn(watched, drained)
	s.must(observer.StartFunctions(t.Context()))
	s.startAll()

	s.awaitRetired(drained)
	s.awaitLog(`msg=ignored .*` + watched + ` reason="the tag lifeboat:installation=trial gives it to installation trial"`)
	s.await("the observer to plan for its own instance, and to ignore the other", func() bool {
		return regexp.MustCompile(`would drain.*`+watched).MatchString(observed.String()) &&
			strings.Contains(observed.String(), drained+` reason="it is in no configured group`)
	})
	s.expectUntouched(watched)
	s.expectTags(watched, "lifeboat:reserved", recorded{})
	s.expectNoDip()
	s.onAWS("doctor").expectExit(1, "the functions answer, and are active", "trial/stack", "the functions only observe")
	s.onAWS("doctor", "--config", s.ConfigFile()).expectExit(0)
	s.onAWS("doctor", "--installation", "tiral").expectExit(1, "lifeboat tiral is not deployed")
}

func TestDoctorFindsAGroupThatTwoActiveInstallationsList(t *testing.T) {
	s := newScene(t, lab.Settings{})
	s.addNeighbour(fmt.Sprintf("clusters: [{name: %s, groups: [{name: %s}]}]", lab.ClusterName, s.Name))
	s.expectFailure("owners", "lists it too, and both are active", "remove it from one lifeboat.yaml")
}

func TestInstanceThatIsOlderThanItsGroupsTagIsDrainedAndCanBeRolled(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	s.Cloud.AddGroup(cloud.Group{Name: "tagged"})
	s.AddHook("tagged")
	leaving := s.populateGroup("tagged", lab.Workload{Name: "web", Budget: minAvailable(1)})
	rolled := s.launch("tagged", 1)[0]
	s.Cloud.UpdateGroup("tagged", func(g *cloud.Group) { g.Tags = map[string]string{"lifeboat:managed": "true"} })
	s.must(s.Install())
	s.onAWS("doctor").expectExit(0, "2 of its instances lack its tag",
		"aws ec2 create-tags --tags Key=lifeboat:managed,Value=true --resources i-")

	s.scaleIn(leaving)
	s.must(s.StartSweeps(t.Context()))
	s.Replenish(t.Context(), "tagged", joinDelay)
	s.rollGroup("tagged").expectExit(0, "1 replaced")

	s.must(s.AwaitGone(t.Context(), rolled))
	s.expectNoDip()
	s.onAWS("doctor").expectExit(0, "it and its instances have the tag lifeboat:managed=true")
}

func TestTerminationProtectionHoldsAReplacementUpUntilItIsLifted(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	old := s.fill(1)[0]
	s.Cloud.Protect(old, true)
	s.replenish()
	s.startAll()

	s.roll("--wait=false").expectExit(0)
	s.awaitEvent(lab.NodeName(old), "ReplacementHeldUp", "disableApiTermination")
	s.onBoth("status").expectExit(0, "AWS refuses to terminate it")

	s.Cloud.Protect(old, false)
	s.must(s.AwaitGone(t.Context(), old))
	s.expectNoDip()
}

func TestUnhookLetsAWaitingInstanceGoOn(t *testing.T) {
	s := newScene(t, lab.Settings{})
	s.AddLaunchHook(s.Name)
	instance := s.Cloud.Launch(s.Name)

	s.onAWS("unhook", "--all").expectExit(0, "group/"+s.Name+" unhooked")

	if got := s.Cloud.Instance(instance); got.LifecycleState != "InService" {
		t.Errorf("got %+v", got)
	}
	s.onAWS("unhook", s.Name).expectExit(0, "No such group has the hook")
}
