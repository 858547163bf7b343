package e2e

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/clock"

	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
	"github.com/lifeboat-k8s/lifeboat/test/compare"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/workloads"
)

// A freezer has the API server check each write and then drop it, once it is frozen.
// Otherwise one node's first steps could come after those of another, and rightly differ.
type freezer struct {
	next   http.RoundTripper
	frozen *atomic.Bool
}

func (f freezer) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet && f.frozen.Load() {
		request = request.Clone(request.Context())
		query := request.URL.Query()
		query.Set("dryRun", metav1.DryRunAll)
		request.URL.RawQuery = query.Encode()
	}
	return f.next.RoundTrip(request)
}

func (s *scene) freezableClient() (_ *kube.Client, frozen *atomic.Bool) {
	s.t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", s.Kubeconfig)
	s.must(err)
	frozen = &atomic.Bool{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return freezer{next, frozen} })
	client, err := kube.NewClient(config, kube.DefaultQPS)
	s.must(err)
	return client, frozen
}

// firstSteps cordons the nodes, and has the real loop make one pass over each.
func (s *scene) firstSteps(nodes []string, policy plan.Policy) (steps []drain.Status) {
	s.t.Helper()
	client, frozen := s.freezableClient()
	connect := func(context.Context) (*kube.Client, error) { return client, nil }
	batch := drain.NewBatch(s.t.Context(), connect, clock.RealClock{}, parallel.Unlimited)
	defer batch.Close()
	var drains []*drain.Drain
	for _, name := range nodes {
		node, err := client.Node(s.t.Context(), name)
		s.must(err)
		j := job.New("", "", terms.Lenient(), time.Now())
		j.Node = name
		d := batch.Add(drain.Task{
			Job: &j, Policy: policy, Renewal: time.Hour, Log: slog.New(slog.NewTextHandler(s.log, nil)),
		}, node)
		s.must(d.Cordon(s.t.Context(), mark.Draining))
		drains = append(drains, d)
	}
	frozen.Store(true)
	passes, err := parallel.Map(drains, parallel.Unlimited, func(d *drain.Drain) (drain.Pass, error) {
		pass := d.Pass(s.t.Context())
		return pass, pass.Err
	})
	s.must(err)
	for _, pass := range passes {
		steps = append(append(steps, pass.Pods...), pass.Daemons...)
	}
	return steps
}

// dryRunsPlan is by pod. It is checked against what the command prints.
func (s *scene) dryRunsPlan(instances []string, policy plan.Policy) map[string]plan.Planned {
	s.t.Helper()
	var orders []plan.Order
	for _, node := range nodeNames(instances) {
		orders = append(orders, plan.Order{Policy: policy, Terms: terms.Of(time.Now(), terms.Lenient()), Node: node})
	}
	client, _ := s.freezableClient()
	forecast, err := drain.Forecast(s.t.Context(), snapshot.Once(s.t.Context(), client), orders, time.Now())
	s.must(err)
	byPod := map[string]plan.Planned{}
	for _, planned := range forecast.Pods {
		byPod[planned.Pod.Name] = planned
	}
	printed := s.drain(instances, "--dry-run", "--output=json", "--force", "--delete-emptydir-data").expectExit(0)
	for _, node := range printed.report().Nodes {
		for _, pod := range node.Pods {
			if want := byPod[pod.Name].Decision; pod.Decision != string(want.Action) || pod.Reason != want.Reason {
				s.t.Errorf("the command printed %+v, but its plan is %+v", pod, want)
			}
		}
	}
	return byPod
}

// It runs alone, since a pass rightly takes no step if a busy machine makes its read too slow.
func TestDryRunsPlanIsTheRealDrainsFirstStep(t *testing.T) {
	for _, seed := range []uint64{4, 5, 6} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := newSoleScene(t, lab.Settings{})
			instances, err := workloads.Furnish(t.Context(), s.Site, workloads.Generate(seed, 2*compare.FleetSize))
			s.must(err)
			leaving := instances[:workloads.Leaving]
			policy := plan.Policy{SurgeTimeout: 5 * time.Minute}

			planned := s.dryRunsPlan(leaving, policy)
			taken := s.firstSteps(nodeNames(leaving), policy)

			verbs := map[plan.Verb]int{}
			for _, step := range taken {
				want := planned[step.Pod.Name]
				if verbs[step.Verb]++; step.Verb != want.Verb || step.Reason != want.Reason {
					t.Errorf("%s: took %q (%s), planned %q (%s)", step.Pod.Name, step.Verb, step.Reason, want.Verb, want.Reason)
				}
				if step.Failure != "" && want.Caveat == "" {
					t.Errorf("%s: the dry run did not foresee that %s", step.Pod.Name, step.Failure)
				}
			}
			if len(taken) != len(planned) || verbs[plan.Release] == 0 || verbs[plan.Evict] == 0 || verbs[plan.Wait] == 0 {
				t.Errorf("%d pods were planned for, and the steps were %v", len(planned), verbs)
			}
			s.must(s.Remove(t.Context()))
		})
	}
}
