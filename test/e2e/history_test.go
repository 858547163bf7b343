package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// printedDrains is the JSON of history and of notifications, of which later releases keep every field.
type printedDrains struct {
	Text     string          `json:"text"`
	Drains   []printedRecord `json:"drains"`
	UnderWay []printedRecord `json:"underWay"`
}

type printedRecord struct {
	Node      string    `json:"node"`
	Instance  string    `json:"instance"`
	Cause     string    `json:"cause"`
	Outcome   string    `json:"outcome"`
	Began     time.Time `json:"began"`
	Ended     time.Time `json:"ended"`
	Reason    string    `json:"reason"`
	Workloads []struct {
		Name         string `json:"name"`
		Surged       int    `json:"surged"`
		Evicted      int    `json:"evicted"`
		ShortSeconds *int   `json:"shortSeconds"`
		StillShort   bool   `json:"stillShort"`
	} `json:"workloads"`
}

// newRecordedScene has a stack that `lifeboat history` can find.
func newRecordedScene(t *testing.T, settings lab.Settings) *scene {
	t.Helper()
	s := newScene(t, settings)
	s.KeepsLogs = true
	s.must(s.Isolate())
	s.must(s.Install())
	return s
}

func (s *scene) history() (printed printedDrains) {
	s.t.Helper()
	output := s.onAWS("history", "-o=json").expectExit(0).stdout.String()
	s.must(json.Unmarshal([]byte(output), &printed))
	return printed
}

func (s *scene) sweepOnce() {
	s.t.Helper()
	s.Cloud.Reveal(s.Records.URL)
	s.must(s.sweep())
}

// An inbox is a receiver on loopback, whose URL is in a secret.
type inbox struct {
	url   string
	hangs atomic.Bool

	mu       sync.Mutex
	messages []printedDrains
}

func (s *scene) addInbox(secret string) *inbox {
	in := &inbox{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if in.hangs.Load() {
			<-r.Context().Done()
			return
		}
		var message printedDrains
		if err := json.Unmarshal(body, &message); err != nil {
			s.t.Error(err)
		}
		in.mu.Lock()
		defer in.mu.Unlock()
		in.messages = append(in.messages, message)
	}))
	s.t.Cleanup(server.Close)
	in.url = server.URL + "/hunter2\n"
	s.Cloud.PutSecret(secret, in.url)
	return in
}

func (in *inbox) received() []printedDrains {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.messages)
}

func TestHistoryExplainsADipThatOutlastsItsDrain(t *testing.T) {
	s := newRecordedScene(t, lab.Settings{})
	leaving := s.launch(s.Name, 1)
	s.addDeployment(lab.Workload{Name: "alone", Adjust: all(recreate, gated)})
	s.await("the pod to be let through its gate", func() bool {
		s.openGates("alone")
		return s.podsOf("alone")[0].Spec.NodeName != ""
	})
	s.populate(0, 1, lab.Workload{Name: "web", Replicas: 2})

	s.scaleIn(leaving...)
	s.awaitIdle()

	s.onAWS("history").expectExit(0, "still short after")
	s.sweepOnce()
	s.onAWS("history", "--workload=alone").expectExit(0, "down to 0 of 1 Ready", "still short after")
	s.openGates("alone")
	dip := s.expectGraceful().Outages[0]
	s.sweepOnce()

	all := s.history().Drains
	if len(all) != 1 || len(all[0].Workloads) != 2 {
		t.Fatalf("got %+v", all)
	}
	drain, alone, web := all[0], all[0].Workloads[0], all[0].Workloads[1]
	if drain.Instance != leaving[0] || drain.Cause != "terminate" || drain.Outcome != "drained" ||
		!drain.Ended.After(drain.Began) || web.Surged != 2 || web.ShortSeconds != nil || alone.Evicted != 1 ||
		alone.StillShort || (time.Duration(*alone.ShortSeconds)*time.Second-dip.Lasted).Abs() > 5*time.Second {
		t.Errorf("got %+v, where the witness saw %v", drain, dip)
	}
	said := s.onAWS("history", "--workload", s.Name+"/alone", "--node", lab.NodeName(leaving[0]), "--since=1d").
		expectExit(0, "1 evicted", "short for", "its Deployment uses the Recreate strategy").output()
	if strings.Contains(said, "/web") || len(s.Cloud.Queue(s.Records.URL).Bodies) > 0 {
		t.Errorf("it shows another workload, or the record is still queued:\n%s", said)
	}
	for _, other := range []string{"--workload=other/alone", "--node=i-0", "--since=1ms"} {
		time.Sleep(time.Second)
		s.onAWS("history", other).expectExit(0, "No such drain")
	}
	s.onAWS("history", "--since=yesterday").expectExit(1, "such as 90m")
	s.Cloud.SetFailing("FilterLogEvents", true)
	s.onAWS("history").expectExit(1, "logs:FilterLogEvents")
	for _, line := range regexp.MustCompile(`.* pod=.*`).FindAllString(s.log.String(), -1) {
		if !regexp.MustCompile(` workload="Deployment ` + s.Name + `/(web|alone)"`).MatchString(line) {
			t.Errorf("no workload is named in %s", line)
		}
	}
}

func TestWorkloadThatWasNotSurgedGetsAnEventOfItsOwn(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.launch(s.Name, 1)
		s.addStatefulSet(lab.Workload{Name: "db", Replicas: 2})
		s.populate(0, 1, lab.Workload{Name: "web"}, lab.Workload{Name: "alone", Adjust: recreate})

		drive(s, leaving...)()

		s.paste("kubectl -n "+s.Name+" describe deployment/alone statefulset/db",
			"before it was replaced: its Deployment uses the Recreate", "replaced: its StatefulSet cannot")
		events, err := s.Client.CoreV1().Events(s.Name).List(s.t.Context(),
			metav1.ListOptions{FieldSelector: "reason=NotSurged"})
		if err != nil || len(events.Items) != 2 {
			s.t.Errorf("got %v, %v; want one for each of the two", events, err)
		}
	})
}

func TestMassScaleInIsOneMessageForEachReceiverAndOneThatHangsLosesNothing(t *testing.T) {
	s := newRecordedScene(t, lab.Settings{Top: `notifications: [{slackSecret: lifeboat/slack},
		{webhookSecret: lifeboat/receiver, drains: trouble}, {topic: "arn:aws:sns:us-east-1:123456789012:drains"}]`})
	slack, pager := s.addInbox("lifeboat/slack"), s.addInbox("lifeboat/receiver")
	slack.hangs.Store(true)
	leaving := s.populate(1, 0, lab.Workload{Name: "alone", Adjust: recreate})
	leaving = append(leaving, s.populate(11, 1, lab.Workload{Name: "web"})...)
	// Every batch goes to two invocations.
	s.Twins = func() bool { return true }

	s.scaleIn(leaving...)
	s.awaitIdle()
	s.expectGraceful()
	s.sweepOnce()

	if len(slack.received()) > 0 || len(pager.received()) != 1 || len(s.Cloud.Published()) != 1 {
		t.Fatalf("Slack got %v, the webhook %v, and SNS %v", slack.received(), pager.received(), s.Cloud.Published())
	}
	s.expectMetrics(map[string]float64{"NotificationErrors": 1, "SweepErrors": 0})
	slack.hangs.Store(false)
	s.sweepOnce()
	s.sweepOnce()

	told, paged := slack.received(), pager.received()
	if len(told) != 1 || len(paged) != 1 || len(s.Cloud.Published()) != 1 {
		t.Fatalf("Slack got %v, the webhook %v, and SNS %v", told, paged, s.Cloud.Published())
	}
	if !strings.HasPrefix(told[0].Text, "lifeboat: 12 drains, 1 with trouble\n"+lab.NodeName(leaving[0])) ||
		!strings.Contains(told[0].Text, fmt.Sprintf("Deployment %s/alone: 1 evicted, down to 0 of 1 Ready", s.Name)) ||
		len(paged[0].Drains) != 1 || paged[0].Drains[0].Instance != leaving[0] {
		t.Errorf("Slack got %v, and the webhook %+v", told, paged)
	}
	if len(s.history().Drains) != 12 || strings.Contains(s.log.String(), "hunter2") {
		t.Errorf("history has %d drains, or the log has a receiver's URL", len(s.history().Drains))
	}
}

func TestRecordSaysWhatHeldAPodThatWasStoppedForLackOfTime(t *testing.T) {
	s := newRecordedScene(t, lab.Settings{DrainTimeout: 40 * time.Second})
	leaving := s.populate(1, 1,
		lab.Workload{Name: "db", Grace: 5 * time.Second, Budget: minAvailable(1), Adjust: recreate})

	s.scaleIn(leaving...)
	s.awaitIdle()

	s.onAWS("history").expectExit(0, "incomplete after", "1 deleted", "down to 0 of 1 Ready",
		"The disruption budget db needs 1 healthy pods", "; then only its time to stop is left")
}

func TestHeldUpReplacementIsNotified(t *testing.T) {
	s := newRecordedScene(t, lab.Settings{
		SurgeTimeout: 10 * time.Second, DrainTimeout: 20 * time.Second, Top: pagerSetting,
	})
	pager := s.addInbox("lifeboat/receiver")
	instance := s.launch(s.Name, 1)[0]
	s.populate(0, 0, lab.Workload{Name: "web", Budget: &policyv1.PodDisruptionBudgetSpec{}})
	s.Replenish(t.Context(), s.Name, time.Second)
	s.startAll()

	s.roll("--instance", instance, "--wait=false").expectExit(0)

	s.await("a message", func() bool { return len(pager.received()) > 0 })
	if got := pager.received()[0]; got.Drains[0].Outcome != "held-up" || got.Drains[0].Cause != "roll" ||
		!strings.Contains(got.Text, "/web: 1 left, no dip: budget web has neither minAvailable nor maxUnavailable") {
		t.Errorf("got %+v", got)
	}
}
