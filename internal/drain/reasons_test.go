package drain

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
	"github.com/lifeboat-k8s/lifeboat/test/simulator"
)

var (
	drains    = flag.Int("drains", 300, "how many drains to simulate")
	firstSeed = flag.Uint64("seed", 0, "the seed of the first; with -drains=1, its log is shown")
)

// These are short, since a simulated second costs as much as any other.
const (
	shortTimeout = 8 * time.Second
	shortNotice  = 48 * time.Second
	invocation   = 10 * time.Second
)

// A scenario is a few Deployments, what befalls their new pods, and the drains of one node or two.
type scenario struct {
	*simulator.Cluster
	t       *testing.T
	random  *rand.Rand
	options simulator.Options
	leaving []string
	// notice is zero for an operator's drains. The spare node joins after spareJoins.
	notice     terms.Notice
	isSpot     bool
	spareJoins time.Duration
	crashes    int
	apps       map[string]app
	log        *slog.Logger
}

type app struct {
	nodes  []string
	adjust []func(*appsv1.DeploymentSpec)
}

func newScenario(t *testing.T, seed uint64) *scenario {
	t.Helper()
	return &scenario{
		t: t, random: rand.New(rand.NewPCG(seed, 2)), leaving: []string{"n0"}, apps: map[string]app{},
		log: slog.New(slog.NewTextHandler(t.Output(), nil)),
		options: simulator.Options{
			Seed: seed, Latency: 100 * time.Millisecond, WatchLag: time.Second, Troubles: map[string]simulator.Trouble{},
			Settings: simulator.Settings{SurgeTimeout: shortTimeout, Skew: 2 * time.Second},
		},
	}
}

// goesIn gives the machines a notice. Each pod has 30 s of grace.
func (s *scenario) goesIn(notice time.Duration) *scenario {
	s.notice = terms.Notice{At: time.Now(), Deadline: time.Now().Add(notice)}
	s.options.Settings.Forced = s.notice.Deadline.Add(-min(34*time.Second, notice/2))
	return s
}

func (s *scenario) stays() { s.notice, s.options.Settings.Forced = terms.Notice{}, time.Time{} }

func (s *scenario) isLeft(pod *corev1.Pod) bool {
	return simulator.On(s.leaving...)(pod) && pod.DeletionTimestamp == nil
}

func (s *scenario) oneIn(n int) bool { return s.random.IntN(n) == 0 }

// someTime ends before the surge timeout, after it, or never.
func (s *scenario) someTime() time.Duration {
	if s.oneIn(3) {
		return time.Hour
	}
	return time.Duration(s.random.Int64N(int64(3 * shortTimeout)))
}

func (s *scenario) generate() *scenario {
	if s.options.Settings.EvictAfterTimeout = s.oneIn(8); !s.oneIn(3) {
		s.goesIn(shortNotice).isSpot = s.oneIn(4)
	}
	if s.crashes = s.random.IntN(3); s.oneIn(3) {
		s.leaving = append(s.leaving, "n1")
	}
	pods := 0
	for i := range 1 + s.random.IntN(2) {
		name := fmt.Sprint("app", i)
		s.apps[name] = s.generateApp(name)
		if pods += len(s.apps[name].nodes); s.oneIn(2) {
			kind := simulator.TroubleKind(s.random.IntN(int(simulator.TroubleKinds)))
			s.options.Troubles[name] = simulator.Trouble{Kind: kind, For: s.someTime()}
		}
	}
	switch s.random.IntN(10) {
	case 0, 1:
		s.spareJoins = s.someTime()
	case 2, 3:
		s.options.Quota = new(pods + s.random.IntN(3))
	case 4:
		s.options.Outage = s.someTime()
	case 5:
		s.options.Denies = s.oneIn(2)
	case 6:
		s.options.Room = new(s.random.IntN(2))
	}
	return s
}

func (s *scenario) generateApp(name string) (a app) {
	for range 1 + s.random.IntN(3) {
		a.nodes = append(a.nodes, s.leaving[s.random.IntN(len(s.leaving))])
	}
	maxSurge, trait := intstr.FromInt(1+s.random.IntN(2)), s.random.IntN(12)
	a.adjust = append(a.adjust, func(spec *appsv1.DeploymentSpec) {
		switch spec.Strategy.RollingUpdate.MaxSurge = &maxSurge; trait {
		case 0:
			spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
		case 1:
			spec.Template.Labels = map[string]string{"lifeboat/surge": "false"}
		case 2:
			spec.Template.Annotations = map[string]string{"lifeboat/wait": "true"}
		case 3:
			spec.Template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
					TopologyKey: corev1.LabelHostname, LabelSelector: metav1.SetAsLabelSelector(map[string]string{"app": name}),
				}},
			}}
		}
	})
	return a
}

func instanceOf(node string) string { return "i-0000000000000000" + node[1:] }

// play drains the nodes side by side, each in a process of its own.
func (s *scenario) play() []simulator.EarlyStop {
	s.Cluster = simulator.Start(s.t, s.options)
	for _, node := range s.leaving {
		s.AddNode(node, instanceOf(node))
		s.ChangeNode(node, mark.Cordon(mark.Draining, time.Time{}))
	}
	if s.spareJoins == 0 {
		s.AddNode("n9", instanceOf("n9"))
	} else {
		defer time.AfterFunc(s.spareJoins, func() { s.AddNode("n9", instanceOf("n9")) }).Stop()
	}
	for _, name := range []string{"app0", "app1", "app2"} {
		if a, found := s.apps[name]; found {
			s.Deploy(name, a.nodes, a.adjust...)
		}
	}
	var processes []func()
	for _, node := range s.leaving {
		random := rand.New(rand.NewPCG(s.random.Uint64(), 3))
		processes = append(processes, func() { s.drain(node, random) })
	}
	parallel.Do(processes...)
	return s.EarlyStops()
}

// drain begins each invocation from the job as it was last queued. A crash queues none, and an operator has none.
func (s *scenario) drain(node string, random *rand.Rand) {
	clock := skewedClock{skew: time.Duration(random.Int64N(int64(time.Second))) - time.Second/2}
	began, machineGoes := time.Now(), !s.notice.At.IsZero()
	cause := terms.Entry{Cause: terms.Terminate, Notice: s.notice}
	if s.isSpot {
		cause.Cause = terms.Spot
	}
	consent := terms.Consent{EvictAfterTimeout: s.options.Settings.EvictAfterTimeout}
	cause.Consent = consent
	first := job.New(instanceOf(node), "lab", cause, began)
	first.Node, first.Hook = node, &job.Hook{Group: "lab", Name: "hook", TimeoutSeconds: 30}
	queued, _ := first.Encode()
	for crashes, finished := s.crashes, false; !finished; crashes-- {
		lifetime := time.Hour
		if crashes > 0 {
			lifetime = time.Duration(random.Int64N(int64(invocation)))
		}
		task := Task{
			Job: new(operatorsJob(node, consent)), Log: s.log, Renewal: time.Hour,
			Policy: plan.Policy{SurgeTimeout: s.options.Settings.SurgeTimeout},
			// An operator gives up on a pod that asks to wait.
			Until: began.Add(3 * s.options.Settings.SurgeTimeout),
		}
		if machineGoes {
			j, err := job.Decode(queued)
			if err != nil {
				s.t.Error(err)
				return
			}
			task.Job, task.Renewal, task.Until = &j, 0, clock.Now().Add(invocation)
		}
		var hasCrashed bool
		if finished, hasCrashed = s.invoke(task, clock, lifetime); !hasCrashed {
			finished = finished || !machineGoes
			queued, _ = task.Job.Encode()
		}
		if machineGoes && !finished && time.Since(s.notice.Deadline) > time.Minute {
			s.t.Errorf("the drain of %s does not end", node)
			return
		}
	}
}

func (s *scenario) invoke(task Task, clock skewedClock, lifetime time.Duration) (finished, hasCrashed bool) {
	ctx, cancel := context.WithTimeout(s.t.Context(), lifetime)
	defer cancel()
	client, err := kube.NewClient(s.Config(), kube.DefaultQPS)
	batch := NewBatch(ctx, func(context.Context) (*kube.Client, error) { return client, err }, clock, parallel.Unlimited)
	defer batch.Close()
	return run(ctx, batch.Add(task, s.Node(task.Job.Node))), ctx.Err() != nil
}

func TestEachPodThatIsStoppedEarlyHasOneOfTheThreeReasons(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	seen, shards := map[simulator.Reason]int{}, runtime.GOMAXPROCS(0)
	t.Run("shard", func(t *testing.T) {
		for shard := range shards {
			t.Run(fmt.Sprint(shard), func(t *testing.T) {
				t.Parallel()
				for i := shard; i < *drains; i += shards {
					stops := playSeed(t, *firstSeed+uint64(i))
					mu.Lock()
					for _, stop := range stops {
						if seen[stop.Reason]++; stop.Reason == simulator.NoReason {
							t.Errorf("-seed=%d -drains=1: %s", *firstSeed+uint64(i), stop.What)
						}
					}
					mu.Unlock()
				}
			})
		}
	})
	t.Logf("%d drains stopped pods early for these reasons: %v", *drains, seen)
	if maps.DeleteFunc(seen, func(r simulator.Reason, _ int) bool { return r == simulator.NoReason }); *drains >= 300 &&
		len(seen) != 4 {
		t.Errorf("only these reasons came up: %v", seen)
	}
}

func playSeed(t *testing.T, seed uint64) (stops []simulator.EarlyStop) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := newScenario(t, seed).generate()
		if *drains > 1 {
			s.log = slog.New(slog.DiscardHandler)
		} else {
			t.Logf("%+v\nspot: %t, the spare joins after %s, %+v", s.options, s.isSpot, s.spareJoins, s.apps)
		}
		stops = s.play()
		if left := s.Pods(s.isLeft); !s.notice.At.IsZero() && len(left) > 0 {
			t.Errorf("-seed=%d -drains=1: %s was never told to stop", seed, left[0].Name)
		}
	})
	return stops
}
