package evacuate

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// take makes a step's write, and returns the step that was really taken.
func (e *Evacuator) take(ctx context.Context, s situation, next step, now time.Time) (step, error) {
	var err error
	switch next.verb {
	case ignorePod, waitForPod:
	case releasePod:
		err = e.patch(ctx, s.pod, func() (*corev1.Pod, error) { return released(s.pod, s.workload, now) })
	case restorePod:
		err = e.patch(ctx, s.pod, func() (*corev1.Pod, error) { return restored(s.pod, now) })
	case evictPod:
		err = e.evict(ctx, s.pod)
	case deletePod:
		err = e.client.Core.Pods(s.pod.Namespace).Delete(ctx, s.pod.Name, *onlyThis(s.pod))
	}
	switch {
	case (next.verb == releasePod || next.verb == restorePod) && isRefusal(err):
		return e.take(ctx, s, step{evictPod, fmt.Sprintf("the patch to %s it was refused: %v", next.verb, err)}, now)
	case apierrors.IsNotFound(err), apierrors.IsConflict(err), apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return step{waitForPod, errMoved.Error()}, nil
	}
	return next, err
}

// isRefusal covers the codes that admission webhooks and policies answer with.
func isRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

func (e *Evacuator) patch(ctx context.Context, pod *corev1.Pod, change func() (*corev1.Pod, error)) error {
	wanted, err := change()
	if err != nil {
		return err
	}
	patch, err := guardedPatch(pod, wanted)
	if err != nil {
		return err
	}
	_, err = e.client.Core.Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// evict builds its own request: EvictV1 obeys Retry-After ten times over, and can block for 100 s.
func (e *Evacuator) evict(ctx context.Context, pod *corev1.Pod) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: onlyThis(pod),
	}
	return e.client.Core.RESTClient().Post().
		Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		MaxRetries(0).Body(eviction).Do(ctx).Error()
}

// onlyThis spares a namesake, such as a StatefulSet's next pod.
func onlyThis(pod *corev1.Pod) *metav1.DeleteOptions {
	return metav1.NewPreconditionDeleteOptions(string(pod.UID))
}
