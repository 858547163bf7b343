package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/printable"
)

const (
	mayOverlap = "two copies may run at once"
	// deregistration is about how long a load balancer goes on sending requests to a pod that has been told to stop.
	deregistration = 15
)

func (s subject) findingOf(h plan.Hindrance, times Times) Finding {
	f := Finding{Cause: h.Kind, Reason: h.Reason}
	if slices.Contains([]plan.HindranceKind{
		plan.KindCannotSurge, plan.Recreates, plan.NoMaxSurge, plan.OptedOut, plan.ExclusiveVolume,
	}, h.Kind) {
		if f.Reason = "its pods are evicted before they are replaced, since " + h.Reason; s.Ready == 1 {
			f.Reason = "its one replica cannot be surged, since " + h.Reason
		}
	}
	for _, fix := range []func(plan.Hindrance, Times) (string, string){s.toSurge, s.toPlace, s.toLetGo, s.toServe} {
		if f.Fix == "" {
			f.Fix, f.FixIf = fix(h, times)
		}
	}
	if f.Fix == "" {
		f.Fix = s.kubectl("describe", "pod/"+s.Pod.Name)
		if s.Selector != nil {
			f.Fix = s.kubectl("describe", "pods", "--selector="+metav1.FormatLabelSelector(s.Selector))
		}
	}
	f.Reason = printable.Text(f.Reason)
	return f
}

// toSurge, like those below, has no fix for the causes of the others.
func (s subject) toSurge(h plan.Hindrance, _ Times) (fix, condition string) {
	switch kind := s.Workload.Kind; {
	case h.Kind == plan.Recreates:
		return s.patch(s.object(), `{"spec":{"strategy":{"type":"RollingUpdate"}}}`), mayOverlap
	case h.Kind == plan.NoMaxSurge && kind == plan.RolloutKind.Kind:
		return s.patch(s.object(), `{"spec":{"strategy":{"canary":{"maxSurge":1}}}}`), mayOverlap
	case h.Kind == plan.NoMaxSurge:
		return s.patch(s.object(), `{"spec":{"strategy":{"rollingUpdate":{"maxSurge":1}}}}`), mayOverlap
	case h.Kind == plan.OptedOut:
		return s.optIn(h.Object), mayOverlap
	case h.Kind == plan.NoController:
		return s.kubectl("create", "deployment", s.Pod.Name, "--image="+s.Pod.Spec.Containers[0].Image),
			"it is to come back; copy the rest of its spec"
	case h.Kind == plan.ExclusiveVolume:
		return "Move its data to a claim with accessModes: [ReadWriteMany], such as one on EFS", mayOverlap
	case h.Kind != plan.KindCannotSurge:
		return "", ""
	case kind == "Job":
		return s.patchTemplate(`{"metadata":{"annotations":{"lifeboat/wait":"true"}}}`),
			"it should finish rather than start again"
	case s.Ready > 1 && !s.HasBudget && s.Selector != nil:
		return s.kubectl("create", "poddisruptionbudget", s.Workload.Name, "--max-unavailable=1",
			"--selector="+metav1.FormatLabelSelector(s.Selector)), "it must never lose more than one pod"
	case s.Replicas != nil:
		return s.kubectl("scale", s.object(), fmt.Sprint("--replicas=", *s.Replicas+1)),
			"it cannot spare a pod, and can run one more"
	}
	return "Give its " + printable.Text(s.Workload.Kind) + " one more replica", "it cannot spare a pod"
}

func (s subject) toPlace(h plan.Hindrance, _ Times) (fix, condition string) {
	spec := s.podSpec()
	affinity := cmp.Or(spec.Affinity, &corev1.Affinity{})
	switch h.Kind {
	case plan.Pinned:
		if spec.NodeName == "" && spec.NodeSelector[corev1.LabelHostname] == "" {
			return s.patchSpec(`{"affinity":{"nodeAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":null}}}`),
				"it can run on other nodes"
		}
		return s.patchSpec(`{"nodeName":null,"nodeSelector":{"kubernetes.io/hostname":null}}`), "it can run on other nodes"
	case plan.AntiAffinity:
		rules := cmp.Or(affinity.PodAntiAffinity, &corev1.PodAntiAffinity{})
		if len(rules.RequiredDuringSchedulingIgnoredDuringExecution) == 0 {
			return "Keep a node for it that has none of the pods which repel it", ""
		}
		return s.prefer("podAntiAffinity", corev1.PodAffinity(*rules)), "its pods may be together for a while"
	case plan.Affinity:
		return s.prefer("podAffinity", *cmp.Or(affinity.PodAffinity, &corev1.PodAffinity{})),
			"its pods may be apart for a while"
	case plan.Spread, plan.SpreadCountsNode:
		return s.loosenSpread(h.Kind)
	case plan.IgnoresCordon:
		kept := slices.DeleteFunc(slices.Clone(spec.Tolerations), func(t corev1.Toleration) bool { return t.Key == "" })
		return s.patchSpec(`{"tolerations":` + encode(kept) + `}`), "you then add the taints that it needs, by key"
	case plan.FullQuota:
		return s.raiseQuota(h.Object), ""
	case plan.NoRoom:
		return "Keep a node with room that its selectors and tolerations allow, or lower its requests", ""
	case plan.HostPort:
		return "Keep a node that has none of its pods, or reach it through a Service instead", ""
	case plan.VolumePlacement:
		return "Keep a second node that can attach its volume, as in the volume's zone", ""
	case plan.ResourceClaim:
		return "Give each pod a claim of its own, by resourceClaimTemplateName", "another node has such a device"
	case plan.Preempts:
		return "Keep a node with room for it, or give its PriorityClass preemptionPolicy: Never", "the other must not dip"
	case plan.SlowStart:
		return "Keep it off spot instances, or make it start faster", ""
	default:
		return "", ""
	}
}

func (s subject) prefer(field string, rules corev1.PodAffinity) string {
	preferred := slices.Clone(rules.PreferredDuringSchedulingIgnoredDuringExecution)
	for _, term := range rules.RequiredDuringSchedulingIgnoredDuringExecution {
		preferred = append(preferred, corev1.WeightedPodAffinityTerm{Weight: 100, PodAffinityTerm: term})
	}
	return s.patchSpec(`{"affinity":{"` + field + `":{"requiredDuringSchedulingIgnoredDuringExecution":null,` +
		`"preferredDuringSchedulingIgnoredDuringExecution":` + encode(preferred) + `}}}`)
}

func (s subject) loosenSpread(cause plan.HindranceKind) (fix, condition string) {
	constraints := slices.Clone(s.podSpec().TopologySpreadConstraints)
	for i := range constraints {
		if c := &constraints[i]; cause == plan.SpreadCountsNode {
			c.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
		} else {
			c.WhenUnsatisfiable, c.MinDomains, condition = corev1.ScheduleAnyway, nil, "it may be uneven for a while"
		}
	}
	return s.patchSpec(`{"topologySpreadConstraints":` + encode(constraints) + `}`), condition
}

func (s subject) raiseQuota(name string) string {
	i := slices.IndexFunc(s.in.Quotas, func(q corev1.ResourceQuota) bool { return q.Name == name })
	if needed := plan.Overdrawn(&s.in.Quotas[i], plan.QuotaUsage(s.Pod)); len(needed) > 0 {
		return s.patch("resourcequota/"+name, `{"spec":{"hard":`+encode(needed)+`}}`)
	}
	return "Raise quota " + name + " until it has room for one more pod of each workload on a node"
}

func (s subject) toLetGo(h plan.Hindrance, _ Times) (fix, condition string) {
	budget := "poddisruptionbudget/" + h.Object
	switch h.Kind {
	case plan.AsksToWait:
		return s.unannotate(h.Object), "it may be interrupted"
	case plan.TwoBudgets:
		return s.kubectl("delete", budget), "the other budget is enough"
	case plan.EmptyBudget, plan.TightBudget:
		return s.patch(budget, `{"spec":{"minAvailable":null,"maxUnavailable":1}}`), "it can spare one pod"
	case plan.FailedBudget:
		return s.patch(budget, fmt.Sprintf(`{"spec":{"minAvailable":%d,"maxUnavailable":null}}`, max(0, s.Ready-1))),
			"its selector cannot be narrowed"
	case plan.BudgetHoldsUnwell:
		return s.patch(budget, `{"spec":{"unhealthyPodEvictionPolicy":"AlwaysAllow"}}`), ""
	default:
		return "", ""
	}
}

func (s subject) toServe(h plan.Hindrance, times Times) (fix, condition string) {
	// The first container that has a port is most likely the one that serves.
	containers := s.podSpec().Containers
	i := max(0, slices.IndexFunc(containers, func(c corev1.Container) bool { return len(c.Ports) > 0 }))
	switch h.Kind {
	case longGrace:
		seconds := int(min(times.ScaleIn, times.Spot).Seconds() / 2)
		return s.patchSpec(fmt.Sprintf(`{"terminationGracePeriodSeconds":%d}`, seconds)),
			"it stops in that time; if not, keep it off spot instances, and raise drainTimeout"
	case noProbe:
		port := append(slices.Clone(containers[i].Ports), corev1.ContainerPort{ContainerPort: 8080})[0].ContainerPort
		return s.patchContainer(i, "readinessProbe", fmt.Sprintf(`{"tcpSocket":{"port":%d}}`, port)),
			"it listens on that port once it can serve"
	case noPreStop:
		lifecycle := *cmp.Or(containers[i].Lifecycle, &corev1.Lifecycle{})
		lifecycle.PreStop = &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: deregistration}}
		return s.patchContainer(i, "lifecycle", encode(lifecycle)), "its grace period leaves it time to stop after that"
	case noReadinessGate:
		const inject = "elbv2.k8s.aws/pod-readiness-gate-inject=enabled"
		return strings.Join([]string{"kubectl label namespace", s.Workload.Namespace, inject}, " "),
			"the AWS Load Balancer Controller is installed; only new pods get the gate"
	default:
		return "", ""
	}
}
