package e2e

import (
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"

	"github.com/lifeboat-k8s/lifeboat/internal/hold"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// askCold has a new container review the pod's eviction.
func (s *scene) askCold(url, pod string) func() string {
	handlers := s.handlers(topology.Webhook())
	return func() string {
		response, err := handlers.Webhook(s.t.Context(),
			events.LambdaFunctionURLRequest{RawPath: strings.TrimPrefix(url, s.Webhook.URL), Body: s.reviewOf(pod)})
		s.must(err)
		return response.Body
	}
}

func TestColdReviewNeedsOnlyItsSecretFromAWSUntilTheClusterMoves(t *testing.T) {
	const held = "lifeboat holds the eviction"
	s := newWebhookScene(t, lab.Settings{})
	instance := s.populateStranger(0, lab.Workload{Name: "web"})
	s.must(s.Cordon(t.Context(), instance))
	s.Cloud.PutSecret(lab.WebhookSecret, "known")
	url, pod := s.webhookURL(), s.podsOf("web")[0].Name
	s.expectHold(pod)
	s.Cloud.SetFailing("DescribeCluster", true)

	if answer := s.askCold(url, pod)(); !strings.Contains(answer, held) {
		t.Errorf("got %s", answer)
	}

	s.Cloud.SetFailing("DescribeCluster", false)
	closed, err := lab.FreeAddresses(t.Context(), 1)
	s.must(err)
	for name, address := range map[string]*kube.Address{"no address": nil, "an old": {Endpoint: "https://" + closed[0]}} {
		ask := s.askCold("/"+string(hold.NewPath([]byte("known"), lab.ClusterName, address)), pod)
		if ask(); !strings.Contains(ask(), held) {
			t.Errorf("with %s: got %s", name, ask())
		}
	}
	s.Cloud.SetFailing("GetSecretValue", true)
	ask := s.askCold(url, pod)
	s.await("a refusal", func() bool { return strings.Contains(ask(), "its secret cannot be read; if that lasts") })
}
