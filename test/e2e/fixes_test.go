package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/test/compare"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
	"github.com/lifeboat-k8s/lifeboat/test/workloads"
)

// addCharts has workloads as public charts and operators write them.
func (s *scene) addCharts(instance string) {
	s.t.Helper()
	s.addStatefulSet(lab.Workload{Name: "postgres", Adjust: s.addLocalVolume(instance)})
	s.addStatefulSet(lab.Workload{Name: "redis", Adjust: mounting(emptyDir)})
	s.addJob(lab.Workload{Name: "migrate"})
	s.addJob(waitingJob)
	s.kubectl("create", "poddisruptionbudget", "postgres", "--selector=app=postgres", "--min-available=1")
	for _, w := range []lab.Workload{
		{Name: "prometheus", Adjust: recreate},
		{Name: "chart", Adjust: recreate},
		{Name: "router", Adjust: all(onHostPort, probed)},
		{Name: "logs", Adjust: mounting(corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/logs"}})},
		{Name: "kuma", Adjust: mounting(corev1.VolumeSource{NFS: &corev1.NFSVolumeSource{Server: "nfs", Path: "/"}})},
	} {
		s.addDeployment(w)
	}
	s.create(`{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "redis"},
		"spec": {"selector": {"app": "redis"}, "ports": [{"port": 6379}]}}`)
	// The garbage collector leaves what an unknown kind owns.
	s.kubectl("patch", "deployment/prometheus", "--type=merge", "-p", `{"metadata": {"ownerReferences":
		[{"apiVersion": "monitoring.example/v1", "kind": "Prometheus", "name": "main", "uid": "1", "controller": true}]}}`)
	s.kubectl("annotate", "deployment/chart", "meta.helm.sh/release-name=shop")
	s.edits["chart"]++
	s.awaitRest()
}

func TestAuditFindsWhatLosesDataAndPrintsNoCommandForIt(t *testing.T) {
	s := newBareScene(t, lab.Settings{})
	s.addCharts(s.launch(s.Name, 1)[0])
	s.launch(s.Name, 1)

	found, summary := s.audited()

	for name, causes := range map[string][]string{
		"postgres": {"tight-budget", "local-volume"}, "redis": {"empty-dir-data", "no-prestop-delay"},
		"router": {"safe", "host-port"}, "logs": {"safe", "host-path-data"}, "kuma": {"safe", "two-writers"},
	} {
		if !sets.New(strings.Fields(summary[name])...).HasAll(causes...) {
			t.Errorf("%s is %q, want %v", name, summary[name], causes)
		}
	}
	for _, w := range found {
		first := w.Findings[0]
		want := map[string]string{"chart": "Helm release shop", "prometheus": "Prometheus main"}[w.Name]
		if first.WrittenBackBy != want {
			t.Errorf("%s would be written back by %q, want %q", w.Name, first.WrittenBackBy, want)
		}
		for i, finding := range w.Findings {
			if finding.IsCommand != (w.Name == "chart" && i == 0) ||
				finding.IsCommand != strings.HasPrefix(finding.Fix, "kubectl") {
				t.Errorf("%s has the fix %+v", w.Name, finding)
			}
		}
	}
}

func TestAuditFindsADiskWhoseZoneHasNoOtherNode(t *testing.T) {
	s := newBareScene(t, lab.Settings{})
	// The nodes of other tests are in other zones.
	zone := s.Name
	s.launchIn(zone, "elsewhere")
	const disk = `"csi": {"driver": "ebs.csi.aws.com", "volumeHandle": "vol-1"}`
	s.addStatefulSet(lab.Workload{Name: "db", Adjust: all(probed, s.addVolume(disk, corev1.LabelTopologyZone, zone))})
	s.await("its pod to serve", func() bool { return witness.Serves(&s.podsOf("db")[0]) })

	if _, summary := s.audited(); !strings.Contains(summary["db"], "no-other-node-in-zone") {
		t.Errorf("got %v", summary)
	}
	s.launchIn(zone)
	if _, summary := s.audited(); summary["db"] != "outage kind-cannot-surge" {
		t.Errorf("with a second node, got %v", summary)
	}
}

func TestApplyingEveryPrintedCommandEndsWithNoVerdictWorse(t *testing.T) {
	for _, seed := range []uint64{11, 12} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := newBareScene(t, lab.Settings{})
			instances, err := workloads.Furnish(t.Context(), s.Site, workloads.Generate(seed, 24))
			s.must(err)
			s.addCharts(instances[len(instances)-1])
			replicas := s.statefulReplicas()
			before, _ := s.audited()

			after, applied := s.applyFixes()

			if len(applied) < 5 || !maps.Equal(replicas, s.statefulReplicas()) {
				t.Errorf("%v have changed the StatefulSets from %v to %v", applied, replicas, s.statefulReplicas())
			}
			rank := func(verdict string) int { return slices.Index(compare.Verdicts, verdict) }
			for _, was := range before {
				i := slices.IndexFunc(after, func(w auditedWorkload) bool { return w.Name == was.Name })
				if i < 0 || rank(after[i].ScaleIn) > rank(was.ScaleIn) || rank(after[i].Spot) > rank(was.Spot) {
					t.Errorf("%+v has become %+v, by %q", was, after[max(0, i)], applied)
				}
			}
		})
	}
}

// applyFixes pastes each line of the text that is a command, and audits again until there is none.
func (s *scene) applyFixes() (last []auditedWorkload, applied []string) {
	s.t.Helper()
	const mostRounds = 6
	for range mostRounds {
		printed := s.onBoth("audit", "-n", s.Name).expectExit(0).stdout.String()
		commands := regexp.MustCompile(`(?m)^    (.*)$`).FindAllStringSubmatch(printed, -1)
		if len(commands) == 0 {
			break
		}
		for _, command := range commands {
			s.paste(command[1])
			applied = append(applied, command[1])
		}
		s.awaitRest()
	}
	deployments, err := s.Client.AppsV1().Deployments(s.Name).List(s.t.Context(), metav1.ListOptions{})
	s.must(err)
	for _, d := range deployments.Items {
		s.edits[d.Name] = d.Generation - 1
	}
	last, _ = s.audited()
	for _, w := range last {
		for _, finding := range w.Findings {
			if finding.IsCommand {
				s.t.Errorf("after %d rounds, %s still has the fix %s", mostRounds, w.Name, finding.Fix)
			}
		}
	}
	return last, applied
}

// awaitRest waits until no pod has changed for longer than any takes to start or stop. A rollout may be stuck by then.
func (s *scene) awaitRest() {
	s.t.Helper()
	versions, changed := "", time.Now()
	s.await("the pods to rest", func() bool {
		time.Sleep(time.Second)
		var now strings.Builder
		for _, pod := range s.pods() {
			now.WriteString(pod.ResourceVersion)
		}
		if now.String() != versions {
			versions, changed = now.String(), time.Now()
		}
		return time.Since(changed) > 12*time.Second
	})
}

func (s *scene) statefulReplicas() map[string]int32 {
	s.t.Helper()
	list, err := s.Client.AppsV1().StatefulSets(s.Name).List(s.t.Context(), metav1.ListOptions{})
	s.must(err)
	replicas := map[string]int32{}
	for _, set := range list.Items {
		replicas[set.Name] = *set.Spec.Replicas
	}
	return replicas
}
