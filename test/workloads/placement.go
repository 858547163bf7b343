package workloads

import (
	"hash/crc32"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// Nodes get openLabel only once the first pods have been bound as planned. The leaving ones have poolLabel.
const openLabel, poolLabel = "lab/open", "lab/pool"

func (w Workload) awaitBinding(pod *corev1.PodSpec) {
	if w.Nodes != nil {
		pod.NodeSelector[openLabel] = "true"
	}
}

func (w Workload) addPlacement(pod *corev1.PodSpec, nodes []string) {
	w.awaitBinding(pod)
	term := corev1.PodAffinityTerm{LabelSelector: selecting("app", w.Name), TopologyKey: corev1.LabelHostname}
	spread := corev1.TopologySpreadConstraint{
		MaxSkew: 1, TopologyKey: corev1.LabelHostname,
		WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: term.LabelSelector,
	}
	switch w.Placement {
	case apartByZone:
		term.TopologyKey = corev1.LabelTopologyZone
	case apartByRevision:
		// Revisions keep out of each other's way, anywhere in the fleet.
		term.TopologyKey, term.MismatchLabelKeys = openLabel, []string{w.hashLabel()}
	case overZones:
		spread.TopologyKey = corev1.LabelTopologyZone
	case overOpenHosts:
		spread.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
	case byRevision:
		spread.MatchLabelKeys = []string{w.hashLabel()}
	default:
	}
	switch terms := []corev1.PodAffinityTerm{term}; w.Placement {
	case apartByHost, apartByZone, apartByRevision:
		pod.Affinity = &corev1.Affinity{
			PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms},
		}
	case ratherApart:
		preferred := []corev1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: term}}
		pod.Affinity = &corev1.Affinity{
			PodAntiAffinity: &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: preferred},
		}
	case together:
		pod.Affinity = &corev1.Affinity{
			PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms},
		}
	case overZones, overHosts, overOpenHosts, byRevision:
		pod.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{spread}
	case hostPort, preempting:
		w.takeHostPort(pod)
	case pinned:
		pod.NodeSelector[corev1.LabelHostname] = nodes[w.Nodes[0]]
	case oneZone:
		pod.NodeSelector[corev1.LabelTopologyZone] = Zones[w.Nodes[0]]
	case noRoom:
		pod.NodeSelector[poolLabel] = "leaving"
	case toleratesCordon:
		pod.Tolerations = []corev1.Toleration{{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists}}
	case toleratesAll:
		pod.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
}

// takeHostPort gives each workload its own.
func (w Workload) takeHostPort(pod *corev1.PodSpec) {
	port := 1024 + int32(crc32.ChecksumIEEE([]byte(w.Name))%60_000)
	pod.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: port, HostPort: port}}
}

func (w Workload) squatter() string { return w.Name + "-squatter" }

// squatters have the workload's host port on every node that stays, and a lower priority than any other pod.
func (w Workload) squatters(site *lab.Site) []runtime.Object {
	if w.Placement != preempting {
		return nil
	}
	spec := w.spec(site, w.squatter())
	spec.Replicas = new(int32(len(Zones) - Leaving))
	pod := &spec.Template.Spec
	pod.NodeSelector[poolLabel], pod.PriorityClassName = "staying", site.Name+"-"+w.squatter()
	w.takeHostPort(pod)
	spec.Template.Annotations["lab/shutdown"] = "1s"
	return []runtime.Object{
		&schedulingv1.PriorityClass{ObjectMeta: named(pod.PriorityClassName), Value: -100},
		&appsv1.Deployment{ObjectMeta: named(w.squatter()), Spec: spec},
	}
}
