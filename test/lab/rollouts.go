package lab

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// RolloutHashLabel is what Argo writes on a Rollout's pods, and into its Services.
const RolloutHashLabel = "rollouts-pod-template-hash"

// InstallRollouts adds Argo Rollouts' kinds, and runs its controller. Later calls only wait for the first.
func (c *ControlPlane) InstallRollouts(ctx context.Context) error {
	c.rollouts.Do(func() { c.rolloutsErr = c.startRollouts(ctx) })
	return c.rolloutsErr
}

func (c *ControlPlane) startRollouts(ctx context.Context) error {
	kinds, err := Built(filepath.Join(".tools", "rollouts-crds"))
	if err != nil {
		return err
	}
	err = errors.Join(c.Kubectl(ctx, nil, "create", "--validate=false", "--filename", kinds),
		c.Kubectl(ctx, nil, "wait", "--for=condition=Established", "--timeout=2m", "crd", "--all"))
	if err != nil {
		return err
	}
	// It can listen only on every interface. With ports that do not exist, it logs that and carries on.
	return c.run(ctx, started, "rollouts-controller", "--kubeconfig=kubeconfig",
		"--healthzPort=-1", "--metricsPort=-1", "--leader-elect=false", "--loglevel=warn", "--qps=5000", "--burst=10000")
}

type rollout struct {
	metav1.PartialObjectMetadata `json:",inline"`
	Spec                         rolloutSpec `json:"spec"`
}

type rolloutSpec struct {
	Replicas        *int32                  `json:"replicas,omitempty"`
	MinReadySeconds int32                   `json:"minReadySeconds,omitempty"`
	Selector        *metav1.LabelSelector   `json:"selector,omitempty"`
	Template        *corev1.PodTemplateSpec `json:"template,omitempty"`
	WorkloadRef     *corev1.ObjectReference `json:"workloadRef,omitempty"`
	Strategy        json.RawMessage         `json:"strategy"`
}

// Rollout has a Deployment's spec, a strategy in JSON, and a Service of its name that the strategy may refer to.
// byReference leaves its selector and template in a Deployment with no replicas.
func Rollout(name string, spec appsv1.DeploymentSpec, strategy string, byReference bool) []runtime.Object {
	r := &rollout{Spec: rolloutSpec{
		Replicas: spec.Replicas, MinReadySeconds: spec.MinReadySeconds, Strategy: json.RawMessage(strategy),
	}}
	r.APIVersion, r.Kind, r.Name = "argoproj.io/v1alpha1", "Rollout", name
	objects := []runtime.Object{Service(name, spec.Selector.MatchLabels)}
	if !byReference {
		r.Spec.Selector, r.Spec.Template = spec.Selector, &spec.Template
		return append(objects, r)
	}
	template := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name + "-template"}, Spec: spec}
	template.Spec.Replicas = new(int32(0))
	r.Spec.WorkloadRef = &corev1.ObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: template.Name}
	return append(objects, template, r)
}

// Service is a headless one.
func Service(name string, selector map[string]string) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.ServiceSpec{Selector: selector, ClusterIP: corev1.ClusterIPNone},
	}
}
