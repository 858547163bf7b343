package e2e

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// A drainer empties a node from outside lifeboat.
type drainer func(ctx context.Context, s *scene, instance string) error

func withEitherDrainer(t *testing.T, test func(*scene, drainer)) {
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
		t.Run(name, func(t *testing.T) { test(newWebhookScene(t, lab.Settings{}), drain) })
	}
}

func TestDrainerFinishesOnceTheStackIsGone(t *testing.T) {
	withEitherDrainer(t, func(s *scene, drain drainer) {
		instance := s.populateStranger(1, lab.Workload{Name: "web"})
		s.Webhook.Close()

		s.must(drain(s.t.Context(), s, instance))

		s.expectGraceful()
		s.expectUnwritten(s.node(instance).ObjectMeta)
	})
}

func TestDrainerFinishesIfTheWebhookNeverAnswers(t *testing.T) {
	withEitherDrainer(t, func(s *scene, drain drainer) {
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
	withEitherDrainer(t, func(s *scene, drain drainer) {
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
	withEitherDrainer(t, func(s *scene, drain drainer) {
		instance := s.populateStranger(1, lab.Workload{Name: "web"})
		s.must(s.AwaitWebhook(s.t.Context()))
		s.Observe(func(lab.Call) { panic(http.ErrAbortHandler) })

		s.must(drain(s.t.Context(), s, instance))

		s.awaitLog("refused an eviction in doubt(?s:.*)allowed an eviction in doubt")
	})
}
