package e2e

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

var emptyDir = corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}

// A tap stands between the command and the API server.
type tap struct {
	// flag points a command at it.
	flag     string
	mu       sync.Mutex
	requests []string
}

func (s *scene) tap() *tap {
	s.t.Helper()
	t := &tap{}
	proxy, err := s.Proxy(func(r *http.Request) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.requests = append(t.requests, r.Method+" "+r.URL.Path)
	})
	s.must(err)
	s.t.Cleanup(proxy.Close)
	t.flag = "--server=" + proxy.URL
	return t
}

// count is how many requests had the text in their method and path.
func (t *tap) count(text string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(t.requests), func(r string) bool { return !strings.Contains(r, text) }))
}

func (t *tap) writes() int {
	return t.count("") - t.count("GET ") - t.count("selfsubjectaccessreviews")
}

// populateMixed fills a node with one pod for each decision.
func (s *scene) populateMixed() []string {
	s.t.Helper()
	leaving := s.launch(s.Name, 1)
	s.addDaemonSet(lab.Workload{Name: "agent"})
	s.addStatefulSet(lab.Workload{Name: "db"})
	s.populate(0, 1, lab.Workload{Name: "web"})
	return leaving
}

func TestDrainReportsEachPodAndUncordonAloneRestoresTheNode(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populateMixed()
	node := lab.NodeName(leaving[0])

	// An administrator could write anything, and must not either.
	drain := s.drain(leaving, "--ignore-daemonsets", "-o", "json", "--as=root",
		"--as-group=system:masters").expectDrained("node/" + node + " drained")

	report := drain.report()
	want := map[string]string{"agent": "leave/ignored", "db": "evict/evicted", "web": "surge/surged"}
	got := report.byWorkload()
	if !maps.Equal(got, want) || report.DryRun || report.Nodes[0].Name != node || report.Nodes[0].State != "drained" {
		t.Errorf("got %v from %+v", got, report)
	}
	if strings.Contains(drain.output(), "\x1b") {
		t.Error("a pipe got escape sequences")
	}
	s.awaitEvent("", "Surging", "its Deployment can run one more pod")
	s.awaitEvent(node, "DrainStarted", "lifeboat drain")
	s.awaitEvent(node, "Drained", "Pods left: 0")

	s.kubectl("uncordon", node)
	s.must(s.Deploy(t.Context(), lab.Workload{Name: "next", Replicas: 2, Adjust: antiAffinity(corev1.LabelHostname)}))
}

func TestDryRunSaysWhatWillDipAndWritesNothing(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populateMixed()
	s.kubectl("create", "pdb", "shared", "--selector=app in (db,web)", "--max-unavailable=0")
	tap := s.tap()

	s.drain(leaving, tap.flag, "--dry-run").expectExit(0, "its Deployment can run one more pod",
		"budget shared would not let it go now", "StatefulSet "+s.Name+"/db: 1 of its 1")
	report := s.drain(leaving, tap.flag, "--dry-run=client", "-o=json").expectExit(0).report()

	got, want := report.byWorkload(), map[string]string{"agent": "leave/", "db": "evict/", "web": "surge/"}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if want := []printedDip{{s.Name, "StatefulSet", "db", 1, 1}}; !report.DryRun || !slices.Equal(report.Dips, want) {
		t.Errorf("got %+v", report)
	}
	if tap.count("GET ") == 0 || tap.count("") != tap.count("GET ") {
		t.Errorf("requests: %v", tap.requests)
	}
}

func TestWorkersBoundTheNodesInFlightAfterAllAreCordoned(t *testing.T) {
	t.Parallel()
	for workers, atOnce := range map[int]int{1: 1, 2: 2, 0: 3} {
		t.Run(fmt.Sprint("workers ", workers), func(t *testing.T) {
			s := newScene(t, lab.Settings{})
			// Its maxSurge would let all three move at once.
			leaving := s.populate(3, 0,
				lab.Workload{Name: "web", Replicas: 3, Adjust: all(antiAffinity(corev1.LabelHostname), rolling(3, 0))},
				lab.Workload{Name: "api", Replicas: 3, Adjust: antiAffinity(corev1.LabelHostname)})
			for _, instance := range leaving {
				s.patchNode(instance, fmt.Sprintf(`{"metadata": {"labels": {"pool": %q}}}`, s.Name))
			}

			// The first node is both named and selected.
			drain := s.drain(leaving[:1], "-l", "pool="+s.Name, fmt.Sprint("--workers=", workers))
			drain.instances = leaving
			s.awaitRelease(atOnce + 1)
			// This outlasts the wait before a fall-back, which nodes that are cordoned must not cause.
			time.Sleep(5 * time.Second)
			if released := len(s.released()); released != atOnce+1 {
				t.Errorf("%d pods are released, want %d of web's and one of api's", released, atOnce)
			}
			s.launch(s.Name, 3)
			drain.expectDrained()

			expectNonePlaced(t, s.expectNoDip(), leaving)
		})
	}
}

func TestPodsThatNeedConsentStopTheDrainBeforeAnyWrite(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.launch(s.Name, 1)
	s.addBarePod(lab.Workload{Name: "bare"})
	s.populate(0, 1, lab.Workload{Name: "cache", Adjust: mounting(emptyDir)}, lab.Workload{Name: "web"})

	s.drain(leaving).expectExit(1, s.Name+"/bare", "pass --force", s.Name+"/cache-", "pass --delete-emptydir-data")
	s.drain(leaving, "--force").expectExit(1, "pass --delete-emptydir-data")
	plan := s.drain(leaving, "--dry-run").expectExit(1, "The drain will not start").stdout.String()
	if !regexp.MustCompile(`(?s)/bare +refuse .*pass --force.*/cache-\S+ +refuse .*/web-\S+ +surge`).MatchString(plan) ||
		strings.Contains(plan, "No workload will dip") {
		t.Errorf("the dry run says:\n%s", plan)
	}
	s.expectUntouched(leaving[0])

	s.drain(leaving, "--force", "--delete-emptydir-data").expectDrained("Pods: 2 surged, 1 evicted")
}

func TestKubectlsFlagsPickPodsAndHowTheyStop(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.launch(s.Name, 1)
	s.addBarePod(lab.Workload{Name: "bare"})
	s.populate(0, 1, held(30*time.Second))
	s.patchPod(s.podsOf("held")[0].Name, `{"metadata": {"annotations": {"lab/dead": "true"}}}`)

	s.drain(leaving, "--pod-selector=app=held", "--disable-eviction", "--grace-period=2",
		"--skip-wait-for-delete-timeout=6").expectExit(0, "1 deleted, 1 ignored")

	stops := s.report().Stops
	if len(stops) != 1 || stops[0].Pod.Labels["app"] != "held" || *stops[0].Pod.DeletionGracePeriodSeconds != 2 {
		t.Fatalf("stops = %v, want one of held, with 2 s of grace", stops)
	}
	if waited := time.Since(stops[0].Pod.DeletionTimestamp.Time); waited < 6*time.Second {
		t.Errorf("the pod was waited for until %v past its deletion timestamp", waited)
	}
}

func TestHeldPodIsRetriedAtABoundedRateAndNeverDeleted(t *testing.T) {
	const timeout = 20 * time.Second
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1, held(5*time.Second), lab.Workload{Name: "web"})
	pod, tap := s.podsOf("held")[0].Name, s.tap()

	s.drain(leaving, tap.flag, "--timeout", timeout.String()).
		expectExit(1, "timed out after 20s", "Pods: 1 surged",
			pod+": could not evict it: The disruption budget held needs 1 healthy pods")

	if tries := tap.count(pod + "/eviction"); tries < 2 || tries > 1+int(timeout/(2*time.Second)) {
		t.Errorf("the eviction was tried %d times", tries)
	}
	s.expectNoDip()
	s.expectOnlyCordon(leaving...)
	s.awaitEvent("", "DrainBlocked", "disruption budget held")
	s.awaitEvent(lab.NodeName(leaving[0]), "DrainIncomplete", "Pods left: 1")
}

func TestQPSBoundsTheRequests(t *testing.T) {
	const qps = 4
	s := newScene(t, lab.Settings{})
	leaving, tap := s.populate(1, 1, lab.Workload{Name: "web"}), s.tap()

	began := time.Now()
	s.drain(leaving, tap.flag, fmt.Sprint("--qps=", qps)).expectDrained()

	if sent, most := tap.count(""), 2*qps+int(qps*time.Since(began).Seconds()); sent > most {
		t.Errorf("%d requests were sent, want at most %d", sent, most)
	}
	s.expectNoDip()
}

func TestMistakeGetsItsCauseBeforeAnyWrite(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving, tap := s.populate(1, 1, lab.Workload{Name: "web"}), s.tap()
	node := lab.NodeName(leaving[0])
	closed, err := lab.FreeAddresses(t.Context(), 1)
	s.must(err)
	empty := filepath.Join(s.Dir, "empty")
	s.must(os.WriteFile(empty, nil, 0o600))
	s.kubectl("create", "clusterrole", s.Name, "--verb=get,list,patch", "--resource=nodes,pods")
	s.kubectl("create", "clusterrolebinding", s.Name, "--clusterrole="+s.Name, "--user="+s.Name)

	for args, want := range map[string]string{
		"drain " + node + " typo " + tap.flag:                `none named "typo"`,
		"undo typo " + tap.flag:                              `none named "typo"`,
		"drain -l pool=none " + tap.flag:                     `no node matches the selector "pool=none"`,
		"drain " + node + " --as=" + s.Name + " " + tap.flag: "right to delete pods, list persistentvolumeclaims",
		"drain " + node + " --as=" + s.Name + " --dry-run":   "cannot list resource",
		"drain " + node + " --server=https://" + closed[0]:   "cannot reach the cluster at https://" + closed[0],
		"drain " + node + " --token=expired":                 "does not accept your credentials",
		"drain " + node + " --context=other":                 `context "other" does not exist`,
		"drain " + node + " --kubeconfig=" + empty:           "no cluster is configured",
		"drain " + node + " --kubeconfig=" + empty + "-typo": "no such file",
	} {
		s.lifeboat(strings.Fields(args)...).expectExit(1, want)
	}

	if tap.writes() > 0 {
		t.Errorf("requests: %v", tap.requests)
	}
	s.expectUntouched(leaving[0])
}

func TestItRunsAsAKubectlPlugin(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web"})

	s.prepare("kubectl", "lifeboat", "drain", "--help").start().expectExit(0, "kubectl lifeboat drain NODE")
	drain := s.prepare("kubectl", "lifeboat", "drain", "node/"+lab.NodeName(leaving[0])+"\r").start()
	drain.instances = leaving

	drain.expectDrained()
	s.expectNoDip()
}

func TestTerminalShowsWhatEachNodeWaitsFor(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 0, lab.Workload{Name: "web"})
	node := lab.NodeName(leaving[0])
	screen, terminal, err := pty.Open()
	s.must(err)
	defer screen.Close()
	s.must(pty.Setsize(screen, &pty.Winsize{Rows: 24, Cols: 200}))

	drain := s.prepare("lifeboat", "drain", node)
	shown := drain.Stdout
	drain.Stdout = terminal
	drain.start()
	s.must(terminal.Close())
	// Reading ends in an error when the command has closed its side.
	go func() { _, _ = io.Copy(shown, screen) }()

	drain.awaitOutput("\x1b[J" + node + "  draining  0 of 1 pods gone\r\n  " + s.Name + "/web-")
	drain.awaitOutput("a replacement has no node to run on")
	s.launch(s.Name, 1)
	drain.expectExit(0)
	drain.awaitOutput("\x1b[J" + node + "  drained\r\nNodes after")
}
