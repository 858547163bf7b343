package audit

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

func (s subject) toPlace(h plan.Hindrance) fix {
	spec := s.podSpec()
	affinity := cmp.Or(spec.Affinity, &corev1.Affinity{})
	keep := func(words string) fix { return fix{words: words, isBeside: true} }
	switch h.Kind {
	case plan.Pinned:
		f := fix{words: "Take the node's name out of its pod template", condition: "it can run on other nodes"}
		if spec.NodeName != "" || spec.NodeSelector[corev1.LabelHostname] != "" {
			f.command = s.patchSpec(`{"nodeName":null,"nodeSelector":{"kubernetes.io/hostname":null}}`)
		}
		return f
	case plan.AntiAffinity:
		rules := cmp.Or(affinity.PodAntiAffinity, &corev1.PodAntiAffinity{})
		if len(rules.RequiredDuringSchedulingIgnoredDuringExecution) == 0 || s.keepsData() {
			return keep("Keep a node for it that has none of the pods which repel it")
		}
		return fix{words: "Keep a spare node for it. If its pods may be together for a while, " +
			"make its podAntiAffinity preferred while that node is there, since the old pods repel the new ones"}
	case plan.Affinity:
		return s.preferAffinity(cmp.Or(affinity.PodAffinity, &corev1.PodAffinity{}))
	case plan.Spread, plan.SpreadCountsNode:
		return s.loosenSpread(h.Kind)
	case plan.IgnoresCordon:
		// A pod that lost a toleration which it needs could start nowhere.
		return fix{words: "Tolerate only the taints that it needs, by key"}
	case plan.FullQuota:
		return s.raiseQuota(h.Object)
	case plan.NoRoom:
		return keep("Keep a node with room that its selectors and tolerations allow, or lower its requests")
	case plan.HostPort:
		return keep("Keep a node that has none of its pods, or reach it through a Service instead")
	case plan.VolumePlacement, loneZone:
		return keep("Keep a second node that can attach its volume, as by a group for each zone")
	case plan.ResourceClaim:
		return fix{
			words: "Give each pod a claim of its own, by resourceClaimTemplateName", condition: "another node has such a device",
		}
	case plan.Preempts:
		return keep("Keep a node with room for it, or give its PriorityClass preemptionPolicy: Never")
	case plan.SlowStart:
		return keep("Keep it off spot instances, or make it start faster")
	default:
		return fix{}
	}
}

func (s subject) preferAffinity(rules *corev1.PodAffinity) fix {
	preferred := slices.Clone(rules.PreferredDuringSchedulingIgnoredDuringExecution)
	for _, term := range rules.RequiredDuringSchedulingIgnoredDuringExecution {
		preferred = append(preferred, corev1.WeightedPodAffinityTerm{Weight: 100, PodAffinityTerm: term})
	}
	return fix{
		words: "Make its podAffinity preferred, and not required", condition: "its pods may be apart for a while",
		command: s.patchSpec(`{"affinity":{"podAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":null,` +
			`"preferredDuringSchedulingIgnoredDuringExecution":` + encode(preferred) + `}}}`),
	}
}

func (s subject) loosenSpread(cause plan.HindranceKind) fix {
	f := fix{words: "Give its spread nodeTaintsPolicy: Honor"}
	constraints := slices.Clone(s.podSpec().TopologySpreadConstraints)
	for i := range constraints {
		if c := &constraints[i]; cause == plan.SpreadCountsNode {
			c.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
		} else {
			c.WhenUnsatisfiable, c.MinDomains = corev1.ScheduleAnyway, nil
			f = fix{words: "Give its spread whenUnsatisfiable: ScheduleAnyway", condition: "it may be uneven for a while"}
		}
	}
	f.command = s.patchSpec(`{"topologySpreadConstraints":` + encode(constraints) + `}`)
	return f
}

func (s subject) raiseQuota(name string) fix {
	f := fix{words: "Raise quota " + name + " until it has room for one more pod of each workload on a node"}
	f.isBeside = true
	if i := slices.IndexFunc(s.in.Quotas, func(q corev1.ResourceQuota) bool { return q.Name == name }); i >= 0 {
		f.changes = &s.in.Quotas[i]
		if needed := plan.Overdrawn(&s.in.Quotas[i], plan.QuotaUsage(s.Pod)); len(needed) > 0 {
			f.command = s.patch("resourcequota/"+name, `{"spec":{"hard":`+encode(needed)+`}}`)
		}
	}
	return f
}
