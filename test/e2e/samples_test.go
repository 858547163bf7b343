package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// What the files in events/ have in common.
const (
	samples        = "../../events"
	sampleInstance = "i-0a1b2c3d4e5f60718"
	sampleToken    = "5f1c7e0a-3b8d-4c26-9a47-d2e6b1f08c93"
	sampleGroup    = "production-workers"
)

var (
	sampleTime = time.Date(2026, time.January, 15, 9, 30, 0, 0, time.UTC)
	timestamps = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]{8}Z`)
)

// restamp makes a sample speak of one of the lab's instances, as if it had been sent at the given time.
func (s *scene) restamp(file, instance string, sent time.Time) []byte {
	s.t.Helper()
	data, err := os.ReadFile(filepath.Join(samples, file))
	s.must(err)
	group, token := s.Name, sampleToken
	if known := s.Cloud.Instance(instance); len(known.Actions) > 0 {
		group, token = known.Group, known.Actions[0].Token
	}
	const sampleMaintenance = "Thu, 29 Jan 2026 09:30:00 GMT"
	text := strings.NewReplacer(sampleMaintenance, sent.AddDate(0, 0, 14).UTC().Format(http.TimeFormat),
		sampleInstance, instance, sampleToken, token, sampleGroup, group).Replace(string(data))
	return []byte(timestamps.ReplaceAllStringFunc(text, func(stamp string) string {
		at, err := time.Parse(time.RFC3339, stamp)
		s.must(err)
		return sent.Add(at.Sub(sampleTime)).UTC().Format(time.RFC3339)
	}))
}

func (s *scene) restamped(file, instance string, sent time.Time) (event events.SQSEvent) {
	s.t.Helper()
	s.must(json.Unmarshal(s.restamp(file, instance, sent), &event))
	return event
}

// emulate runs a function's own main under AWS's runtime emulator, and returns a way to invoke it.
func (s *scene) emulate(stage topology.Stage) (invoke func(payload []byte)) {
	s.t.Helper()
	emulator, err := s.Emulate(s.t.Context(), stage)
	s.must(err)
	return s.invoker(emulator, stage.Function)
}

func (s *scene) invoker(emulator *lab.Emulator, function string) func(payload []byte) {
	s.t.Cleanup(func() {
		emulator.Stop()
		if s.t.Failed() {
			s.t.Log(emulator.Log())
		}
	})
	return func(payload []byte) {
		s.t.Helper()
		answer, err := emulator.Invoke(s.t.Context(), payload)
		s.must(err)
		if got := string(answer); got != `{"batchItemFailures":null}` && (function != "sweep" || got != "null") {
			s.t.Fatalf("%s answered %s", function, answer)
		}
	}
}

// feed invokes a function with each message that its queue has, or comes to have.
func (s *scene) feed(invoke func([]byte), queue lab.Queue) {
	s.t.Helper()
	for next := 0; next < len(s.Cloud.Queue(queue.URL).Bodies); next++ {
		payload, err := json.Marshal(events.SQSEvent{
			Records: []events.SQSMessage{{MessageId: "job", Body: s.Cloud.Queue(queue.URL).Bodies[next]}},
		})
		s.must(err)
		invoke(payload)
	}
}

func launchUnderTheEmulator(s *scene, file string) {
	instance := s.launch(s.Name, 1)[0]
	launch := s.emulate(topology.Launch())

	if sample := s.restamp(file, instance, time.Now()); file == "launch-job.json" {
		launch(sample)
	} else {
		s.emulate(topology.Dispatch())(sample)
	}
	s.feed(launch, s.Launches)

	s.awaitContinued(instance)
	s.expectRecorded(instance, byDefault)
}

func TestSweepsMainRunsUnderTheRuntimeEmulator(t *testing.T) {
	s := newScene(t, lab.Settings{})
	instance := s.launch(s.Name, 1)[0]

	s.emulate(topology.Sweep())([]byte(`{"source": "aws.events", "detail-type": "Scheduled Event", "detail": {}}`))

	s.expectRecorded(instance, byDefault)
}

func TestMainsHandleEverySampleUnderTheRuntimeEmulator(t *testing.T) {
	t.Parallel()
	files, err := os.ReadDir(samples)
	if err != nil || len(files) == 0 {
		t.Fatalf("no samples: %v", err)
	}
	for _, entry := range files {
		file := entry.Name()
		t.Run(file, func(t *testing.T) {
			if strings.HasPrefix(file, "launch-") {
				launchUnderTheEmulator(newLaunchScene(t, lab.Settings{}), file)
				return
			}
			s := newScene(t, lab.Settings{Cluster: "replaceOnRebalance: true"})
			instance := s.populate(1, 1, lab.Workload{Name: "web", Budget: minAvailable(1)})[0]
			dispatch, drain := s.emulate(topology.Dispatch()), s.emulate(topology.UrgentDrain())
			hooked := strings.HasPrefix(file, "terminate-hook") || file == "drain-job.json"
			if hooked {
				s.Cloud.ScaleIn(instance)
			}

			if sample := s.restamp(file, instance, time.Now()); file == "drain-job.json" {
				drain(sample)
			} else {
				dispatch(sample)
			}
			s.feed(drain, s.NormalJobs)
			s.feed(drain, s.Jobs)

			switch {
			case hooked:
				s.awaitRetired(instance)
			case strings.HasSuffix(file, "-interruption.json"):
				if left := s.podsOn(instance); len(left) > 0 {
					t.Errorf("%d pods are left", len(left))
				}
			default:
				s.expectUntouched(instance)
			}
			cause, _, _ := strings.Cut(s.Cloud.Instance(instance).Tags["lifeboat:due"], " ")
			if want := map[string]string{
				"rebalance-recommendation.json": "rebalance", "scheduled-maintenance.json": "maintenance",
			}[file]; cause != want {
				t.Errorf("it is due for %q, want %q", cause, want)
			}
			s.expectNoDip()
		})
	}
}
