package drain

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/clock"

	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
	"github.com/lifeboat-k8s/lifeboat/test/simulator"
)

// These tests run the real loop, with its caches and client-go, against a simulated cluster. Each node is drained by
// a process of its own, whose clock is off, whose requests are late, and whose watches lag.

const seeds = 60

var leaving = []string{"n0", "n1", "n2"}

// A trial has the Deployment web, with pods on the leaving nodes and on one that stays.
type trial struct {
	*simulator.Cluster
	t                  *testing.T
	random             *rand.Rand
	options            simulator.Options
	nodes              []string
	maxSurge, minReady int32
	policy             plan.Policy
	consent            terms.Consent
}

type skewedClock struct {
	clock.RealClock
	skew time.Duration
}

func (c skewedClock) Now() time.Time { return time.Now().Add(c.skew) }

func forEachSeed(t *testing.T, try func(*trial)) {
	t.Helper()
	t.Parallel()
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 0))
				s := &trial{
					t: t, random: random, maxSurge: 1 + random.Int32N(3), minReady: random.Int32N(3),
					options: simulator.Options{Seed: seed, Latency: 500 * time.Millisecond, WatchLag: 5 * time.Second},
					policy:  plan.Policy{SurgeTimeout: 10 * time.Minute},
				}
				for range 1 + random.IntN(6) {
					s.nodes = append(s.nodes, fmt.Sprint("n", random.IntN(4)))
				}
				try(s)
			})
		})
	}
}

func (s *trial) deploy(adjustments ...func(*appsv1.DeploymentSpec)) {
	s.Cluster = simulator.Start(s.t, s.options)
	for i := range 4 {
		s.AddNode(fmt.Sprint("n", i), fmt.Sprint("i-", i))
	}
	s.Deploy("web", s.nodes, append(adjustments, func(spec *appsv1.DeploymentSpec) {
		spec.Strategy.RollingUpdate.MaxSurge, spec.MinReadySeconds = new(intstr.FromInt32(s.maxSurge)), s.minReady
	})...)
}

func (s *trial) upTo(limit time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(limit)))
}

func byHand(stage mark.Stage) mark.Mark {
	return mark.CordonByHand(stage, nil, time.Now().Add(time.Hour))
}

// A process drains one node. Nothing but what it has written in the cluster outlasts a crash.
type process struct {
	*trial
	job   job.Job
	clock skewedClock
	delay time.Duration
}

// processes begin within the given time. With none, all nodes are closed first, as dispatch and the command do.
func (s *trial) processes(within time.Duration) (all []process) {
	for _, node := range leaving {
		p := process{trial: s, clock: skewedClock{skew: s.upTo(2*time.Second) - time.Second}, delay: s.upTo(within + 1)}
		if p.job = operatorsJob(node, s.consent); within == 0 {
			s.ChangeNode(node, byHand(mark.Draining))
		}
		all = append(all, p)
	}
	return all
}

func (p process) start(use func(*Drain)) {
	client, err := kube.NewClient(p.Config(), kube.DefaultQPS)
	connect := func(context.Context) (*kube.Client, error) { return client, err }
	batch := NewBatch(p.t.Context(), connect, p.clock, parallel.Unlimited)
	defer batch.Close()
	p.job.Began = p.clock.Now()
	use(batch.Add(Task{
		Job: &p.job, Policy: p.policy, Renewal: time.Hour, Log: slog.New(slog.NewTextHandler(p.t.Output(), nil)),
	}, p.Node(p.job.Node)))
}

func operatorsJob(node string, consent terms.Consent) job.Job {
	j := job.New("", "", terms.Entry{Cause: terms.Manual, Consent: consent}, time.Now())
	j.Node = node
	return j
}

func run(ctx context.Context, d *Drain) (finished bool) {
	for pass := range d.Passes(ctx) {
		finished = pass.Outcome != "" && ctx.Err() == nil
	}
	return finished
}

// drain has each process crash after the given time and begin again, until its drain is finished.
func (s *trial) drain(processes []process, crashAfter time.Duration) {
	began := time.Now()
	parallel.Each(processes, parallel.Unlimited, func(p process) {
		time.Sleep(p.delay)
		for finished := false; !finished; {
			if time.Since(began) > 5*time.Minute {
				s.t.Errorf("the drain of %s does not end", p.job.Node)
				return
			}
			ctx, cancel := context.WithTimeout(s.t.Context(), crashAfter)
			p.start(func(d *Drain) { finished = run(ctx, d) })
			cancel()
		}
		s.ChangeNode(p.job.Node, byHand(mark.Waiting))
	})
}

const never = 6 * time.Minute

// expectReady first lets late writes land, and the ReplicaSet act on them.
func (s *trial) expectReady(least int) simulator.Record {
	s.t.Helper()
	time.Sleep(10 * time.Second)
	record := s.RecordOf("web")
	if record.LeastReady < least {
		s.t.Errorf("only %d of the pods on %v were Ready at one time, want %d", record.LeastReady, s.nodes, least)
	}
	if released := s.Pods(simulator.IsReleased); len(released) > 0 {
		s.t.Errorf("%s was left released", released[0].Name)
	}
	return record
}

func (s *trial) expectEmpty() {
	s.t.Helper()
	if left := s.Pods(simulator.On(leaving...)); len(left) > 0 {
		s.t.Errorf("%s is still on %s", left[0].Name, left[0].Spec.NodeName)
	}
}

func TestNoOrderOfEventsDipsAWorkloadOrExceedsItsMaxSurge(t *testing.T) {
	forEachSeed(t, func(s *trial) {
		s.deploy()
		moved := len(s.Pods(simulator.On(leaving...)))
		s.drain(s.processes(0), 4*time.Second+s.upTo(20*time.Second))
		s.expectEmpty()
		if record := s.expectReady(len(s.nodes)); record.Created != moved || record.MostReleased > int(s.maxSurge) {
			s.t.Errorf("got %+v for %d moved pods and a maxSurge of %d", record, moved, s.maxSurge)
		}
	})
}

func TestUrgentDrainsThatBeginAtDifferentTimesCauseNoDip(t *testing.T) {
	forEachSeed(t, func(s *trial) {
		s.deploy()
		processes := s.processes(6 * time.Second)
		for i := range processes {
			if j := &processes[i].job; s.random.IntN(2) == 0 {
				j.Entries = j.Entries.With(terms.Entry{Cause: terms.Spot})
			}
		}
		s.drain(processes, never)
		s.expectEmpty()
		s.expectReady(len(s.nodes))
	})
}

func TestReplacementThatToleratesTheCordonIsNeverEvictedWhileADrainCountsOnIt(t *testing.T) {
	forEachSeed(t, func(s *trial) {
		s.deploy(func(spec *appsv1.DeploymentSpec) {
			spec.Template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		})
		s.drain(s.processes(6*time.Second), never)
		s.expectReady(len(s.nodes))
	})
}

func TestWorkloadThatIsEvictedKeepsOnePodReadyAcrossNodes(t *testing.T) {
	forEachSeed(t, func(s *trial) {
		s.nodes = append(s.nodes, "n0")
		s.deploy(func(spec *appsv1.DeploymentSpec) { spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType })
		s.drain(s.processes(2*time.Second), never)
		s.expectEmpty()
		s.expectReady(1)
	})
}

func TestLastReadyPodStaysWhenAnotherDrainIsSeenToEndBeforeItsPodIs(t *testing.T) {
	forEachSeed(t, func(s *trial) {
		s.nodes, s.options.WatchLag = []string{"n0", "n1"}, 20*time.Second
		s.deploy(func(spec *appsv1.DeploymentSpec) { spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType })
		client, err := kube.NewClient(s.Config(), kube.DefaultQPS)
		// The test plays the drain of n1, which ends as soon as it has the word that it waits for.
		evictAndEnd := func() {
			for len(mark.DrainOf(s.Node("n0")).KeepsReady) == 0 {
				time.Sleep(time.Second)
			}
			if err == nil {
				err = client.Evict(s.t.Context(), s.Pods(simulator.On("n1"))[0], *metav1.NewDeleteOptions(1))
			}
			s.ChangeNode("n1", byHand(mark.Waiting))
		}

		processes := s.processes(0)
		parallel.Do(evictAndEnd, func() { s.drain(processes[:1], never) })

		if err != nil {
			s.t.Fatal(err)
		}
		s.expectEmpty()
		s.expectReady(1)
	})
}

func TestQuotaWithRoomForOneMorePodCausesNoDip(t *testing.T) {
	forEachSeed(t, func(s *trial) {
		// A quota that has stood for three seconds is believed, so a watch must not lag by as much.
		s.options.Quota, s.options.WatchLag = new(len(s.nodes)+1), time.Second
		s.deploy()
		s.drain(s.processes(0), never)
		s.expectEmpty()
		s.expectReady(len(s.nodes))
	})
}

func TestSurgeWithTooLittleRoomIsUndoneWithNoDip(t *testing.T) {
	forEachSeed(t, func(s *trial) {
		s.options.Room, s.policy.SurgeTimeout = new(s.random.IntN(4)), 20*time.Second
		s.deploy()
		s.drain(s.processes(0), never)
		s.expectReady(len(s.nodes))
	})
}

func TestDrainThatIsCalledOffAtAnyMomentIsUndoneWithNoDip(t *testing.T) {
	forEachSeed(t, func(s *trial) {
		s.options.Room = new(s.random.IntN(4))
		s.deploy()
		ctx, cancel := context.WithTimeout(s.t.Context(), s.upTo(10*time.Second))
		defer cancel()
		parallel.Each(s.processes(0), parallel.Unlimited, func(p process) {
			p.start(func(d *Drain) {
				run(ctx, d)
				if _, err := d.Undo(s.t.Context()); err != nil {
					s.t.Errorf("%s: %v", p.job.Node, err)
				}
			})
		})
		s.expectReady(len(s.nodes))
	})
}
