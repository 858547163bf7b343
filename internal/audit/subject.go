package audit

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/printable"
)

// A subject is a workload that fixes are written for.
type subject struct {
	plan.Finding
	// stores leaves out what its owner has called disposable.
	stores
	in     *Namespace
	sorted *plan.Namespace
	// controller is the workload's own object, or else the pod.
	controller metav1.Object
}

func newSubject(f plan.Finding, in *Namespace, sorted *plan.Namespace) subject {
	s := subject{Finding: f, in: in, sorted: sorted, controller: f.Pod}
	for _, found := range []metav1.Object{
		withUID(in.Deployments, f.Workload.UID), withUID(in.Rollouts, f.Workload.UID),
		withUID(in.StatefulSets, f.Workload.UID), withUID(in.ReplicaSets, f.Workload.UID),
	} {
		s.controller = cmp.Or(found, s.controller)
	}
	// A StatefulSet's claims are in no template.
	s.stores = storesOf(s.podSpec())
	if s.elsewhere = storesOf(f.Pod.Spec).elsewhere; plan.IsDisposable(f.Pod) {
		s.withPod, s.onNode = nil, nil
	}
	return s
}

func withUID[T metav1.Object](all []T, uid types.UID) metav1.Object {
	if i := slices.IndexFunc(all, func(o T) bool { return o.GetUID() == uid }); i >= 0 {
		return all[i]
	}
	return nil
}

// podSpec leaves out what admission has added to the pod, if the template is known.
func (s subject) podSpec() corev1.PodSpec {
	if s.Template != nil {
		return s.Template.Spec
	}
	return s.Pod.Spec
}

// keepsData is whether a second copy, a restart or a looser budget could cost data.
func (s subject) keepsData() bool {
	return s.Workload.Kind == "StatefulSet" || len(s.withPod)+len(s.onNode)+len(s.elsewhere) > 0
}

// takesCommands is the one rule for what is safe to paste: a Deployment or Rollout that keeps no data,
// and that no operator runs. For any other workload lifeboat cannot know what a change would set off.
func (s subject) takesCommands() bool {
	return s.Strategy != plan.Strategy{} && !s.keepsData() && operatorOf(s.controller) == ""
}

// operatorOf names what keeps writing the object, if anything does. A Job's pod is written once.
func operatorOf(object metav1.Object) string {
	for _, owner := range object.GetOwnerReferences() {
		if owner.Kind != "Job" {
			return owner.Kind + " " + owner.Name
		}
	}
	if manager := object.GetLabels()[managedByLabel]; strings.Contains(strings.ToLower(manager), "operator") {
		return manager
	}
	return ""
}

const managedByLabel = "app.kubernetes.io/managed-by"

// writerOf also names a tool that writes the object at each release, or whenever it has drifted.
func writerOf(object metav1.Object) string {
	labels, annotations := object.GetLabels(), object.GetAnnotations()
	argo, _, _ := strings.Cut(annotations["argocd.argoproj.io/tracking-id"], ":")
	for _, tool := range [][2]string{
		{"", operatorOf(object)},
		{"Argo CD application ", cmp.Or(argo, labels["argocd.argoproj.io/instance"])},
		{"Flux Kustomization ", labels["kustomize.toolkit.fluxcd.io/name"]},
		{"Helm release ", annotations["meta.helm.sh/release-name"]},
		{"", labels[managedByLabel]},
	} {
		if tool[1] != "" {
			return printable.Text(tool[0] + tool[1])
		}
	}
	return ""
}
