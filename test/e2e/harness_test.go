// Package e2e tests lifeboat from notice to terminated machine. Tests share one
// control plane, each on a site of its own, and are judged by the state they leave.
package e2e

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/pkg/app"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

var (
	plane *lab.ControlPlane
	sites atomic.Int32
)

func TestMain(m *testing.M) {
	if err := withPlane(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withPlane(m *testing.M) (err error) {
	if audit.template, err = lab.Synth(context.Background(), "testdata/lifeboat.yaml"); err != nil {
		return err
	}
	if plane, err = lab.StartControlPlane(context.Background()); err != nil {
		return err
	}
	// New kinds hold up the garbage collector for a while, which should not fall into a test.
	if err := plane.InstallRollouts(context.Background()); err != nil {
		return errors.Join(err, plane.Stop())
	}
	// Only a run of all tests can tell that a right is never used.
	if m.Run() == 0 &&
		flag.Lookup("test.run").Value.String()+flag.Lookup("test.skip").Value.String()+
			flag.Lookup("test.list").Value.String() == "" {
		err = unusedRights()
	}
	return errors.Join(err, plane.Stop())
}

// ownPlane is for a test that cannot share the others'.
func ownPlane(t *testing.T) *lab.ControlPlane {
	t.Helper()
	own, err := lab.StartControlPlane(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := own.Stop(); err != nil {
			t.Error(err)
		}
	})
	return own
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
	// trap has whoever writes a line like it panic.
	trap atomic.Pointer[regexp.Regexp]
}

func (b *logBuffer) Write(p []byte) (int, error) {
	if trap := b.trap.Load(); trap != nil && trap.Match(p) {
		panic("the test's own")
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// A scene is a site whose every failure ends the test.
type scene struct {
	*lab.Site
	t        *testing.T
	log      *logBuffer
	metrics  *logBuffer
	witness  *witness.Witness
	settings lab.Settings
	// edits counts the changes that the test itself made to each Deployment.
	edits map[string]int64
	// lingering names a pod whose object the test keeps from going.
	lingering string
}

// newBareScene has no hook on its group.
func newBareScene(t *testing.T, settings lab.Settings) *scene {
	t.Helper()
	t.Parallel()
	return newSoleScene(t, settings)
}

// newSoleScene has no hook either, and runs while no other test does.
func newSoleScene(t *testing.T, settings lab.Settings) *scene {
	t.Helper()
	return newSceneOn(t, plane, settings)
}

func newSceneOn(t *testing.T, plane *lab.ControlPlane, settings lab.Settings) *scene {
	t.Helper()
	s := &scene{t: t, log: &logBuffer{}, metrics: &logBuffer{}, settings: settings, edits: map[string]int64{}}
	var err error
	s.Site, err = plane.NewSite(t.Context(), fmt.Sprintf("site-%d", sites.Add(1)),
		settings, slog.New(slog.NewTextHandler(s.log, nil)))
	s.must(err)
	s.Metrics = s.metrics
	t.Cleanup(func() {
		s.Close()
		s.expectNoTrace()
		// Every list of all nodes or pods in a later test would have to read the site's too.
		s.must(s.Remove(context.WithoutCancel(t.Context())))
		expectAllowed(t, s.Name, s.Cloud.Accesses())
		if strings.Contains(s.log.String(), `msg="lab: `) {
			t.Error("the lab itself failed")
		}
		// A job that has panicked is tried again, so the world may show nothing of it.
		if strings.Contains(s.log.String(), "runtime error") {
			t.Error("a function has panicked")
		}
		if t.Failed() {
			t.Log(s.log)
		}
	})
	return s
}

func newScene(t *testing.T, settings lab.Settings) *scene {
	t.Helper()
	s := newBareScene(t, settings)
	s.AddHook(s.Name)
	return s
}

func (s *scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *scene) launch(group string, count int) []string {
	s.t.Helper()
	instances, err := s.Launch(s.t.Context(), group, count)
	s.must(err)
	return instances
}

// populate fills nodes, adds empty ones, and starts the witness.
func (s *scene) populate(nodes, spares int, workloads ...lab.Workload) []string {
	s.t.Helper()
	instances, err := s.Populate(s.t.Context(), nodes, spares, workloads...)
	s.must(err)
	s.watch()
	return instances
}

// populateGroup puts one workload on a node of another group, with a spare node beside it.
func (s *scene) populateGroup(group string, workload lab.Workload) (instance string) {
	s.t.Helper()
	instance = s.launch(group, 1)[0]
	s.populate(0, 1, workload)
	return instance
}

func (s *scene) watch() {
	s.t.Helper()
	var err error
	s.witness, err = s.Watch(s.t.Context())
	s.must(err)
}

func (s *scene) handlers(stage topology.Stage) *app.App {
	s.t.Helper()
	handlers, err := s.Handlers(stage)
	s.must(err)
	return handlers
}

func (s *scene) startFunctions() {
	s.t.Helper()
	s.must(s.StartFunctions(s.t.Context()))
}

// scaleIn has the functions retire instances, and waits until they are gone.
func (s *scene) scaleIn(instances ...string) {
	s.t.Helper()
	s.Cloud.ScaleIn(instances...)
	s.startFunctions()
	s.awaitRetired(instances...)
}

// awaitRetired also checks that lifeboat ended the wait, rather than a timeout.
func (s *scene) awaitRetired(instances ...string) {
	s.t.Helper()
	s.must(s.AwaitGone(s.t.Context(), instances...))
	for _, instance := range instances {
		if result := s.Cloud.Instance(instance).Actions[0].Result; result != "CONTINUE" {
			s.t.Errorf("the action of %s ended with %q, want CONTINUE", instance, result)
		}
	}
}

func (s *scene) await(what string, holds func() bool) {
	s.t.Helper()
	s.must(lab.Await(s.t.Context(), what, func(context.Context) (bool, error) { return holds(), nil }))
}

func (s *scene) awaitLog(pattern string) {
	s.t.Helper()
	wanted := regexp.MustCompile(pattern)
	s.await("a log line like "+pattern, func() bool { return wanted.MatchString(s.log.String()) })
}

func (s *scene) awaitIdle() {
	s.t.Helper()
	s.await("the queues to be empty", func() bool {
		return !slices.ContainsFunc(s.Queues(), func(q lab.Queue) bool { return len(s.Cloud.Queue(q.URL).Bodies) > 0 })
	})
}

// jobsQueued counts the drains that either lane has ever taken.
func (s *scene) jobsQueued() int {
	return s.Cloud.Queue(s.Jobs.URL).Accepted + s.Cloud.Queue(s.NormalJobs.URL).Accepted
}

func (s *scene) send(queue, body string) {
	s.t.Helper()
	_, err := s.SQS.SendMessage(s.t.Context(), &sqs.SendMessageInput{QueueUrl: &queue, MessageBody: &body})
	s.must(err)
}

func (s *scene) pods() []corev1.Pod {
	s.t.Helper()
	list, err := s.Client.CoreV1().Pods(s.Name).List(s.t.Context(), metav1.ListOptions{})
	s.must(err)
	return list.Items
}

func (s *scene) podsOn(instance string) []corev1.Pod {
	s.t.Helper()
	return slices.DeleteFunc(s.pods(), func(pod corev1.Pod) bool { return pod.Spec.NodeName != lab.NodeName(instance) })
}

func (s *scene) released() []corev1.Pod {
	s.t.Helper()
	return slices.DeleteFunc(s.pods(), func(pod corev1.Pod) bool { return pod.Annotations["lifeboat/released"] == "" })
}

func (s *scene) node(instance string) *corev1.Node {
	s.t.Helper()
	node, err := s.Client.CoreV1().Nodes().Get(s.t.Context(), lab.NodeName(instance), metav1.GetOptions{})
	s.must(err)
	return node
}

func (s *scene) nodeIfAny(instance string) *corev1.Node {
	s.t.Helper()
	node, err := s.Client.CoreV1().Nodes().Get(s.t.Context(), lab.NodeName(instance), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	s.must(err)
	return node
}

func (s *scene) report() witness.Report {
	s.t.Helper()
	report, err := s.witness.Report(s.t.Context())
	s.must(err)
	return report
}
