package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

func TestNoticesThatAreNotOursWriteNothing(t *testing.T) {
	t.Parallel()
	for name, arrange := range map[string]func(*scene) (instance string){
		"a stranger's hook and spot notice": func(s *scene) string {
			s.Cloud.AddGroup(cloud.Group{Name: "strangers"})
			s.AddHook("strangers")
			instance := s.populateGroup("strangers", lab.Workload{Name: "web"})
			s.Cloud.ScaleIn(instance)
			s.Cloud.Interrupt(instance, 2*time.Minute)
			return instance
		},
		"someone else's hook on our group": func(s *scene) string {
			s.Cloud.AddHook(s.Name, cloud.Hook{Name: "backup", HeartbeatTimeout: time.Hour})
			instance := s.populateGroup(s.Name, lab.Workload{Name: "web"})
			s.Cloud.ScaleIn(instance)
			return instance
		},
		"a hook that Auto Scaling does not know of": func(s *scene) string {
			s.AddHook(s.Name)
			instance := s.populateGroup(s.Name, lab.Workload{Name: "web"})
			s.send(s.Events.URL, s.restamped("terminate-hook.json", instance, time.Now()).Records[0].Body)
			return instance
		},
		"a stale spot notice, an unknown instance's and a test": func(s *scene) string {
			instance := s.populateGroup(s.Name, lab.Workload{Name: "web"})
			s.send(s.Events.URL, s.restamped("spot-interruption.json", instance, time.Now().Add(-time.Hour)).Records[0].Body)
			s.send(s.Events.URL, s.restamped("spot-interruption.json", "i-00000000000000000", time.Now()).Records[0].Body)
			s.send(s.Events.URL, s.restamped("test-notification.json", instance, time.Now()).Records[0].Body)
			return instance
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newBareScene(t, lab.Settings{})
			instance := arrange(s)

			s.startFunctions()
			s.awaitIdle()

			s.expectUntouched(instance)
			if jobs, dead := s.jobsQueued(), s.Cloud.Queue(s.Events.DeadLetters).Accepted; jobs+dead > 0 {
				t.Errorf("%d jobs and %d dead letters, want none", jobs, dead)
			}
		})
	}
}

func TestUnreadableMessageFailsAlone(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web"})
	bad := []string{"Message Body", `{"detail-type": 7}`}

	// All three wait before the poller starts, so they are one batch.
	s.send(s.Events.URL, bad[0])
	s.Cloud.ScaleIn(leaving...)
	s.send(s.Events.URL, bad[1])
	s.startFunctions()

	s.awaitRetired(leaving...)
	s.expectNoDip()
	s.await("the dead letters", func() bool {
		s.Cloud.Reveal(s.Events.URL)
		return len(s.Cloud.Queue(s.Events.URL).Bodies) == 0
	})
	if dead := s.Cloud.Queue(s.Events.DeadLetters).Bodies; !slices.Equal(dead, bad) {
		t.Errorf("dead letters = %q, want %q", dead, bad)
	}
	s.awaitLog(`level=ERROR msg="unreadable message" message=\S+ error="not JSON: invalid character 'M'`)
}

func TestRepeatedNoticesMergeIntoOneDrain(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web"})
	s.Cloud.ScaleIn(leaving...)
	for range 2 * topology.Dispatch().BatchSize {
		s.send(s.Events.URL, s.Cloud.Queue(s.Events.URL).Bodies[0])
	}

	s.startFunctions()

	s.awaitRetired(leaving...)
	s.awaitIdle()
	if peak := s.expectNoDip().Peak["web"]; peak != 2 {
		t.Errorf("web had at most %d pods at once, want 2", peak)
	}
}

func TestTaggedInstanceIsOursWithoutBeingConfigured(t *testing.T) {
	s := newScene(t, lab.Settings{})
	instance := s.populateGroup(s.addTaggedGroup(), lab.Workload{Name: "web"})

	s.scaleIn(instance)

	s.expectNoDip()
}

func (s *scene) addTaggedGroup() string {
	s.Cloud.AddGroup(cloud.Group{Name: "tagged", Tags: map[string]string{"lifeboat:managed": "true"}})
	s.AddHook("tagged")
	return "tagged"
}
