package e2e

import (
	"archive/zip"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloudformation"
)

// deployPlain runs a function as the plain template deploys it: from the archive that it names, with its variables.
func (s *scene) deployPlain(dist string, resolved []byte, id string) (invoke func([]byte), log func() string) {
	s.t.Helper()
	var template struct {
		Resources map[string]struct{ Properties json.RawMessage }
	}
	var function struct {
		Code        struct{ S3Key string }
		Environment struct{ Variables map[string]string }
	}
	s.must(json.Unmarshal(resolved, &template))
	s.must(json.Unmarshal(template.Resources[id].Properties, &function))
	archive, err := zip.OpenReader(filepath.Join(dist, strings.TrimPrefix(function.Code.S3Key, "lifeboat/")))
	s.must(err)
	dir := s.t.TempDir()
	s.must(os.CopyFS(dir, archive))
	s.must(archive.Close())

	variables, env := function.Environment.Variables, s.Cloud.Environment()
	variables[topology.DrainQueueVariable], variables[topology.RecordsQueueVariable] = s.Jobs.URL, s.Records.URL
	for name, value := range variables {
		env = append(env, name+"="+value)
	}
	emulator, err := lab.Emulate(s.t.Context(), dir, filepath.Join(dir, "bootstrap"), topology.UrgentDrain().Timeout, env)
	s.must(err)
	return s.invoker(emulator, id), emulator.Log
}

func expectPlainTemplatesArchivesToDrain(t *testing.T, dist string) {
	t.Helper()
	s := newSoleScene(t, lab.Settings{})
	s.Cloud.AddGroup(cloud.Group{Name: "tagged", Tags: map[string]string{"lifeboat:installation": "blue"}})
	s.AddHook("tagged")
	instance := s.populateGroup("tagged", lab.Workload{Name: "web", Budget: minAvailable(1)})
	text, err := os.ReadFile(filepath.Join(dist, "lifeboat_1.2.3.template.json"))
	s.must(err)
	resolved, err := cloudformation.Resolve(text, map[string]string{
		"Name": "blue", "Mode": "active", "ClusterName": lab.ClusterName, "CodeBucket": "artifacts",
		"CodePrefix":         "lifeboat/",
		"ReservationProfile": "gke", "DeregistrationDelay": "0s",
	})
	s.must(err)
	dispatch, _ := s.deployPlain(dist, resolved, "LifeboatDispatchA1174874")
	drain, log := s.deployPlain(dist, resolved, "LifeboatDrain3E26C217")
	launch, _ := s.deployPlain(dist, resolved, "LifeboatLaunch4FFD32DD")
	// This is the call that keeps a function in a VPC awake.
	for _, invoke := range []func([]byte){dispatch, drain, launch} {
		invoke([]byte("{}"))
	}

	s.Cloud.ScaleIn(instance)
	dispatch(s.restamp("terminate-hook.json", instance, time.Now()))
	s.feed(drain, s.Jobs)

	s.awaitRetired(instance)
	s.expectNoDip()
	if s.Cloud.Instance(instance).Tags["lifeboat:reserved-profile"] != "gke" ||
		!strings.Contains(log(), `"Lifeboat/blue"`) {
		t.Errorf("the profile or the name did not reach the function:\n%s", log())
	}
}
