package plan

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

func quotaOf(name corev1.ResourceName, used, hard string) []corev1.ResourceQuota {
	return []corev1.ResourceQuota{{ObjectMeta: metav1.ObjectMeta{Name: "team"}, Status: corev1.ResourceQuotaStatus{
		Used: corev1.ResourceList{name: resource.MustParse(used)}, Hard: corev1.ResourceList{name: resource.MustParse(hard)},
	}}}
}

func TestVerdictsOnANodesGoing(t *testing.T) {
	type change = func(*world, *Surroundings)
	recreates := func(w *world, _ *Surroundings) { w.spec().Strategy.Type = appsv1.RecreateDeploymentStrategyType }
	needs := func(healthy int32) change {
		return func(w *world, _ *Surroundings) {
			w.addPDB("web", policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(healthy))})
		}
	}
	eachPod := func(edit func(*corev1.Pod)) change {
		return func(w *world, _ *Surroundings) {
			for _, pod := range w.Pods {
				edit(pod)
			}
		}
	}
	slow := eachPod(func(pod *corev1.Pod) { makeReady(pod, pod.CreationTimestamp.Add(100*time.Second)) })
	unready := eachPod(func(pod *corev1.Pod) { pod.Status.Conditions = nil })
	crashing := eachPod(func(pod *corev1.Pod) {
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{RestartCount: 9}}
	})
	siblings := []corev1.PodAffinityTerm{{
		TopologyKey:   corev1.LabelHostname,
		LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}},
	}}
	apart := eachPod(func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{
			PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: siblings},
		}
	})
	together := eachPod(func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{
			PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: siblings},
		}
	})
	waits := func(value string) change {
		return eachPod(func(pod *corev1.Pod) {
			pod.Annotations[KarpenterAnnotation], pod.Status.StartTime = value, new(metav1.NewTime(noon))
		})
	}
	noRoom := func(w *world, _ *Surroundings) { w.addNodes("leaving", "full") }
	quota := func(name corev1.ResourceName, used, hard string) change {
		return func(w *world, c *Surroundings) {
			requests := corev1.ResourceList{"cpu": resource.MustParse("500m")}
			w.pod("a").Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}
			c.Quotas = map[string][]corev1.ResourceQuota{"": quotaOf(name, used, hard)}
		}
	}
	forOthers := func(_ *world, c *Surroundings) {
		c.Quotas[""][0].Spec.Scopes = []corev1.ResourceQuotaScope{"Terminating"}
	}
	one, two, spread := []string{"leaving"}, []string{"leaving", "leaving"}, []string{"leaving", "n1", "n2"}

	for _, c := range []struct {
		// want has the verdicts on a scale-in, on spot and under kubectl, and then the causes on spot.
		name, want string
		nodes      []string
		changes    []change
	}{
		{"one replica", "safe safe outage []", one, nil},
		{"one replica that must run alone", "outage outage outage [recreate-strategy]", one, []change{recreates}},
		{"two that must run alone", "dips dips outage [recreate-strategy]", two, []change{recreates}},
		{"a budget that only a surge meets", "safe safe blocks [tight-budget]", one, []change{needs(1)}},
		{"a budget that nothing meets", "blocks blocks blocks [tight-budget]", one, []change{needs(2)}},
		{
			"a tight budget, and no surge", "blocks blocks blocks [recreate-strategy tight-budget]",
			one,
			[]change{needs(1), recreates},
		},
		{"a slow start", "safe outage outage [slow-start]", one, []change{slow}},
		{"slow turns", "dips outage outage [recreate-strategy slow-start]", two, []change{slow, recreates}},
		{"a replica on every node", "dips dips dips [anti-affinity]", spread, []change{apart}},
		{"anti-affinity with a node to spare", "safe safe dips []", spread[:2], []change{apart}},
		{"replicas that must share a node", "outage outage outage [affinity]", two, []change{together}},
		{
			"replicas that must share a node, and cannot surge", "outage outage outage [recreate-strategy affinity]",
			two,
			[]change{together, recreates},
		},
		{"no room", "outage outage outage [no-room]", two, []change{noRoom}},
		{"no room, and a budget", "blocks blocks blocks [no-room tight-budget]", two, []change{noRoom, needs(1)}},
		{"a full quota", "outage outage outage [full-quota]", one, []change{quota("requests.cpu", "500m", "999m")}},
		{"a quota with room for one", "safe safe outage []", one, []change{quota("cpu", "500m", "1")}},
		{"a quota for other pods", "safe safe outage []", one, []change{quota("pods", "1", "1"), forOthers}},
		{"a wait that outlasts only spot", "safe blocks outage [asks-to-wait]", one, []change{waits("10m")}},
		{"a pod that is only unready", "safe safe blocks []", one, []change{unready, needs(1)}},
		{
			"a pod that keeps crashing", "blocks blocks blocks [budget-holds-unready-pod]",
			one,
			[]change{unready, crashing, needs(1)},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			w, around := newWorld(t, 1, c.nodes...), Surroundings{}
			w.addNodes("leaving", "n1", "n2")
			for _, apply := range c.changes {
				apply(w, &around)
			}
			s, order := w.seenFrom(w.pod("a"))
			around.Cluster = w.cluster()
			judge := func(drainer Drainer, notice time.Duration) Finding {
				if order.Terms = w.goesIn(notice).order.Terms; notice == 0 {
					order.Terms = terms.Of(noon, terms.Lenient())
				} else if notice < 5*time.Minute {
					order.Cause = terms.Spot
				}
				found, err := Judge(drainer, s, order, around, noon)
				if err != nil || len(found) != 1 {
					t.Fatalf("got %v, %v", found, err)
				}
				return found[0]
			}

			scaleIn, spot, kubectl := judge(Next, 30*time.Minute), judge(Next, 2*time.Minute), judge(Kubectl, 0)

			causes := []HindranceKind{}
			for _, h := range spot.Hindrances {
				if !slices.Contains(causes, h.Kind) {
					causes = append(causes, h.Kind)
				}
			}
			if got := fmt.Sprint(scaleIn.Verdict, spot.Verdict, kubectl.Verdict, causes); got != c.want {
				t.Errorf("got %s; want %s", got, c.want)
			}
		})
	}
}

func TestWorkloadIsNamedByThePodAloneBeforeAndAfterItsRelease(t *testing.T) {
	w := newWorld(t, 1, "leaving")
	pod := w.pod("a")
	pod.Namespace, pod.OwnerReferences[0].Name = "shop", "web-abc"
	if got := WorkloadName(pod); got != "Deployment shop/web" {
		t.Errorf("got %s", got)
	}
	pod.Namespace = ""
	for released := range w.plannerOf(pod).release(pod, "").Patches {
		if got := WorkloadOf(released); got.Kind != "Deployment" || got.Name != "web" || got.UID != "deployment" {
			t.Errorf("got %v with the owners %v", got, released.OwnerReferences)
		}
	}
	pod.Labels = map[string]string{RolloutHashLabel: "abc"}
	if got := WorkloadName(pod); got != "Rollout /web" {
		t.Errorf("got %s", got)
	}
	if pod.Labels = nil; WorkloadName(pod) != "ReplicaSet /web-abc" {
		t.Errorf("got %s", WorkloadName(pod))
	}
}
