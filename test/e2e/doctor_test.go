package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

// A printedFinding is doctor's JSON as its readers know it. Later releases keep every field.
type printedFinding struct {
	Check   string `json:"check"`
	Subject string `json:"subject"`
	Result  string `json:"result"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

func (r *run) findings(result string) []printedFinding {
	r.s.t.Helper()
	var printed struct {
		Checks []printedFinding `json:"checks"`
	}
	r.s.must(json.Unmarshal([]byte(r.stdout.String()), &printed))
	return slices.DeleteFunc(printed.Checks, func(f printedFinding) bool { return f.Result != result })
}

// expectFailure runs doctor with no kubeconfig, and checks that the one check fails, and no other.
func (s *scene) expectFailure(check, message, fix string, flags ...string) {
	s.t.Helper()
	failed := s.onAWS(append([]string{"doctor", "-o", "json"}, flags...)...).expectExit(1).findings("failed")
	if check == "stack" {
		// With no stack to look from, it misses the kubeconfig too.
		failed = slices.DeleteFunc(failed, func(f printedFinding) bool { return f.Check == "reach" })
	}
	if len(failed) != 1 || failed[0].Check != check ||
		!strings.Contains(failed[0].Message, message) || !strings.Contains(failed[0].Fix, fix) {
		s.t.Errorf("failed: %+v\nwant %s alone, with %q and the fix %q", failed, check, message, fix)
	}
}

func (s *scene) reinstall(settings lab.Settings) {
	s.t.Helper()
	s.must(errors.Join(s.Configure(settings), s.Install()))
}

func (s *scene) changeRule(name string, change func(*cloud.Rule)) {
	s.Cloud.UpdateStack(func(stack *cloud.Stack) {
		change(&stack.Rules[slices.IndexFunc(stack.Rules, func(r cloud.Rule) bool { return r.Name == name })])
	})
}

func (s *scene) replaceHook(hook cloud.Hook) {
	s.Cloud.RemoveHooks(s.Name)
	s.Cloud.AddHook(s.Name, hook)
}

func TestDoctorPassesAHealthyInstallationAndWritesNothing(t *testing.T) {
	s := newScene(t, lab.Settings{})
	s.forbidWrites()
	s.must(s.Install())

	var passed []string
	for _, f := range s.onAWS("doctor", "--config", s.ConfigFile(), "-o", "json").expectExit(0).findings("ok") {
		passed = append(passed, f.Check)
	}

	want := []string{"stack", "config", "rules", "queues", "dead-letters", "hooks", "reach", "rights", "rivals", "pauses"}
	if !slices.Equal(slices.Compact(passed), want) {
		t.Errorf("passed: %v", passed)
	}
	s.Cloud.UpdateGroup(s.Name, func(g *cloud.Group) { g.OwnTags = map[string]string{"lifeboat:paused": ""} })
	s.Cloud.AddHook(s.Name, cloud.Hook{Name: "monthly-backup"})
	s.onAWS("doctor").expectExit(0, "it is paused",
		"Fix: when the emergency is over, run `lifeboat resume`", "hook monthly-backup also holds")
}

func TestEachOfDoctorsChecksFailsWithItsFix(t *testing.T) {
	t.Parallel()
	const deploy = "cdk deploy"
	stack := func(change func(*cloud.Stack)) func(*scene) { return func(s *scene) { s.Cloud.UpdateStack(change) } }
	rule := func(name string, change func(*cloud.Rule)) func(*scene) {
		return func(s *scene) { s.changeRule(name, change) }
	}
	failing := func(action string) func(*scene) { return func(s *scene) { s.Cloud.SetFailing(action, true) } }
	settings := func(to lab.Settings) func(*scene) { return func(s *scene) { s.reinstall(to) } }
	for _, c := range []struct {
		check, message, fix string
		damage              func(*scene)
	}{
		{"stack", "not deployed in this account", deploy, stack(func(s *cloud.Stack) { s.Rules = nil })},
		{"stack", "deployed 2 times", "destroy the other", stack(func(s *cloud.Stack) {
			s.Rules = append(s.Rules, s.Rules...)
		})},
		{"stack", "does not start the sweep function", deploy, rule("SweepRule", func(r *cloud.Rule) { r.Target = "" })},
		{"stack", "ListRules is failing", "events:ListRules", failing("ListRules")},
		{"stack", "Lambda is failing", "lambda:InvokeFunction", failing("Invoke")},
		{"stack", "out of memory", "read the log", stack(func(s *cloud.Stack) {
			for arn := range s.Functions {
				s.Functions[arn] = func(context.Context, json.RawMessage) (json.RawMessage, error) {
					return nil, errors.New("out of memory")
				}
			}
		})},
		{"rules", "its rule is missing", deploy, rule("SpotRule", func(r *cloud.Rule) { r.Description = "" })},
		{"rules", "rule SpotRule is disabled", "enable-rule --name SpotRule", rule("SpotRule", func(r *cloud.Rule) {
			r.State = "DISABLED"
		})},
		{"rules", "rule SweepRule is disabled", "enable-rule --name SweepRule", rule("SweepRule", func(r *cloud.Rule) {
			r.State = "DISABLED"
		})},
		{"rules", "another pattern", deploy, rule("TerminateRule", func(r *cloud.Rule) {
			r.EventPattern = strings.Replace(r.EventPattern, "{", `{"region":["eu-west-1"],`, 1)
		})},
		{"rules", "does not send to the events queue", deploy, rule("TerminateRule", func(r *cloud.Rule) {
			r.Target = cloud.QueueARN("other")
		})},
		{"queues", "the queue does not exist", deploy, func(s *scene) { s.Cloud.DeleteQueue(s.Events.URL) }},
		{"queues", "no function reads it", deploy, stack(func(s *cloud.Stack) { s.Mappings = s.Mappings[1:] })},
		{"queues", "does not read it", "--enabled --uuid drain.fifo", stack(func(s *cloud.Stack) {
			s.Mappings[1].State = "Disabled"
		})},
		{"queues", "101 messages wait", "Queue age", func(s *scene) {
			for range 101 {
				s.send(s.Events.URL, "{}")
			}
		}},
		{"dead-letters", "given up on: 1", "receive-message --queue-url", func(s *scene) {
			s.send(s.Launches.DeadLetters, "?")
		}},
		{"dead-letters", "the queue does not exist", deploy, func(s *scene) { s.Cloud.DeleteQueue(s.Jobs.DeadLetters) }},
		{"hooks", "lacks the hook lifeboat-terminate", deploy, func(s *scene) { s.Cloud.RemoveHooks(s.Name) }},
		{
			"hooks", "lacks the hook lifeboat-launch", "Hooks from elsewhere",
			settings(lab.Settings{Top: "hooks: external", Cluster: "launchHook: true"}),
		},
		{"hooks", "abandons by default", "put the hook again", func(s *scene) {
			s.replaceHook(cloud.Hook{Name: "lifeboat-terminate", Abandons: true})
		}},
		{"hooks", "wrong transition", "put the hook again", func(s *scene) {
			s.replaceHook(cloud.Hook{Name: "lifeboat-terminate", Launch: true})
		}},
		{"hooks", "times out after 30s", "put the hook again", func(s *scene) {
			s.Cloud.AddHook(s.Name, cloud.Hook{Name: "lifeboat-launch", Launch: true, HeartbeatTimeout: 30 * time.Second})
		}},
		{"hooks", "nothing answers in observe mode", "remove the hook", settings(lab.Settings{Top: "mode: observe"})},
		{"hooks", "no such group", "correct its name", settings(lab.Settings{Group: "}, {name: wrokers"})},
		{"hooks", "managed node group", "remove it from lifeboat.yaml", func(s *scene) {
			s.Cloud.UpdateGroup(s.Name, func(g *cloud.Group) { g.Tags = map[string]string{"eks:nodegroup-name": "blue"} })
		}},
		{
			"hooks", "DescribeLifecycleHooks is failing",
			"autoscaling:DescribeLifecycleHooks", failing("DescribeLifecycleHooks"),
		},
		{"reach", "No cluster found", "check the cluster's name", failing("DescribeCluster")},
		{"reach", "connection refused", "'vpc' in lifeboat.yaml", func(s *scene) { s.addSilentCluster(lab.ClusterName)() }},
		{"reach", "is not a kubeconfig", "the secret lifeboat/kops", func(s *scene) {
			s.Cloud.PutSecret("lifeboat/kops", "a-bare-token")
			s.reinstall(lab.Settings{Cluster: "kubeconfigSecret: lifeboat/kops"})
		}},
		{"rivals", "hook nodes-NTHLifecycleHook", "docs/switching.md", func(s *scene) {
			s.Cloud.AddHook(s.Name, cloud.Hook{Name: "nodes-NTHLifecycleHook"})
		}},
	} {
		t.Run(c.check+": "+c.message, func(t *testing.T) {
			s := newScene(t, lab.Settings{})
			s.must(s.Install())

			c.damage(s)

			s.expectFailure(c.check, c.message, c.fix)
		})
	}
}

func TestDoctorComparesTheFileByWhatItSays(t *testing.T) {
	s := newScene(t, lab.Settings{})
	s.must(s.Install())
	text, err := os.ReadFile(s.ConfigFile())
	s.must(err)
	s.must(os.WriteFile(filepath.Join(s.Dir, "commented.yaml"), append([]byte("# The same\n"), text...), 0o600))
	s.onAWS("doctor", "--config", "commented.yaml").expectExit(0)

	s.must(s.Configure(lab.Settings{DrainTimeout: time.Hour}))

	s.expectFailure("config", "the file differs", "cdk deploy", "--config", s.ConfigFile())
}

func TestDoctorWithNoStackGoesByTheFileAndTheKubeconfig(t *testing.T) {
	s := newBareScene(t, lab.Settings{})

	doctor := s.onBoth("doctor", "-o", "json").expectExit(1)

	for result, want := range map[string][]string{
		"failed": {"stack", "hooks"}, "skipped": {"rules", "queues", "dead-letters"},
		"ok": {"reach", "rights", "rivals", "pauses"},
	} {
		got := doctor.findings(result)
		if !slices.EqualFunc(got, want, func(f printedFinding, check string) bool { return f.Check == check }) {
			t.Errorf("%s: got %+v, want %v", result, got, want)
		}
	}
}

// These two show in the whole cluster, so no other test may run.
func TestDoctorFindsARivalAndAMissingRight(t *testing.T) {
	s := newSoleScene(t, lab.Settings{})
	s.AddHook(s.Name)
	s.must(s.Install())

	s.kubectl("run", "nth", "--image=nth", "--labels=app.kubernetes.io/name=aws-node-termination-handler",
		`--overrides={"spec": {"schedulerName": "none"}}`)
	s.expectFailure("rivals", s.Name+"/nth", "uninstall it")
	s.Cloud.RemoveHooks(s.Name)
	s.reinstall(lab.Settings{Top: "mode: observe"})
	s.onAWS("doctor").expectExit(0, "another drainer does the work while lifeboat observes",
		"its scale-ins cannot be observed")
	s.kubectl("delete", "pod", "nth")

	s.kubectl("patch", "clusterrole", "lifeboat", "--type=json", `--patch=[{"op": "remove", "path": "/rules/0"}]`)
	s.await("the right to go", func() bool { return s.sweep() != nil })
	s.expectFailure("rights", "patch nodes", "lifeboat rbac | kubectl apply -f -")
	s.must(s.GrantRights(t.Context()))
	s.await("the fix to work", func() bool { return s.sweep() == nil })
}
