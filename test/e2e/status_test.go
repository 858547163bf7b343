package e2e

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// A printedDrain is status's JSON as its readers know it. Later releases keep every field.
type printedDrain struct {
	Node       string    `json:"node"`
	Instance   string    `json:"instance"`
	Cause      string    `json:"cause"`
	Stage      string    `json:"stage"`
	Began      time.Time `json:"began"`
	Deadline   time.Time `json:"deadline"`
	Regardless bool      `json:"regardless"`
	Pods       []struct {
		Namespace string    `json:"namespace"`
		Name      string    `json:"name"`
		Released  bool      `json:"released"`
		Next      string    `json:"next"`
		Reason    string    `json:"reason"`
		Decision  string    `json:"decision"`
		Forecast  string    `json:"forecast"`
		HeldUntil time.Time `json:"heldUntil"`
	} `json:"pods"`
}

// statusOf is zero if the instance's node is not shown.
func (s *scene) statusOf(instance string) printedDrain {
	s.t.Helper()
	var printed struct {
		Drains []printedDrain `json:"drains"`
	}
	s.must(json.Unmarshal([]byte(s.lifeboat("status", "-o", "json").expectExit(0).stdout.String()), &printed))
	i := slices.IndexFunc(printed.Drains, func(d printedDrain) bool { return d.Node == lab.NodeName(instance) })
	if i >= 0 {
		return printed.Drains[i]
	}
	return printedDrain{}
}

func TestStatusShowsTheDeadlineAndWhichPodWaitsForWhat(t *testing.T) {
	s := newScene(t, lab.Settings{DrainTimeout: time.Hour})
	leaving := s.populate(1, 0,
		lab.Workload{Name: "web"}, lab.Workload{Name: "held", Adjust: recreate, Budget: minAvailable(1)},
		lab.Workload{Name: "batch", Adjust: annotated("lifeboat/wait", "true")})[0]
	if shown := s.statusOf(leaving); shown.Node != "" {
		t.Fatalf("before any notice: %+v", shown)
	}
	s.Cloud.ScaleIn(leaving)
	s.startFunctions()
	s.awaitLog("its replacement cannot start.*a replacement has no node to run on")

	shown := s.statusOf(leaving)

	deadline := s.Cloud.Instance(leaving).Actions[0].Began.Add(time.Hour).Truncate(time.Second)
	if shown.Instance != leaving || shown.Cause != "terminate" ||
		shown.Stage != "draining" || !shown.Deadline.Equal(deadline) || !shown.Regardless || shown.Began.IsZero() {
		t.Errorf("got %+v, want the deadline %v", shown, deadline)
	}
	want := map[string]string{
		"web": "no node to run on", "held": "budget held would not let it go", "batch": "lifeboat/wait",
	}
	for _, pod := range shown.Pods {
		workload, _, _ := strings.Cut(pod.Name, "-")
		if workload == "web" && (pod.Decision != "blocked" || !strings.Contains(pod.Forecast, "regardless")) {
			t.Errorf("web's forecast is %s: %s", pod.Decision, pod.Forecast)
		}
		if pod.Namespace == s.Name && strings.Contains(pod.Reason, want[workload]) &&
			pod.Released == (workload == "web") && pod.Next == map[bool]string{true: "wait", false: "hold"}[pod.Released] {
			delete(want, workload)
		}
	}
	if len(want) > 0 {
		t.Errorf("%v are not shown rightly: %+v", slices.Collect(maps.Keys(want)), shown.Pods)
	}
	s.lifeboat("status").expectExit(0, leaving+" goes at "+deadline.UTC().Format(time.RFC3339),
		"budget held would not let it go")
	s.launch(s.Name, 1)
	s.await("the surge to end", func() bool { return len(s.released()) == 0 })
}
