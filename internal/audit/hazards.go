package audit

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// These can hurt a workload's users while all its pods are Ready, so they change no verdict.
const (
	longGrace       plan.HindranceKind = "long-grace-period"
	noProbe         plan.HindranceKind = "no-readiness-probe"
	noPreStop       plan.HindranceKind = "no-prestop-delay"
	noReadinessGate plan.HindranceKind = "no-readiness-gate"
)

// hazards has one of each kind.
type hazards []plan.Hindrance

func (h *hazards) note(cause plan.HindranceKind, format string, args ...any) {
	if !h.has(cause) {
		*h = append(*h, plan.Hindrance{Kind: cause, Reason: fmt.Sprintf(format, args...)})
	}
}

func (h *hazards) has(cause plan.HindranceKind) bool {
	return slices.ContainsFunc(*h, func(known plan.Hindrance) bool { return known.Kind == cause })
}

func (s subject) hazards(times Times) (found hazards) {
	const tooLong = "its grace period of %s is over half of %s, so a pod that is held or replaced late gets only %s"
	switch grace := plan.GracePeriodOf(s.Pod); {
	case grace > times.ScaleIn/2:
		found.note(longGrace, tooLong, grace, "a scale-in's "+times.ScaleIn.String(), times.ScaleIn/2)
	case grace > times.Spot/2:
		found.note(longGrace, tooLong, grace, "a spot notice", times.Spot/2)
	}
	for _, c := range s.Pod.Spec.Containers {
		for _, port := range c.Ports {
			if port.HostPort != 0 && !(*hazards)(&s.Hindrances).has(plan.HostPort) {
				found.note(plan.HostPort, "it has host port %d, so a replacement needs a node where that is free, "+
					"and clients of its node's address lose it", port.HostPort)
			}
		}
	}
	// A sidecar's probe says nothing of the application, so the template is asked where there is one.
	hasProbe := func(c corev1.Container) bool { return c.ReadinessProbe != nil || c.StartupProbe != nil }
	if kind := s.Workload.Kind; kind != "Job" && kind != "Pod" &&
		!slices.ContainsFunc(s.podSpec().Containers, hasProbe) && len(s.Pod.Spec.ReadinessGates) == 0 {
		found.note(noProbe, "it has no readiness probe, so a replacement counts as Ready before it can serve")
	}
	return append(found, s.requestHazards()...)
}

func (s subject) requestHazards() (found hazards) {
	const targeted = "a load balancer targets it by IP, through Service %s, and it has no "
	service, through := s.sorted.ServiceOf(s.Pod), s.sorted.TargetedThrough(s.Pod)
	_, isReady := plan.ReadySince(s.Pod)
	switch {
	case slices.ContainsFunc(s.podSpec().Containers, func(c corev1.Container) bool {
		return c.Lifecycle != nil && c.Lifecycle.PreStop != nil
	}):
	case through != "":
		found.note(noPreStop, targeted+"preStop delay, so unless it is surged it stops while requests still reach it",
			through)
	case service != "" && isReady && !s.Surges:
		found.note(noPreStop, "it cannot be surged and has no preStop sleep, so it stops while Service %s still sends it "+
			"requests", service)
	}
	if through != "" && !plan.HasTargetGate(s.Pod) {
		found.note(noReadinessGate, targeted+"readiness gate, so a replacement counts as Ready before it gets requests",
			through)
	}
	return found
}
