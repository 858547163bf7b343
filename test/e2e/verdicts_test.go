package e2e

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/test/compare"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// An auditedWorkload is part of the JSON output, of which later releases keep every field.
type auditedWorkload struct {
	Namespace   string `json:"namespace"`
	Kind        string `json:"kind"`
	Name        string `json:"name"`
	Verdict     string `json:"verdict"`
	ScaleIn     string `json:"scaleIn"`
	Spot        string `json:"spot"`
	Kubectl     string `json:"kubectl"`
	Webhook     string `json:"webhook"`
	NeverPicked []struct {
		Autoscaler string `json:"autoscaler"`
	} `json:"neverPicked"`
	Findings []struct {
		Cause         string `json:"cause"`
		Reason        string `json:"reason"`
		Fix           string `json:"fix"`
		IsCommand     bool   `json:"isCommand"`
		WrittenBackBy string `json:"writtenBackBy"`
	} `json:"findings"`
}

// audited also has each workload's verdict and causes, by name.
func (s *scene) audited(flags ...string) ([]auditedWorkload, map[string]string) {
	s.t.Helper()
	var report struct {
		Workloads []auditedWorkload `json:"workloads"`
	}
	printed := s.onBoth(append([]string{"audit", "-n", s.Name, "-o", "json"}, flags...)...).expectExit(0)
	s.must(json.Unmarshal([]byte(printed.stdout.String()), &report))
	summary := map[string]string{}
	for _, w := range report.Workloads {
		summary[w.Name] = w.Verdict
		for _, finding := range w.Findings {
			summary[w.Name] += " " + finding.Cause
		}
	}
	return report.Workloads, summary
}

func probed(spec *appsv1.DeploymentSpec) {
	spec.Template.Spec.Containers[0].ReadinessProbe = &corev1.Probe{
		ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}},
	}
}

// paste runs a line in the administrator's shell, and checks what it says.
func (s *scene) paste(line string, texts ...string) {
	s.t.Helper()
	shell := s.prepare("kubectl")
	path, err := exec.LookPath("sh")
	s.must(err)
	shell.Path, shell.Args = path, []string{"sh", "-c", line}
	shell.start().expectExit(0, texts...)
}

func TestAuditsFixesCanBePastedAndLeaveEveryWorkloadSafe(t *testing.T) {
	s := newBareScene(t, lab.Settings{})
	nodes := s.launch(s.Name, 2)
	tidy := func(name string, adjustments ...adjustment) lab.Workload {
		return lab.Workload{Name: name, Startup: time.Second, Adjust: all(append(adjustments, probed)...)}
	}
	apart, slow, guarded := tidy("apart", antiAffinity(corev1.LabelHostname), rolling(1, 1)), tidy("slow"), tidy("guarded")
	shop := tidy("shop")
	apart.Replicas, slow.Grace, guarded.Budget, shop.Grace = 2, 5*time.Minute, minAvailable(2), time.Minute
	s.must(s.Deploy(t.Context(), tidy("fine"), tidy("alone", recreate), tidy("tight", rolling(0, 1)), apart, slow, guarded,
		tidy("waits", annotated("lifeboat/wait", "true")), tidy("pinned", pinnedTo(nodes[0])), shop,
		tidy("odd"), lab.Workload{Name: "blind", Adjust: func(spec *appsv1.DeploymentSpec) {
			spec.Template.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80}}
		}}))
	s.create(`{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "shop", "annotations":
		{"alb.ingress.kubernetes.io/target-type": "ip"}},
		"spec": {"selector": {"app": "shop"}, "ports": [{"port": 80}]}}`)
	s.create(`{"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": %q},
		"spec": {"maxUnavailable": 0, "selector": {"matchLabels": {"app": "odd"}}}}`, "it's $(two); `b`")
	tap := s.tap()

	found, summary := s.audited(tap.flag)

	want := map[string]string{
		"fine": "safe", "alone": "outage recreate-strategy", "tight": "outage no-max-surge", "apart": "dips anti-affinity",
		"slow": "safe long-grace-period", "guarded": "blocks tight-budget", "waits": "blocks asks-to-wait",
		"pinned": "outage pinned", "shop": "safe no-prestop-delay no-readiness-gate", "odd": "safe tight-budget",
		"blind": "safe no-readiness-probe",
	}
	if diff := cmp.Diff(want, summary); diff != "" || tap.count("") != tap.count("GET ") || tap.count("") > 13 {
		t.Fatalf("after the requests %v: %s", tap.requests, diff)
	}
	if !slices.IsSortedFunc(found, func(a, b auditedWorkload) int {
		return slices.Index(compare.Verdicts, b.Verdict) - slices.Index(compare.Verdicts, a.Verdict)
	}) {
		t.Errorf("the worst is not first: %v", found)
	}
	s.onBoth("audit", "-n", s.Name, "--fail-on=outage").expectExit(1, "outage or worse: 5",
		"Its one replica cannot be surged", "kubectl drain would take down 8, dip 1, and be blocked by 2.",
		"lifeboat would take down 3, dip 1, and be blocked by 2.",
		"behind the webhook would take down 3, dip 1, and be blocked by 1.",
		"Its node is never picked by Karpenter, since budget guarded allows no eviction", `"sleep":{"seconds":30}`)

	for _, w := range found {
		for _, finding := range w.Findings {
			if !finding.IsCommand {
				continue
			}
			if s.paste(finding.Fix); strings.Contains(finding.Fix, " deployment/") {
				s.edits[w.Name]++
			}
		}
		want[w.Name] = "safe"
	}
	// A verdict is of the moment, and in the middle of an update it can go from safe to worse and back.
	s.kubectl("rollout", "status", "deployment", "--timeout=3m")
	s.must(s.AwaitWhole(t.Context()))
	// No command can mend apart, whose old pods would repel its new ones. Its fix is a spare node.
	s.launch(s.Name, 1)

	// The lab has no controller that would add the gate.
	want["shop"] = "safe no-readiness-gate"
	s.await("the budgets to be counted again", func() bool {
		_, summary = s.audited()
		return cmp.Equal(want, summary)
	})
	s.onBoth("audit", "-n", s.Name, "--fail-on=dips").expectExit(0)
}

func TestAuditAndDryRunForeseeAFullQuota(t *testing.T) {
	s := newBareScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web", Adjust: probed})
	s.limitPods(1)

	found, summary := s.audited()

	if summary["web"] != "outage full-quota" {
		t.Fatalf("got %v", summary)
	}
	s.dryRun(leaving).says(1, ` evict +quota pods has no room`).says(1, "1 of its 1 Ready pods will be evicted first")
	s.paste(found[0].Findings[0].Fix)
	s.await("the quota to have room", func() bool { _, summary := s.audited(); return summary["web"] == "safe" })
	s.drain(leaving).expectDrained()
	s.expectNoDip()
}

func TestAuditWorksWithRightsInOneNamespaceAndRefusesMistakes(t *testing.T) {
	s := newBareScene(t, lab.Settings{})
	s.populate(1, 0, lab.Workload{Name: "web"})
	s.kubectl("create", "rolebinding", "owner", "--clusterrole=view", "--user="+s.Name)
	asOwner := func(flags ...string) *run {
		return s.lifeboat(append([]string{"audit", "--as=" + s.Name}, flags...)...)
	}
	s.await("the owner's rights", func() bool { return asOwner("-n", s.Name).Wait() == nil })

	asOwner("-n", s.Name).expectExit(0, "safe ", "leave out what you may not list: pods of other namespaces, nodes.")

	s.lifeboat("audit", "-n", s.Name).expectExit(0, "outage ", "No other node has room")
	asOwner().expectExit(1, "listing pods", "forbidden")
	asOwner("--fail-on=safe").expectExit(1, "use dips, outage or blocks")
	asOwner("-n", "").expectExit(1, "not the name of a namespace")
	s.lifeboat("audit", "-n", "mistyped", "--fail-on=dips").expectExit(1, "has no workload to check")
}
