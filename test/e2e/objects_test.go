package e2e

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// An adjustment is a change to a workload's spec.
type adjustment = func(*appsv1.DeploymentSpec)

func all(adjustments ...adjustment) adjustment {
	return func(spec *appsv1.DeploymentSpec) {
		for _, adjust := range adjustments {
			adjust(spec)
		}
	}
}

func recreate(spec *appsv1.DeploymentSpec) {
	spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
}

func rolling(maxSurge, maxUnavailable int32) adjustment {
	return func(spec *appsv1.DeploymentSpec) {
		spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{
			MaxSurge: new(intstr.FromInt32(maxSurge)), MaxUnavailable: new(intstr.FromInt32(maxUnavailable)),
		}
	}
}

func annotated(key, value string) adjustment {
	return func(spec *appsv1.DeploymentSpec) { spec.Template.Annotations[key] = value }
}

func antiAffinity(topology string) adjustment {
	return func(spec *appsv1.DeploymentSpec) {
		spec.Template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
				{LabelSelector: spec.Selector, TopologyKey: topology},
			},
		}}
	}
}

func spreadOverZones(spec *appsv1.DeploymentSpec) {
	spec.Template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone,
		WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: spec.Selector,
	}}
}

func tolerating(key string) adjustment {
	return func(spec *appsv1.DeploymentSpec) {
		spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: key, Operator: corev1.TolerationOpExists}}
	}
}

// gated keeps a pod from being Ready until its gate is opened.
func gated(spec *appsv1.DeploymentSpec) {
	spec.Template.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "lab/gate"}}
}

func (s *scene) openGates(workload string) {
	s.t.Helper()
	for _, pod := range s.podsOf(workload) {
		s.openGate(pod.Name)
	}
}

func (s *scene) openGate(pod string) {
	s.t.Helper()
	s.patchPod(pod, `{"status": {"conditions": [{"type": "lab/gate", "status": "True"}]}}`, "status")
}

func mounting(source corev1.VolumeSource) adjustment {
	return func(spec *appsv1.DeploymentSpec) {
		spec.Template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: source}}
	}
}

func minAvailable(n int32) *policyv1.PodDisruptionBudgetSpec {
	return &policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(n))}
}

func allAvailable() *policyv1.PodDisruptionBudgetSpec {
	return &policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromString("100%"))}
}

func maxUnavailable(n int32) *policyv1.PodDisruptionBudgetSpec {
	return &policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt32(n))}
}

// kubectl runs in the site's namespace.
func (s *scene) kubectl(args ...string) {
	s.t.Helper()
	s.must(s.Kubectl(s.t.Context(), nil, append([]string{"--namespace", s.Name}, args...)...))
}

func (s *scene) create(format string, args ...any) {
	s.t.Helper()
	s.must(s.Kubectl(s.t.Context(), fmt.Appendf(nil, format, args...), "--namespace", s.Name, "create", "-f", "-"))
}

// addBudgetOverAll covers every pod of the site.
func (s *scene) addBudgetOverAll(spec *policyv1.PodDisruptionBudgetSpec) {
	s.t.Helper()
	spec.Selector = &metav1.LabelSelector{}
	_, err := s.Client.PolicyV1().PodDisruptionBudgets(s.Name).Create(s.t.Context(),
		&policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: "shared"}, Spec: *spec}, metav1.CreateOptions{})
	s.must(err)
}

// addDisk makes a ReadWriteOnce claim.
func (s *scene) addDisk() (mount adjustment) {
	s.t.Helper()
	s.create(`
{"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": %[1]q}, "spec": {
  "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"},
  "claimRef": {"namespace": %[1]q, "name": "data"}}}
{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": {
  "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}, "volumeName": %[1]q}}`, s.Name)
	return mounting(corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"},
	})
}

// limitPods sets a quota, and waits until it is in force.
func (s *scene) limitPods(limit int) {
	s.t.Helper()
	s.create(
		`{"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "pods"}, "spec": {"hard": {"pods": "%d"}}}`,
		limit)
	s.await("the quota's count", func() bool {
		quota, err := s.Client.CoreV1().ResourceQuotas(s.Name).Get(s.t.Context(), "pods", metav1.GetOptions{})
		return err == nil && len(quota.Status.Used) > 0
	})
}

// launchIn starts a node in each of the zones.
func (s *scene) launchIn(zones ...string) []string {
	s.t.Helper()
	instances := s.launch(s.Name, len(zones))
	for i, zone := range zones {
		s.patchNode(instances[i], fmt.Sprintf(`{"metadata": {"labels": {%q: %q}}}`, corev1.LabelTopologyZone, zone))
	}
	return instances
}

func (s *scene) patchNode(instance, patch string, subresource ...string) {
	s.t.Helper()
	_, err := s.Client.CoreV1().Nodes().Patch(s.t.Context(), lab.NodeName(instance), types.StrategicMergePatchType,
		[]byte(patch), metav1.PatchOptions{}, subresource...)
	s.must(err)
}

func (s *scene) patchPod(name, patch string, subresource ...string) {
	s.t.Helper()
	_, err := s.Client.CoreV1().Pods(s.Name).Patch(s.t.Context(), name, types.StrategicMergePatchType,
		[]byte(patch), metav1.PatchOptions{}, subresource...)
	s.must(err)
}

func (s *scene) makeUnready(pod string) {
	s.t.Helper()
	s.patchPod(pod, `{"status": {"conditions": [{"type": "Ready", "status": "False"}]}}`, "status")
}

func (s *scene) bind(pod, instance string) {
	s.t.Helper()
	s.must(s.Client.CoreV1().Pods(s.Name).Bind(s.t.Context(),
		&corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: pod}, Target: corev1.ObjectReference{Name: lab.NodeName(instance)},
		}, metav1.CreateOptions{}))
}

// edit changes the spec of the Deployment web, as its owner might.
func (s *scene) edit(spec string) {
	s.t.Helper()
	s.edits["web"]++
	_, err := s.Client.AppsV1().Deployments(s.Name).Patch(s.t.Context(), "web", types.MergePatchType,
		[]byte(`{"spec": `+spec+`}`), metav1.PatchOptions{})
	s.must(err)
}

func (s *scene) addDeployment(w lab.Workload) {
	s.t.Helper()
	_, err := s.Client.AppsV1().Deployments(s.Name).Create(s.t.Context(),
		&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: w.Name}, Spec: s.Spec(w)}, metav1.CreateOptions{})
	s.must(err)
	s.awaitPods(w)
}

func (s *scene) addStatefulSet(w lab.Workload) {
	s.t.Helper()
	spec := s.Spec(w)
	_, err := s.Client.AppsV1().StatefulSets(s.Name).Create(s.t.Context(),
		&appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: w.Name}, Spec: appsv1.StatefulSetSpec{
			Replicas: spec.Replicas, Selector: spec.Selector, Template: spec.Template,
			PodManagementPolicy: appsv1.ParallelPodManagement,
		}}, metav1.CreateOptions{})
	s.must(err)
	s.awaitPods(w)
}

func (s *scene) addDaemonSet(w lab.Workload) {
	s.t.Helper()
	spec := s.Spec(w)
	_, err := s.Client.AppsV1().DaemonSets(s.Name).Create(s.t.Context(), &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: w.Name},
		Spec:       appsv1.DaemonSetSpec{Selector: spec.Selector, Template: spec.Template},
	}, metav1.CreateOptions{})
	s.must(err)
	s.awaitPods(w)
}

func (s *scene) addJob(w lab.Workload) {
	s.t.Helper()
	template := s.Spec(w).Template
	template.Spec.RestartPolicy = corev1.RestartPolicyNever
	_, err := s.Client.BatchV1().Jobs(s.Name).Create(s.t.Context(), &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: w.Name}, Spec: batchv1.JobSpec{Template: template},
	}, metav1.CreateOptions{})
	s.must(err)
	s.awaitPods(w)
}

func (s *scene) addBarePod(w lab.Workload) {
	s.t.Helper()
	template := s.Spec(w).Template
	template.Name = w.Name
	_, err := s.Client.CoreV1().Pods(s.Name).Create(s.t.Context(),
		&corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, metav1.CreateOptions{})
	s.must(err)
}

func (s *scene) awaitPods(w lab.Workload) {
	s.t.Helper()
	s.await("the pods of "+w.Name, func() bool { return len(s.podsOf(w.Name)) >= int(max(w.Replicas, 1)) })
}

func (s *scene) podsOf(workload string) []corev1.Pod {
	s.t.Helper()
	return slices.DeleteFunc(s.pods(), func(pod corev1.Pod) bool { return pod.Labels["app"] != workload })
}
