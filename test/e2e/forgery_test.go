package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-lambda-go/events"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// webhookURL is the one that `lifeboat rbac --webhook` prints now.
func (s *scene) webhookURL() string {
	s.t.Helper()
	manifests, err := s.WebhookManifests(s.t.Context())
	s.must(err)
	configuration, err := s.WebhookIn(manifests)
	s.must(err)
	return *configuration.Webhooks[0].ClientConfig.URL
}

// reviewOf claims all that it can: that Karpenter asks, for a pod on a node that is leaving.
func (s *scene) reviewOf(pod string) string {
	return fmt.Sprintf(`{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
		"uid": "1", "namespace": %q, "name": %q, "subResource": "eviction", "operation": "CREATE",
		"userInfo": {"username": "system:serviceaccount:kube-system:karpenter"},
		"object": {"spec": {"nodeName": "leaving", "unschedulable": true}}}}`, s.Name, pod)
}

func (s *scene) post(url, body string) (status int, answer admissionv1.AdmissionReview) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, url, strings.NewReader(body))
	s.must(err)
	response, err := s.Webhook.Client().Do(request)
	s.must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if s.must(err); response.StatusCode == http.StatusOK {
		s.must(json.Unmarshal(text, &answer))
	}
	return response.StatusCode, answer
}

func TestForgedRequestMovesNoPodOnANodeThatStays(t *testing.T) {
	s := newWebhookScene(t, lab.Settings{})
	instance := s.populate(1, 1, lab.Workload{Name: "web"})[0]
	s.startFunctions()

	status, answer := s.post(s.webhookURL(), s.reviewOf(s.podsOf("web")[0].Name))

	if status != http.StatusOK || !answer.Response.Allowed || s.jobsQueued() > 0 {
		t.Errorf("got %d, %+v, and %d jobs", status, answer.Response, s.jobsQueued())
	}
	s.expectUntouched(instance)
}

func TestBadRequestIsRefusedBeforeAnyCallAndNoTokenIsLogged(t *testing.T) {
	s := newWebhookScene(t, lab.Settings{OtherClusters: "{name: down, webhook: true}"})
	instance := s.populate(1, 1, lab.Workload{Name: "web"})[0]
	s.must(s.Cordon(t.Context(), instance))
	url, review := s.webhookURL(), s.reviewOf(s.podsOf("web")[0].Name)
	var calls atomic.Int32
	s.Observe(func(lab.Call) { calls.Add(1) })

	for _, c := range []struct {
		url, body string
		want      int
	}{
		{s.Webhook.URL, review, http.StatusForbidden},
		{s.Webhook.URL + "/production/", review, http.StatusForbidden},
		{url[:len(url)-1], review, http.StatusForbidden},
		{strings.Replace(url, "/production/", "/down/", 1), review, http.StatusForbidden},
		{strings.Replace(url, "/production/", "/unknown/", 1), review, http.StatusForbidden},
		{url, review + strings.Repeat(" ", 256<<10), http.StatusRequestEntityTooLarge},
		{url, "{}", http.StatusBadRequest},
		{url, s.reviewOf("web,spec.nodeName=x"), http.StatusBadRequest},
	} {
		if status, _ := s.post(c.url, c.body); status != c.want {
			t.Errorf("%s with %.40s: got %d, want %d", c.url, c.body, status, c.want)
		}
	}

	if calls.Load() > 0 || strings.Contains(s.log.String()+s.metrics.String(), path.Base(url)[:32]) {
		t.Errorf("there were %d calls, or the token is in the log", calls.Load())
	}
}

func TestRotationKeepsThePreviousTokenAndNoOlderOne(t *testing.T) {
	s := newWebhookScene(t, lab.Settings{})
	var urls []string
	for _, secret := range []string{"first", "second", "third"} {
		s.Cloud.PutSecret(lab.WebhookSecret, secret)
		urls = append(urls, s.webhookURL())
	}

	// A warm container would hear of it within a minute.
	handlers := s.handlers(topology.Webhook())

	for i, want := range []int{http.StatusForbidden, http.StatusOK, http.StatusOK} {
		response, err := handlers.Webhook(t.Context(),
			events.LambdaFunctionURLRequest{RawPath: strings.TrimPrefix(urls[i], s.Webhook.URL), Body: s.reviewOf("none")})
		if err != nil || response.StatusCode != want {
			t.Errorf("version %d: got %d, %v, want %d", i+1, response.StatusCode, err, want)
		}
	}
}

func TestDoctorFollowsADryRunEvictionToTheFunctionsOwnBinary(t *testing.T) {
	// Every doctor's dry run would reach this site's webhook.
	s := newSoleScene(t, lab.Settings{})
	s.AddHook(s.Name)
	s.must(s.Install())
	s.onAWS("rbac", "--webhook", lab.ClusterName).expectExit(1, "give it 'webhook: true'")
	s.onAWS("rbac", "--webhook", "staging").expectExit(1, `has no cluster named "staging"`)
	s.must(s.Configure(lab.Settings{Cluster: "webhook: true"}))
	s.Emulated = true
	s.must(s.StartWebhook(t.Context()))
	s.expectFailure("webhook", "got no answer", "lifeboat rbac --webhook production")

	s.must(s.InstallConfinedWebhook(t.Context(), "kube-public"))

	s.onAWS("doctor").expectExit(0, "a dry-run eviction has reached the webhook")
	s.Webhook.Close()
	s.expectFailure("webhook", "got no answer", "lifeboat serve")
}
