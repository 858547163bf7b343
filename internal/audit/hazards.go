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

func (s subject) hazards(times Times, targetedThrough string) (found []plan.Hindrance) {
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
	if targetedThrough == "" {
		return found
	}
	const targeted = "a load balancer targets it by IP, through Service %s, and it has no "
	if !slices.ContainsFunc(spec.Containers, func(c corev1.Container) bool {
		return c.Lifecycle != nil && c.Lifecycle.PreStop != nil
	}) {
		note(noPreStop, targeted+"preStop delay, so unless it is surged it stops while requests still reach it",
			targetedThrough)
	}
	if !plan.HasTargetGate(s.Pod) {
		note(noReadinessGate, targeted+"readiness gate, so a replacement counts as Ready before it gets requests",
			targetedThrough)
	}
	return found
}
