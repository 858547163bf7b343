package e2e

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// A driver starts to drain instances. Its result waits until that has succeeded.
type driver func(s *scene, instances ...string) (await func())

func byHook(s *scene, instances ...string) func() {
	s.t.Helper()
	s.Cloud.ScaleIn(instances...)
	s.startFunctions()
	return func() { s.t.Helper(); s.awaitRetired(instances...) }
}

func byHand(s *scene, instances ...string) func() {
	s.t.Helper()
	drain := s.drain(instances)
	return func() { s.t.Helper(); drain.expectDrained() }
}

// eitherWay runs a test once through the functions, and once through the command line.
func eitherWay(t *testing.T, test func(*scene, driver)) {
	t.Helper()
	t.Parallel()
	for name, drive := range map[string]driver{"hook": byHook, "command": byHand} {
		t.Run(name, func(t *testing.T) { test(newScene(t, lab.Settings{}), drive) })
	}
}

// A run is the real binary at work.
type run struct {
	*exec.Cmd
	s              *scene
	instances      []string
	stdout, stderr logBuffer
}

// prepare gives the command only the rights of `lifeboat rbac`, unless its arguments name another user.
func (s *scene) prepare(tool string, args ...string) *run {
	s.t.Helper()
	if !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--as=") }) {
		args = append(args, "--as=operator", "--as-group=lifeboat")
	}
	r := s.command(tool, args...)
	r.Env = append(r.Env, "KUBECONFIG="+s.Kubeconfig,
		"PATH="+filepath.Dir(r.Path)+string(os.PathListSeparator)+os.Getenv("PATH"))
	return r
}

func (s *scene) command(tool string, args ...string) *run {
	s.t.Helper()
	command, err := lab.Command(s.t.Context(), s.Dir, tool, args...)
	s.must(err)
	r := &run{Cmd: command, s: s}
	r.Stdout, r.Stderr = io.MultiWriter(&r.stdout, s.log), io.MultiWriter(&r.stderr, s.log)
	return r
}

func (r *run) start() *run {
	r.s.t.Helper()
	r.s.must(r.Start())
	// A command that hangs fails its own test, and not the whole package.
	limit := time.AfterFunc(4*time.Minute, func() { _ = r.Process.Kill() })
	r.s.t.Cleanup(func() { limit.Stop() })
	return r
}

func (s *scene) lifeboat(args ...string) *run {
	s.t.Helper()
	return s.prepare("lifeboat", args...).start()
}

// onAWS runs the real binary with the AWS SDK's variables, and no kubeconfig.
func (s *scene) onAWS(args ...string) *run {
	s.t.Helper()
	r := s.command("lifeboat", args...)
	r.Env = append(r.Env, s.Cloud.Environment()...)
	return r.start()
}

// onBoth has the administrator's kubeconfig too.
func (s *scene) onBoth(args ...string) *run {
	s.t.Helper()
	r := s.command("lifeboat", args...)
	r.Env = append(append(r.Env, s.Cloud.Environment()...), "KUBECONFIG="+s.Kubeconfig)
	return r.start()
}

func (s *scene) drain(instances []string, flags ...string) *run {
	s.t.Helper()
	r := s.lifeboat(slices.Concat([]string{"drain"}, nodeNames(instances), flags)...)
	r.instances = instances
	return r
}

func nodeNames(instances []string) []string {
	names := make([]string, len(instances))
	for i, instance := range instances {
		names[i] = lab.NodeName(instance)
	}
	return names
}

func (r *run) output() string { return r.stdout.String() + r.stderr.String() }

func (r *run) awaitOutput(text string) {
	r.s.t.Helper()
	r.s.await("the command to say "+text, func() bool { return strings.Contains(r.output(), text) })
}

// awaitEnd takes any status, and returns what the command said.
func (r *run) awaitEnd() string {
	_ = r.Wait()
	return r.output()
}

// expectExit waits for the command, and checks its status and what it said.
func (r *run) expectExit(status int, texts ...string) *run {
	r.s.t.Helper()
	if err := r.Wait(); r.ProcessState.ExitCode() != status {
		r.s.t.Fatalf("%v ended with %v, want status %d", r.Args[1:], err, status)
	}
	for _, text := range texts {
		if !strings.Contains(r.output(), text) {
			r.s.t.Errorf("%v did not say %q", r.Args[1:], text)
		}
	}
	return r
}

func (r *run) expectDrained(texts ...string) *run {
	r.s.t.Helper()
	r.expectExit(0, texts...)
	for _, instance := range r.instances {
		for _, pod := range r.s.podsOn(instance) {
			if pod.Labels["app"] != "agent" && pod.Status.Phase != corev1.PodSucceeded && pod.Name != r.s.lingering {
				r.s.t.Errorf("pod %s is still on its node", pod.Name)
			}
		}
	}
	r.s.expectOnlyCordon(r.instances...)
	return r
}

// A printedReport is the JSON output as its readers know it. Later releases keep every field.
type printedReport struct {
	DryRun bool `json:"dryRun"`
	Nodes  []struct {
		Name  string       `json:"name"`
		State string       `json:"state"`
		Pods  []printedPod `json:"pods"`
	} `json:"nodes"`
	Dips []printedDip `json:"dips"`
}

type printedPod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Decision  string `json:"decision"`
	Result    string `json:"result"`
	Reason    string `json:"reason"`
}

type printedDip struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Ready     int    `json:"ready"`
	Evicted   int    `json:"evicted"`
}

func (r *run) report() printedReport {
	r.s.t.Helper()
	var report printedReport
	r.s.must(json.Unmarshal([]byte(r.stdout.String()), &report))
	return report
}

// byWorkload sums up each pod's entry as "decision/result".
func (p printedReport) byWorkload() map[string]string {
	summary := map[string]string{}
	for _, node := range p.Nodes {
		for _, pod := range node.Pods {
			if workload, _, _ := strings.Cut(pod.Name, "-"); pod.Reason != "" && pod.Namespace != "" {
				summary[workload] = pod.Decision + "/" + pod.Result
			}
		}
	}
	return summary
}
