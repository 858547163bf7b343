package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/kubelets"
)

const (
	port = 8080
	// perSecond is the rate of new connections to each Service, which two cores keep up beside the cluster.
	perSecond = 240
	// The ports on each node, for the Service whose traffic policy is Local.
	nodePort, healthCheckPort = 30080, 32000
)

// server takes what it does on SIGTERM. No preStop hook helps it.
func server(name, manner string, replicas int32) lab.Workload {
	return lab.Workload{Name: name, Replicas: replicas, Grace: 3 * time.Second, Adjust: func(spec *appsv1.DeploymentSpec) {
		spec.Template.Spec.Containers = []corev1.Container{{
			Name: "app", Image: kubelets.Image(kubelets.ServerProgram), Args: []string{manner},
			ReadinessProbe: &corev1.Probe{
				ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt32(port)}},
				PeriodSeconds: 1, TimeoutSeconds: 3,
			},
		}}
	}}
}

func service(name string) *corev1.Service {
	s := lab.Service(name, map[string]string{"app": name})
	s.Spec.ClusterIP, s.Spec.Ports = "", []corev1.ServicePort{
		{Name: "new", Port: 80, TargetPort: intstr.FromInt32(port)}, {Name: "kept-alive", Port: port},
	}
	return s
}

// deployServers returns a stream of new connections for each, and of kept-alive ones for each manner.
func (t *trial) deployServers(ctx context.Context) (streams []stream, _ error) {
	oneAtATime := policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt32(1))}
	three, rollout := server("three", "exits", 3), t.Spec(server("rollout", "exits", 2))
	three.Budget = &oneAtATime
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: "rollout"}, Spec: oneAtATime}
	budget.Spec.Selector = rollout.Selector
	// Argo writes its hash into the selector of a blue-green Rollout's Service.
	objects := lab.Rollout("rollout", rollout, `{"blueGreen": {"activeService": "rollout"}}`, false)
	objects[0] = budget
	names := []string{"exits", "finishes", "ignores", "three", "rollout"}
	for _, name := range names {
		objects = append([]runtime.Object{service(name)}, objects...)
	}
	err := t.InstallRollouts(ctx)
	if err == nil {
		err = errors.Join(t.Create(ctx, objects...), t.AwaitEndpoints(ctx, "rollout", 2, true), t.Deploy(ctx,
			server("exits", "exits", 1), server("finishes", "finishes", 1), server("ignores", "ignores", 1), three))
	}
	for i := 0; err == nil && i < len(names); i++ {
		var s *corev1.Service
		s, err = t.Client.CoreV1().Services(t.Name).Get(ctx, names[i], metav1.GetOptions{})
		address := func() string { return s.Spec.ClusterIP }
		streams = append(streams, stream{name: names[i], address: address, perSecond: perSecond})
	}
	for _, s := range streams[:min(3, len(streams))] {
		// These have a port of their own. The gateway remembers a connection that a dying server has left half closed,
		// and would send a new one between the same ports to the dead pod.
		address := fmt.Sprint(s.address(), ":", port)
		s.keepsAlive, s.perSecond, s.address = true, perSecond/3, func() string { return address }
		streams = append(streams, s)
	}
	return streams, err
}

// deployBalanced has one server behind a load balancer that targets pods, and one behind one that targets nodes.
func (t *trial) deployBalanced(ctx context.Context) ([]stream, error) {
	ingress := &networkingv1.Ingress{
		ObjectMeta: metav1.ObjectMeta{
			Name: "pods", Annotations: map[string]string{"alb.ingress.kubernetes.io/target-type": "ip"},
		},
		Spec: networkingv1.IngressSpec{DefaultBackend: &networkingv1.IngressBackend{
			Service: &networkingv1.IngressServiceBackend{Name: "pods", Port: networkingv1.ServiceBackendPort{Number: 80}},
		}},
	}
	local := service("local")
	local.Annotations = map[string]string{
		"service.beta.kubernetes.io/aws-load-balancer-type":            "external",
		"service.beta.kubernetes.io/aws-load-balancer-nlb-target-type": "instance",
	}
	local.Spec.Type = corev1.ServiceTypeLoadBalancer
	local.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	local.Spec.Ports[0].NodePort, local.Spec.HealthCheckNodePort = nodePort, healthCheckPort
	err := errors.Join(t.Create(ctx, ingress, service("pods"), local),
		t.Deploy(ctx, server("pods", "exits", 1), server("local", "exits", 2)))
	toPods, toNodes := startBalancer(ctx, t.podTargets, nil), startBalancer(ctx, t.nodeTargets, isHealthy)
	return []stream{
			{name: "pod targets", address: toPods.next, perSecond: perSecond / 3},
			{name: "Local", address: toNodes.next, perSecond: perSecond / 3},
		}, errors.Join(err, lab.Await(ctx, "the load balancers", func(context.Context) (bool, error) {
			return toPods.next() != "" && toNodes.next() != "", nil
		}))
}
