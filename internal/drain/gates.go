package drain

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// WhyUnchecked holds a machine up whose gates could not be read.
func WhyUnchecked(err error) string {
	reason := "lifeboat cannot tell whether the cluster needs it: " + err.Error()
	if apierrors.IsForbidden(err) {
		reason += ": run `lifeboat rbac | kubectl apply -f -`"
	}
	return reason
}

// readDisposable lets a pod with no controller go whose namespace allows that.
func (d *Drain) readDisposable(ctx context.Context, pass *Pass) bool {
	pods, err := d.cache.Pods(ctx, d.Job.Node)
	if err == nil && d.MayStay() && slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return d.Policy.Moves(pod) && metav1.GetControllerOfNoCopy(pod) == nil
	}) {
		d.Policy.Disposable, err = d.cache.DisposableNamespaces(ctx, plan.SelectorsMaxAge)
	}
	pass.Err = err
	return err == nil
}

// recheck puts a machine that is about to be ended through the first gate once more.
func (d *Drain) recheck(ctx context.Context, pass *Pass) {
	machine, err := d.cache.Machine(ctx, cmp.Or(d.Node, kube.AbsentNode(d.Job.Node, d.Job.Instance)))
	switch refusal := machine.WhyIrreplaceable(d.Consent, d.now()); {
	case err != nil && !apierrors.IsForbidden(err) && pass.Began.Before(d.Job.Deadline):
		pass.Outcome, pass.Err = "", err
	case err != nil:
		pass.Outcome, pass.Stall = Stalled, WhyUnchecked(err)
	case refusal != "":
		pass.Outcome, pass.Stall = Stalled, refusal
	}
}
