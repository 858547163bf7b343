package evacuate

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// patchTimeout ends a patch that a webhook holds up, well within a slice.
	patchTimeout = 5 * time.Second
	// patchTries is how often a patch may fail, while the API server otherwise answers, before it counts as refused.
	patchTries = 4
	// promptly is how long the API server gets for a request that has an alternative.
	promptly = 2 * time.Second
)

var errPatchUndone = errors.New("admission control undid the patch")

// take makes a step's write, and returns the step that was really taken.
func (e *Evacuator) take(ctx context.Context, t *turn) (step, error) {
	pod, next, w := t.pod, t.next, t.workloads[t.pod.UID]
	var err error
	switch next.verb {
	case Skip, Wait, Hold, Stay:
	case GiveUp:
		e.memory.learn(t.lessonKey(w), func(l *lesson) { l.gaveUp, l.cause = t.now, next.cause })
	case Release:
		err = e.changeOwners(ctx, t, t.releases(pod))
	case Restore, FallBack:
		err = e.changeOwners(ctx, t, t.restorations(pod, next))
	case Tidy:
		err = e.patch(ctx, pod, tidied(pod, w))
	case Stop, Delete:
		next.verb, err = e.stop(ctx, t)
	}
	if hasMoved(err) {
		return do(Wait, errMoved.Error()), nil
	}
	return next, withCause(err)
}

func hasMoved(err error) bool {
	return apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// changeOwners makes the first of the patches that is admitted.
func (e *Evacuator) changeOwners(ctx context.Context, t *turn, ways iter.Seq[*corev1.Pod]) (err error) {
	for wanted := range ways {
		if err = e.patch(ctx, t.pod, wanted); !isRefusal(err) || hasMoved(err) || errors.Is(err, errPatchUndone) {
			break
		}
	}
	var refusal string
	switch {
	case err == nil, hasMoved(err), apierrors.IsTooManyRequests(err), apierrors.IsUnauthorized(err):
	case isRefusal(err):
		refusal = fmt.Sprintf("a patch that its surge needs was refused: %v", err)
	case e.answers(ctx, t.Node):
		if t.patchFailed = true; t.FailedPatches[t.controllerKey(t.pod)]+1 >= patchTries {
			refusal = fmt.Sprintf("a patch that its surge needs keeps failing: %v", err)
		}
	}
	if refusal != "" {
		e.memory.learn(t.lessonKey(t.workloads[t.pod.UID]), func(l *lesson) { l.refusal, l.refusedAt = refusal, t.now })
	}
	return err
}

// answers tells a patch that fails from an API server that does.
func (e *Evacuator) answers(ctx context.Context, node string) bool {
	ctx, cancel := context.WithTimeout(ctx, promptly)
	defer cancel()
	_, err := e.client.Core.Nodes().Get(ctx, node, metav1.GetOptions{})
	return err == nil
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
	ctx, cancel := context.WithTimeout(ctx, patchTimeout)
	defer cancel()
	stored, err := e.client.Core.Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err == nil && isOutOfReplicaSet(stored) != isOutOfReplicaSet(wanted) {
		return errPatchUndone
	}
	return err
}

// stop says whether it evicted the pod or deleted it.
func (e *Evacuator) stop(ctx context.Context, t *turn) (Verb, error) {
	pod, options := t.pod, t.deleteOptions(t.pod)
	if !isReady(pod) && !t.next.forced {
		// If it has turned Ready since, another drain may already count on it.
		options.Preconditions.ResourceVersion = &pod.ResourceVersion
	}
	switch {
	case t.next.forced:
		// Only an eviction sets the condition DisruptionTarget, which a Job's podFailurePolicy reads.
		ctx, cancel := context.WithTimeout(ctx, promptly)
		defer cancel()
		if err := e.evict(ctx, pod, options); err == nil || apierrors.IsNotFound(err) {
			return Stop, err
		}
	case t.next.verb == Stop && !t.isGranted(pod):
		return Stop, e.evict(ctx, pod, options)
	}
	return t.next.verb, e.client.Core.Pods(pod.Namespace).Delete(ctx, pod.Name, *options)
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

// countFailedPatches counts one try in a pass for each controller, and starts again after a patch that worked.
func countFailedPatches(order Order, turns []*turn) {
	var counted []string
	for _, t := range turns {
		switch key := t.controllerKey(t.pod); {
		case t.patchFailed && !slices.Contains(counted, key):
			counted = append(counted, key)
			order.FailedPatches[key]++
		case t.status.Verb.patches() && t.status.Failure == "":
			delete(order.FailedPatches, key)
		}
	}
}
