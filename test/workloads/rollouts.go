package workloads

import (
	"fmt"
	"math/rand/v2"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// A delivery is how a Rollout's updates reach its Service. Argo writes the hash into that, except for a plain canary.
type delivery string

const (
	plainCanary   delivery = "canary"
	serviceCanary delivery = "canary with a stable Service"
	blueGreen     delivery = "blue-green"
)

// mayBecomeRollout leaves the workload's other traits, as a team does that moves to Argo.
func (w *Workload) mayBecomeRollout(dice *rand.Rand) {
	// Argo's own validation refuses an inline rbd disk.
	if w.Kind != deployment || w.Strategy == recreate || w.Disk {
		return
	}
	if w.Delivery = sometimes(dice, 40, plainCanary, serviceCanary, serviceCanary, blueGreen); w.Delivery == "" {
		return
	}
	w.Kind, w.WorkloadRef = rollout, sometimes(dice, 30, true)
	if w.Delivery == blueGreen {
		w.Strategy = ""
	}
	if w.Overlap == serviceByHash {
		w.Overlap = ""
	}
}

func (w Workload) hashLabel() string {
	if w.Kind == rollout {
		return lab.RolloutHashLabel
	}
	return appsv1.DefaultDeploymentUniqueLabelKey
}

func (w Workload) rolloutObjects(spec appsv1.DeploymentSpec) []runtime.Object {
	if w.Delivery == blueGreen {
		return lab.Rollout(w.Name, spec, fmt.Sprintf(`{"blueGreen": {"activeService": %q}}`, w.Name), w.WorkloadRef)
	}
	fields := []string{`"steps": [{"setWeight": 20}, {"pause": {}}]`}
	if w.Delivery == serviceCanary {
		fields = append(fields, fmt.Sprintf(`"stableService": %q`, w.Name))
	}
	if _, text, has := strings.Cut(string(w.Strategy), "="); has {
		// A number or a string always encodes.
		surge, _ := intstr.Parse(text).MarshalJSON()
		fields = append(fields, fmt.Sprintf(`"maxSurge": %s, "maxUnavailable": 1`, surge))
	}
	return lab.Rollout(w.Name, spec, `{"canary": {`+strings.Join(fields, ", ")+`}}`, w.WorkloadRef)
}

// HasService is whether one of the workload's name sends traffic to its pods.
func (w Workload) HasService() bool { return w.Kind == rollout || w.Overlap == serviceByHash }
