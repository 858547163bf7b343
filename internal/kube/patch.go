package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// Mark writes what is missing of a mark, and returns the node as it then is. A node that is gone needs none.
func (c *Client) Mark(ctx context.Context, node *corev1.Node, change mark.Mark) (*corev1.Node, error) {
	stale := false
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if stale {
			fresh, err := c.Node(ctx, node.Name)
			if err != nil || fresh.UID != node.UID {
				return err
			}
			node = fresh
		}
		stale = true
		wanted := node.DeepCopy()
		change(wanted)
		if equality.Semantic.DeepEqual(node, wanted) {
			return nil
		}
		patch, err := guardedPatch(node, wanted)
		if err != nil {
			return err
		}
		stored, err := c.Core.Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		if err == nil {
			node = stored
		}
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return node, fmt.Errorf("patching node %s: %w", node.Name, err)
	}
	return node, nil
}

// EndDrain makes a drain's last mark. The node stays findable if any drain has left a pod on it released, or may have.
func (c *Client) EndDrain(ctx context.Context, node *corev1.Node, change mark.Mark) (*corev1.Node, error) {
	pods, err := c.PodsOn(ctx, node.Name)
	return c.Mark(ctx, node, func(node *corev1.Node) {
		change(node)
		if err != nil || slices.ContainsFunc(pods, plan.IsSurging) {
			mark.KeepFindable(node, time.Now())
		}
	})
}

// PatchPod fails with a conflict if the pod has changed since it was read.
func (c *Client) PatchPod(ctx context.Context, pod, wanted *corev1.Pod) (*corev1.Pod, error) {
	patch, err := guardedPatch(pod, wanted)
	if err != nil {
		return nil, err
	}
	return c.Core.Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
}

// Hold goes by the pod's UID alone, so that a change to its status is no conflict.
func (c *Client) Hold(ctx context.Context, pod *corev1.Pod, node *corev1.Node, hold plan.Hold) (err error) {
	for _, held := range hold.Beginnings(pod, node) {
		maps.DeleteFunc(held.Annotations, func(key, value string) bool { return pod.Annotations[key] == value })
		// Texts always encode.
		patch, _ := json.Marshal(metav1.PartialObjectMetadata{
			ObjectMeta: metav1.ObjectMeta{UID: pod.UID, Annotations: held.Annotations},
		})
		_, err = c.Core.Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		if !IsRefusal(err) {
			break
		}
	}
	return err
}

// Withdraw makes a pod not Ready, unless it has changed. AWS's controller keeps a target whose containers still are.
func (c *Client) Withdraw(ctx context.Context, pod *corev1.Pod, record string) error {
	var change struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   corev1.PodStatus  `json:"status"`
	}
	change.Metadata.ResourceVersion = pod.ResourceVersion
	change.Metadata.Annotations = map[string]string{plan.WithdrawnAnnotation: record}
	for _, kind := range []corev1.PodConditionType{corev1.PodReady, corev1.ContainersReady} {
		change.Status.Conditions = append(change.Status.Conditions, corev1.PodCondition{
			Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now(),
			Reason: "Withdrawn", Message: "lifeboat has replaced the pod, and is about to evict it",
		})
	}
	patch, err := json.Marshal(change)
	if err == nil {
		_, err = c.Core.Pods(pod.Namespace).
			Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	}
	return err
}

// Evict asks once.
func (c *Client) Evict(ctx context.Context, pod *corev1.Pod, options metav1.DeleteOptions) error {
	meta := metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}
	return c.requestFor(&policyv1.Eviction{ObjectMeta: meta, DeleteOptions: &options}).Do(ctx).Error()
}

// requestFor takes the place of EvictV1, which obeys Retry-After ten times over, and can block for 100 s.
func (c *Client) requestFor(eviction *policyv1.Eviction) *rest.Request {
	return c.Core.RESTClient().Post().Namespace(eviction.Namespace).Resource("pods").Name(eviction.Name).
		SubResource("eviction").MaxRetries(0).WarningHandler(rest.NoWarnings{}).Body(eviction)
}

// HasChanged is whether a write failed only because its object is no longer as it was read.
func HasChanged(err error) bool {
	return apierrors.IsNotFound(err) || apierrors.IsConflict(err) ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// IsRefusal covers a missing right, and what admission webhooks and policies answer. A webhook may choose any code.
// https://kubernetes.io/docs/reference/access-authn-authz/extensible-admission-controllers/#response
func IsRefusal(err error) bool {
	return IsOwnFailure(err) && (apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) ||
		strings.Contains(err.Error(), " denied the request"))
}

// IsOwnFailure leaves out the errors that say nothing about the request.
func IsOwnFailure(err error) bool {
	return err != nil && !HasChanged(err) && !apierrors.IsTooManyRequests(err) && !apierrors.IsUnauthorized(err)
}

type object[T any] interface {
	metav1.Object
	DeepCopy() T
}

// guardedPatch is the merge patch from one state of an object to another, with the version that was read.
// https://kubernetes.io/docs/reference/using-api/api-concepts/#patch-and-apply
func guardedPatch[T object[T]](before, after T) ([]byte, error) {
	// Leaving the version out of one side puts it into the difference.
	before = before.DeepCopy()
	before.SetResourceVersion("")
	from, fromErr := json.Marshal(before)
	to, toErr := json.Marshal(after)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return nil, err
	}
	return jsonpatch.CreateMergePatch(from, to)
}
