package manifest

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
)

// Where `lifeboat serve` listens. Some clouds let a control plane reach nodes on the kubelet's port alone.
const (
	WebhookPort = 10250
	MetricsPort = 8080
)

// Serve runs `lifeboat serve` from the image, with these further flags. It has no PodDisruptionBudget,
// which could keep its last pod on a node for good. Its pods are surged like any others instead.
func Serve(image string, flags []string) []runtime.Object {
	meta := serveMeta()
	pods := &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(2)), Selector: &metav1.LabelSelector{MatchLabels: meta.Labels},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: meta.Labels},
			Spec:       servePod(image, flags, meta.Labels),
		},
	}}
	return append(append(AdmissionPolicy(), AroundServe()...), pods)
}

func serveMeta() metav1.ObjectMeta {
	labels := map[string]string{"app.kubernetes.io/name": ServeName}
	return metav1.ObjectMeta{Namespace: Namespace, Name: ServeName, Labels: labels}
}

// AroundServe is all that the pods of `lifeboat serve` need, which no setting changes.
func AroundServe() []runtime.Object {
	meta := serveMeta()
	own := func(group, resource string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{
			APIGroups: []string{group}, Resources: []string{resource}, ResourceNames: []string{ServeName},
			Verbs: []string{"get", "update"},
		}
	}
	receivers := own("", "secrets")
	receivers.ResourceNames, receivers.Verbs = []string{ReceiversName}, []string{"get"}
	rules := append(kube.Rules(), own(admissionv1.GroupName, "validatingwebhookconfigurations"))
	return slices.Concat(flowControl(), []runtime.Object{
		&corev1.ServiceAccount{ObjectMeta: meta},
		clusterRole(ServeName, rules), bind(ServeName, ServeName, account(ServeName)),
		&rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{own("", "secrets"), own("", "configmaps"), receivers}},
		&rbacv1.RoleBinding{
			ObjectMeta: meta, Subjects: []rbacv1.Subject{account(ServeName)},
			RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: ServeName},
		},
		// It fills these two in itself, and also the webhook's path and caBundle. So no secret is printed.
		&corev1.Secret{ObjectMeta: meta}, &corev1.ConfigMap{ObjectMeta: meta},
		&corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Selector: meta.Labels, Ports: []corev1.ServicePort{
			{Name: "webhook", Port: 443, TargetPort: intstr.FromString("webhook")},
			{Name: "metrics", Port: MetricsPort, TargetPort: intstr.FromString("metrics")},
		}}},
		webhook(ServeName, admissionv1.WebhookClientConfig{
			Service: &admissionv1.ServiceReference{Namespace: Namespace, Name: ServeName},
		}),
	})
}

func servePod(image string, flags []string, labels map[string]string) corev1.PodSpec {
	const nobody = 65532
	probe := func(path string) *corev1.Probe {
		get := &corev1.HTTPGetAction{Path: path, Port: intstr.FromString("metrics")}
		return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: get}, PeriodSeconds: 5}
	}
	return corev1.PodSpec{
		ServiceAccountName: ServeName,
		// Karpenter evicts critical pods last, so these are there to answer for the others.
		PriorityClassName: "system-cluster-critical",
		NodeSelector:      map[string]string{corev1.LabelOSStable: "linux"},
		TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway,
			LabelSelector: &metav1.LabelSelector{MatchLabels: labels},
		}},
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(int64(nobody)),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []corev1.Container{{
			Name: name, Image: image,
			Args: append([]string{"serve", fmt.Sprint("--listen=:", WebhookPort), fmt.Sprint("--metrics-listen=:", MetricsPort)},
				flags...),
			Ports: []corev1.ContainerPort{
				{Name: "webhook", ContainerPort: WebhookPort}, {Name: "metrics", ContainerPort: MetricsPort},
			},
			LivenessProbe: probe("/healthz"), ReadinessProbe: probe("/readyz"),
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("128Mi"),
			}},
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
				Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
		}},
	}
}
