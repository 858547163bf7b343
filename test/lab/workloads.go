package lab

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

// A Workload is a Deployment for the lab.
// Zero values mean one replica that starts in 3 s, stops in 1 s, and has 30 s of grace.
type Workload struct {
	Name                     string
	Replicas                 int32
	Startup, Shutdown, Grace time.Duration
	// Budget gets the workload's selector.
	Budget *policyv1.PodDisruptionBudgetSpec
	// Labels take the place of the pods' "app" label. With Unlabelled, the Deployment itself has none.
	Labels     map[string]string
	Unlabelled bool
	// Adjust changes whatever else a test needs.
	Adjust func(*appsv1.DeploymentSpec)
}

// Spec is a workload's, for this site's nodes. Kinds other than Deployment take its parts.
func (s *Site) Spec(w Workload) appsv1.DeploymentSpec {
	labels := map[string]string{"app": w.Name}
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: map[string]string{
			"lab/startup": cmp.Or(w.Startup, 3*time.Second).String(), "lab/shutdown": cmp.Or(w.Shutdown, time.Second).String(),
		}},
		Spec: corev1.PodSpec{
			NodeSelector:                  map[string]string{siteLabel: s.Name},
			TerminationGracePeriodSeconds: new(int64(cmp.Or(w.Grace, 30*time.Second).Seconds())),
			Containers: []corev1.Container{{Name: "app", Image: "app", Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{"cpu": resource.MustParse("250m"), "memory": resource.MustParse("1Gi")},
			}}},
		},
	}
	if w.Labels != nil {
		labels, template.Labels, template.Annotations[witness.WorkloadAnnotation] = w.Labels, w.Labels, w.Name
	}
	spec := appsv1.DeploymentSpec{
		Replicas: new(cmp.Or(w.Replicas, 1)), Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: template,
	}
	if w.Adjust != nil {
		w.Adjust(&spec)
	}
	return spec
}

// Deploy creates workloads, and waits until they are whole.
func (s *Site) Deploy(ctx context.Context, workloads ...Workload) error {
	return s.DeployIn(ctx, s.Name, workloads...)
}

// DeployIn is Deploy for another namespace than the site's own.
func (s *Site) DeployIn(ctx context.Context, namespace string, workloads ...Workload) error {
	for _, w := range workloads {
		meta := metav1.ObjectMeta{Name: w.Name, Labels: map[string]string{"app": w.Name}}
		if w.Labels != nil {
			meta.Labels = w.Labels
		}
		if w.Unlabelled {
			meta.Labels = nil
		}
		deployment := &appsv1.Deployment{ObjectMeta: meta, Spec: s.Spec(w)}
		if _, err := s.Client.AppsV1().Deployments(namespace).Create(ctx, deployment, metav1.CreateOptions{}); err != nil {
			return err
		}
		if w.Budget != nil {
			budget := &policyv1.PodDisruptionBudget{ObjectMeta: meta, Spec: *w.Budget}
			budget.Spec.Selector = deployment.Spec.Selector
			_, err := s.Client.PolicyV1().PodDisruptionBudgets(namespace).Create(ctx, budget, metav1.CreateOptions{})
			if err != nil {
				return err
			}
		}
	}
	return s.awaitWholeIn(ctx, namespace)
}

// Create makes objects in the site's namespace, in their order.
func (s *Site) Create(ctx context.Context, objects ...runtime.Object) error {
	if len(objects) == 0 {
		return nil
	}
	var manifests bytes.Buffer
	for _, object := range objects {
		// A custom resource says its kind itself.
		if kinds, _, err := scheme.Scheme.ObjectKinds(object); err == nil {
			object.GetObjectKind().SetGroupVersionKind(kinds[0])
		}
		if err := json.NewEncoder(&manifests).Encode(object); err != nil {
			return err
		}
	}
	return s.Kubectl(ctx, manifests.Bytes(), "create", "--namespace", s.Name, "--validate=false", "--filename=-")
}

// Expose gives each "app" of a namespace a Service of its name, if it has none, and waits until those have its pods.
// A DaemonSet gets none, since its endpoints go with their nodes.
func (s *Site) Expose(ctx context.Context, namespace string) error {
	pods, err := s.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: "app"})
	if err != nil {
		return err
	}
	serving := map[string]int{}
	for i, pod := range pods.Items {
		if witness.Serves(&pods.Items[i]) && !witness.IsDaemon(&pod) {
			serving[pod.Labels["app"]]++
		}
	}
	for app := range serving {
		service := Service(app, map[string]string{"app": app})
		_, err := s.Client.CoreV1().Services(namespace).Create(ctx, service, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			delete(serving, app)
		} else if err != nil {
			return err
		}
	}
	return Await(ctx, "the Services' endpoints", func(ctx context.Context) (bool, error) {
		sliced, err := s.Client.DiscoveryV1().EndpointSlices(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		found := witness.Endpoints(sliced.Items)
		maps.DeleteFunc(serving, func(app string, count int) bool { return found[app] == count })
		return len(serving) == 0, nil
	})
}

// AwaitEndpoints waits until a Service sends traffic to so many pods, and if asked until it has a Rollout's hash.
func (s *Site) AwaitEndpoints(ctx context.Context, name string, count int, byHash bool) error {
	return Await(ctx, "the endpoints of "+name, func(ctx context.Context) (bool, error) {
		service, serviceErr := s.Client.CoreV1().Services(s.Name).Get(ctx, name, metav1.GetOptions{})
		sliced, slicesErr := s.Client.DiscoveryV1().EndpointSlices(s.Name).List(ctx, metav1.ListOptions{})
		if err := errors.Join(serviceErr, slicesErr); err != nil {
			return false, err
		}
		hash := service.Spec.Selector[RolloutHashLabel]
		return witness.Endpoints(sliced.Items)[name] == count && (hash != "" || !byHash), nil
	})
}

// AwaitWhole waits until every pod serves, and every Deployment has exactly the pods that it asks for.
func (s *Site) AwaitWhole(ctx context.Context) error { return s.awaitWholeIn(ctx, s.Name) }

func (s *Site) awaitWholeIn(ctx context.Context, namespace string) error {
	return Await(ctx, "the workloads to be whole", func(ctx context.Context) (bool, error) {
		pods, err := s.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		serving := map[string]int32{}
		for i, pod := range pods.Items {
			if !witness.Serves(&pods.Items[i]) {
				return false, nil
			}
			serving[witness.WorkloadOf(&pod)]++
		}
		deployments, err := s.Client.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		return !slices.ContainsFunc(deployments.Items, func(d appsv1.Deployment) bool {
			return serving[d.Name] != *d.Spec.Replicas
		}), nil
	})
}

// Populate fills new nodes of the site's group with workloads, then adds empty ones.
// It returns the instances that hold the pods.
func (s *Site) Populate(ctx context.Context, nodes, spares int, workloads ...Workload) ([]string, error) {
	instances, err := s.Launch(ctx, s.Name, nodes)
	if err != nil {
		return nil, err
	}
	if err := s.Deploy(ctx, workloads...); err != nil {
		return nil, err
	}
	_, err = s.Launch(ctx, s.Name, spares)
	return instances, err
}
