package e2e

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/lifeboat-k8s/lifeboat/internal/hold"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// A drainer empties a node from outside lifeboat.
type drainer func(ctx context.Context, s *scene, instance string) error

func withEitherDrainer(t *testing.T, settings lab.Settings, test func(*scene, drainer)) {
	t.Helper()
	t.Parallel()
	for name, drain := range map[string]drainer{
		"kubectl": func(ctx context.Context, s *scene, instance string) error {
			return s.Kubectl(ctx, nil, "drain", lab.NodeName(instance), "--timeout=3m")
		},
		"cluster-autoscaler": func(ctx context.Context, s *scene, instance string) error {
			return s.ScaleDown(ctx, instance)
		},
	} {
		t.Run(name, func(t *testing.T) { test(newWebhookScene(t, settings), drain) })
	}
}

func TestDrainerFinishesOnceTheStackIsGone(t *testing.T) {
	withEitherDrainer(t, lab.Settings{}, func(s *scene, drain drainer) {
		instance := s.populateStranger(1, lab.Workload{Name: "web"})
		s.Webhook.Close()

		s.must(drain(s.t.Context(), s, instance))

		s.expectGraceful()
		s.expectUnwritten(s.node(instance).ObjectMeta)
	})
}

func TestDrainerFinishesIfTheWebhookNeverAnswers(t *testing.T) {
	withEitherDrainer(t, lab.Settings{}, func(s *scene, drain drainer) {
		instance := s.populateStranger(1, lab.Workload{Name: "web"})
		s.InterceptWebhook(func(_ http.ResponseWriter, r *http.Request) bool {
			if timeout := r.URL.Query().Get("timeout"); timeout != "8s" {
				s.t.Errorf("the API server waits for %s", timeout)
			}
			<-r.Context().Done()
			return true
		})

		s.must(drain(s.t.Context(), s, instance))

		s.expectGraceful()
	})
}

func TestDrainerFinishesIfLifeboatIsKilledInMidHold(t *testing.T) {
	withEitherDrainer(t, lab.Settings{}, func(s *scene, drain drainer) {
		instance := s.populateStranger(1, lab.Workload{Name: "web", Budget: minAvailable(1), Startup: 8 * time.Second})
		alive, kill := context.WithCancel(s.t.Context())
		s.must(s.StartFunctions(alive))
		drained := make(chan error, 1)
		go func() { drained <- drain(s.t.Context(), s, instance) }()
		s.awaitRelease(1)

		kill()
		s.Webhook.Close()

		s.must(<-drained)
		// Its budget keeps the released pod until the replacement is Ready.
		s.expectNoDip()
	})
}

func TestDrainerFinishesIfTheWebhookCanNeverReadTheCluster(t *testing.T) {
	withEitherDrainer(t, lab.Settings{}, func(s *scene, drain drainer) {
		instance := s.populateStranger(1, lab.Workload{Name: "web"})
		s.must(s.AwaitWebhook(s.t.Context()))
		s.Observe(func(lab.Call) { panic(http.ErrAbortHandler) })

		s.must(drain(s.t.Context(), s, instance))

		s.awaitLog("refused an eviction in doubt(?s:.*)allowed an eviction in doubt")
	})
}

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
	for name, address := range map[string]*kube.Address{"no address": nil, "an old one": {Endpoint: "https://" + s.closedPort()}} {
		ask := s.askCold("/"+string(hold.NewPath([]byte("known"), lab.ClusterName, address)), pod)
		if ask(); !strings.Contains(ask(), held) {
			t.Errorf("with %s: got %s", name, ask())
		}
	}
	s.Cloud.SetFailing("GetSecretValue", true)
	ask := s.askCold(url, pod)
	s.await("a refusal", func() bool { return strings.Contains(ask(), "its secret cannot be read; if that lasts") })
}

func (s *scene) closedPort() string {
	addresses, err := lab.FreeAddresses(s.t.Context(), 1)
	s.must(err)
	return addresses[0]
}
