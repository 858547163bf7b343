package evacuate

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

var errPatchUndone = errors.New("admission control put the label back")

// take makes a step's write, and returns the step that was really taken.
func (e *Evacuator) take(ctx context.Context, v view, pod *corev1.Pod, next step) (step, error) {
	w := v.workloads[pod.UID]
	var err error
	switch next.verb {
	case Skip, Wait, Hold, Stay:
	case GiveUp:
		e.memory.learn(w.uid, func(l *lesson) { l.gaveUp = v.now })
	case Release:
		var wanted *corev1.Pod
		if wanted, err = released(pod, w, v.now); err == nil {
			err = e.patch(ctx, pod, wanted)
		}
	case Restore:
		err = e.patch(ctx, pod, restored(pod))
	case FallBack:
		err = e.patch(ctx, pod, failed(pod, v.now))
	case Tidy:
		err = e.patch(ctx, pod, tidied(pod, w))
	case Stop, Delete:
		options := v.deleteOptions(pod)
		if !isReady(pod) && !v.timeIsUp(pod, v.now) {
			// If it has turned Ready since, another drain may already count on it.
			options.Preconditions.ResourceVersion = &pod.ResourceVersion
		}
		if next.verb == Delete || v.isGranted(pod) {
			err = e.client.Core.Pods(pod.Namespace).Delete(ctx, pod.Name, *options)
		} else {
			err = e.evict(ctx, pod, options)
		}
	}
	switch {
	case apierrors.IsNotFound(err), apierrors.IsConflict(err), apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return do(Wait, errMoved.Error()), nil
	case (next.verb == Release || next.verb == Restore || next.verb == FallBack) && isRefusal(err):
		refusal := fmt.Sprintf("a patch that its surge needs was refused: %v", err)
		e.memory.learn(w.uid, func(l *lesson) { l.refusal, l.refusedAt = refusal, v.now })
	}
	return next, withCause(err)
}

// isRefusal covers what admission webhooks and policies answer. A webhook may choose any code.
func isRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || errors.Is(err, errPatchUndone) ||
		err != nil && strings.Contains(err.Error(), " denied ")
}

// withCause names the budget, which a refused eviction's own message does not.
func withCause(err error) error {
	if cause, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
		return errors.New(cause.Message)
	}
	return err
}

func (e *Evacuator) patch(ctx context.Context, pod, wanted *corev1.Pod) error {
	patch, err := guardedPatch(pod, wanted)
	if err != nil {
		return err
	}
	stored, err := e.client.Core.Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err == nil && stored.Labels[hashLabel] != wanted.Labels[hashLabel] {
		return errPatchUndone
	}
	return err
}

// evict builds its own request: EvictV1 obeys Retry-After ten times over, and can block for 100 s.
func (e *Evacuator) evict(ctx context.Context, pod *corev1.Pod, options *metav1.DeleteOptions) error {
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: options}
	return e.client.Core.RESTClient().Post().
		Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		MaxRetries(0).Body(eviction).Do(ctx).Error()
}

// deleteOptions spare a namesake, such as a StatefulSet's next pod.
func (p Policy) deleteOptions(pod *corev1.Pod) *metav1.DeleteOptions {
	options := metav1.NewPreconditionDeleteOptions(string(pod.UID))
	options.GracePeriodSeconds = p.GracePeriod
	return options
}
