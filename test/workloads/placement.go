package workloads

import (
	corev1 "k8s.io/api/core/v1"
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
