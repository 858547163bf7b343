package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

const scriptCalls = 64

// runScript is the least that a surge can cost: a cordon for each node, and a patch and an eviction for each pod.
// It releases all pods at once, whatever their maxSurge, and records nothing.
func runScript(ctx context.Context, t *trial) error {
	config, err := clientcmd.BuildConfigFromFlags("", t.kubeconfig)
	if err != nil {
		return err
	}
	config.QPS, config.ContentType = -1, runtime.ContentTypeProtobuf
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	var calls errgroup.Group
	calls.SetLimit(scriptCalls)
	for _, node := range t.nodes() {
		calls.Go(func() error {
			_, err := client.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType,
				[]byte(`{"spec":{"unschedulable":true}}`), metav1.PatchOptions{})
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		return err
	}
	pods, podsErr := client.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
	replicaSets, setsErr := client.AppsV1().ReplicaSets("").List(ctx, metav1.ListOptions{})
	if err := errors.Join(podsErr, setsErr); err != nil {
		return err
	}
	deployments, old := map[string][]metav1.OwnerReference{}, map[string][]*corev1.Pod{}
	for _, set := range replicaSets.Items {
		deployments[set.Name] = set.OwnerReferences
	}
	for _, pod := range pods.Items {
		old[witness.WorkloadOf(&pod)] = append(old[witness.WorkloadOf(&pod)], &pod)
	}
	calls.Go(func() error { return evictAsReplaced(ctx, client, pods, old) })
	for _, pod := range pods.Items {
		calls.Go(func() error { return release(ctx, client, &pod, deployments[pod.OwnerReferences[0].Name]) })
	}
	return calls.Wait()
}

func release(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, owners []metav1.OwnerReference) error {
	text, err := json.Marshal(owners)
	if err == nil {
		_, err = client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType,
			fmt.Appendf(nil, `{"metadata":{"labels":{"pod-template-hash":null},"ownerReferences":%s}}`, text),
			metav1.PatchOptions{})
	}
	return err
}

// evictAsReplaced evicts one of a workload's old pods for each new one that becomes Ready.
func evictAsReplaced(
	ctx context.Context, client kubernetes.Interface, listed *corev1.PodList, old map[string][]*corev1.Pod,
) error {
	// A busy API server ends watches.
	changes, err := watchtools.NewRetryWatcherWithContext(ctx, listed.ResourceVersion,
		&cache.ListWatch{WatchFuncWithContext: client.CoreV1().Pods("").Watch})
	if err != nil {
		return err
	}
	defer changes.Stop()
	var calls errgroup.Group
	seen := sets.New[types.UID]()
	for _, pod := range listed.Items {
		seen.Insert(pod.UID)
	}
	for left := len(listed.Items); left > 0; {
		pod, ok := (<-changes.ResultChan()).Object.(*corev1.Pod)
		if !ok {
			return errors.Join(errors.New("the watch has ended"), calls.Wait())
		}
		if workload := witness.WorkloadOf(pod); witness.Serves(pod) && !seen.Has(pod.UID) {
			replaced := old[workload][0]
			old[workload], seen, left = old[workload][1:], seen.Insert(pod.UID), left-1
			calls.Go(func() error { return evict(ctx, client, replaced) })
		}
	}
	return calls.Wait()
}

func evict(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) error {
	for {
		err := client.PolicyV1().Evictions(pod.Namespace).Evict(ctx,
			&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}})
		if !apierrors.IsTooManyRequests(err) || !lab.Sleep(ctx, 500*time.Millisecond) {
			return err
		}
	}
}
