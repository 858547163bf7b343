package audit

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// These can hurt a workload's users while all its pods are Ready, so they change no verdict.
const (
	longGrace       plan.HindranceKind = "long-grace-period"
	noProbe         plan.HindranceKind = "no-readiness-probe"
	noPreStop       plan.HindranceKind = "no-prestop-delay"
	noReadinessGate plan.HindranceKind = "no-readiness-gate"
)

func (s subject) hazards(times Times, targets []ipTarget) (found []plan.Hindrance) {
	note := func(cause plan.HindranceKind, format string, args ...any) {
		found = append(found, plan.Hindrance{Kind: cause, Reason: fmt.Sprintf(format, args...)})
	}
	const tooLong = "its grace period of %s is over half of %s, so a pod that is held or replaced late gets only %s"
	switch grace := plan.GracePeriodOf(s.Pod); {
	case grace > times.ScaleIn/2:
		note(longGrace, tooLong, grace, "a scale-in's "+times.ScaleIn.String(), times.ScaleIn/2)
	case grace > times.Spot/2:
		note(longGrace, tooLong, grace, "a spot notice", times.Spot/2)
	}
	// A sidecar's probe says nothing of the application, so the template is asked where there is one.
	spec := s.podSpec()
	hasProbe := func(c corev1.Container) bool { return c.ReadinessProbe != nil || c.StartupProbe != nil }
	if kind := s.Workload.Kind; kind != "Job" && kind != "Pod" &&
		!slices.ContainsFunc(spec.Containers, hasProbe) && len(s.Pod.Spec.ReadinessGates) == 0 {
		note(noProbe, "it has no readiness probe, so a replacement counts as Ready before it can serve")
	}
	i := slices.IndexFunc(targets, func(t ipTarget) bool { return t.pods.Matches(labels.Set(s.Pod.Labels)) })
	if i < 0 {
		return found
	}
	const targeted = "a load balancer targets it by IP, through Service %s, and it has no "
	if !slices.ContainsFunc(spec.Containers, func(c corev1.Container) bool {
		return c.Lifecycle != nil && c.Lifecycle.PreStop != nil
	}) {
		note(noPreStop, targeted+"preStop delay, so it stops while requests still reach it", targets[i].service)
	}
	if !slices.ContainsFunc(s.Pod.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool {
		return strings.HasPrefix(string(gate.ConditionType), "target-health.")
	}) {
		note(noReadinessGate, targeted+"readiness gate, so a replacement counts as Ready before it gets requests",
			targets[i].service)
	}
	return found
}

// An ipTarget is a Service whose pods a load balancer reaches directly.
type ipTarget struct {
	service string
	pods    labels.Selector
}

// https://kubernetes-sigs.github.io/aws-load-balancer-controller/latest/guide/service/annotations/
// https://kubernetes-sigs.github.io/aws-load-balancer-controller/latest/guide/ingress/annotations/
const (
	nlbType       = "service.beta.kubernetes.io/aws-load-balancer-type"
	nlbTargetType = "service.beta.kubernetes.io/aws-load-balancer-nlb-target-type"
	albTargetType = "alb.ingress.kubernetes.io/target-type"
)

// ipTargets goes by annotations too, for a user who may not read TargetGroupBindings.
func (n *Namespace) ipTargets() (targets []ipTarget) {
	bound, behindIngress := sets.New(n.BoundByIP...), map[string]string{}
	for i := range n.Ingresses {
		for _, service := range backendsOf(&n.Ingresses[i]) {
			if behindIngress[service] != "ip" {
				behindIngress[service] = n.Ingresses[i].Annotations[albTargetType]
			}
		}
	}
	for _, service := range n.Services {
		targetType, hasIngress := behindIngress[service.Name]
		if own := service.Annotations[albTargetType]; own != "" && hasIngress {
			targetType = own
		}
		byNLB := service.Annotations[nlbTargetType] == "ip" || service.Annotations[nlbType] == "nlb-ip"
		if len(service.Spec.Selector) > 0 && (bound.Has(service.Name) || targetType == "ip" || byNLB) {
			targets = append(targets, ipTarget{service.Name, labels.SelectorFromValidatedSet(service.Spec.Selector)})
		}
	}
	return targets
}

func backendsOf(ingress *networkingv1.Ingress) (services []string) {
	note := func(backend *networkingv1.IngressBackend) {
		if backend != nil && backend.Service != nil {
			services = append(services, backend.Service.Name)
		}
	}
	note(ingress.Spec.DefaultBackend)
	for _, rule := range ingress.Spec.Rules {
		if rule.HTTP != nil {
			for _, path := range rule.HTTP.Paths {
				note(&path.Backend)
			}
		}
	}
	return services
}
