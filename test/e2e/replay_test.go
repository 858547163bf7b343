package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// replay runs the real binary on files with the given contents.
func (s *scene) replay(flags []string, contents ...[]byte) (output string, err error) {
	s.t.Helper()
	args := append([]string{"replay"}, flags...)
	for i, content := range contents {
		name := string(rune('a'+i)) + ".json"
		s.must(os.WriteFile(filepath.Join(s.Dir, name), content, 0o600))
		args = append(args, name)
	}
	command, err := lab.Command(s.t.Context(), s.Dir, "lifeboat", args...)
	s.must(err)
	command.Env = append(append(command.Env, s.Cloud.Environment()...), "KUBECONFIG="+s.Kubeconfig)
	printed, err := command.CombinedOutput()
	return string(printed), err
}

func TestReplayNeedsNoQueueOrConfiguration(t *testing.T) {
	s := newScene(t, lab.Settings{})
	// The slow stop takes the drain past its first invocation.
	instance := s.populateGroup(s.addTaggedGroup(),
		lab.Workload{Name: "web", Budget: minAvailable(1), Shutdown: 8 * time.Second})
	s.Cloud.ScaleIn(instance)

	if output, err := s.replay(nil, s.restamp("terminate-hook-sns.json", instance, time.Now())); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	if s.Cloud.Instance(instance).Terminated.IsZero() || s.jobsQueued() > 0 {
		t.Error("replay ended before the drain had, or used the queue")
	}
	s.awaitRetired(instance)
	s.expectNoDip()
}

func TestReplayFinishesTheRestAndNamesAnUnreadableFile(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web"})
	s.Cloud.ScaleIn(leaving...)

	output, err := s.replay([]string{"--config", s.ConfigFile()}, []byte("{"),
		s.restamp("terminate-hook.json", leaving[0], time.Now()))

	if err == nil || !strings.HasSuffix(output, "not dealt with, for the causes logged: a.json\n") {
		t.Errorf("replay ended with %v, want a failure that names a.json\n%s", err, output)
	}
	s.awaitRetired(leaving...)
	s.expectNoDip()
}

func TestReplaySaysWhenAnEventIsTooOld(t *testing.T) {
	s := newScene(t, lab.Settings{})
	instance := s.populateGroup(s.addTaggedGroup(), lab.Workload{Name: "web"})
	s.Cloud.ScaleIn(instance)

	output, err := s.replay(nil, s.restamp("terminate-hook.json", instance, sampleTime))

	if err != nil || !strings.Contains(output, "the notice is too old") {
		t.Errorf("replay ended with %v, want success and the reason\n%s", err, output)
	}
	s.expectUntouched(instance)
}
