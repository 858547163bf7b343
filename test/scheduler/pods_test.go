package scheduler

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var apps = []string{"web", "api", "db", "cache", "queue"}

// resident has only the traits that bear on other pods.
func (p *pool) resident(name string) *corev1.Pod {
	pod := p.pod(name)
	pod.Spec.NodeName = p.anyNode()
	if p.chance(15) {
		pod.Spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: p.terms()}
	}
	p.addPorts(pod, 30)
	p.addVolumes(pod, 60)
	return pod
}

func (p *pool) probe(name string) *corev1.Pod {
	pod := p.pod(name)
	spec := &pod.Spec
	if p.chance(90) {
		spec.NodeSelector = map[string]string{"pool": p.name}
	}
	if p.chance(15) {
		spec.Affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: p.nodeSelector()}
	}
	if p.chance(40) {
		spec.Tolerations = []corev1.Toleration{pick(p,
			corev1.Toleration{Operator: "Exists"}, corev1.Toleration{Key: "dedicated", Value: "x"},
			corev1.Toleration{Key: "dedicated", Operator: "Exists", Effect: "NoSchedule"},
			corev1.Toleration{Key: corev1.TaintNodeUnschedulable, Operator: "Exists"})}
	}
	if p.chance(20) {
		spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: p.terms()}
	}
	if p.chance(20) {
		spec.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: p.terms()}
	}
	for _, key := range []string{corev1.LabelHostname, corev1.LabelTopologyZone} {
		if p.chance(18) {
			spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, p.spread(key))
		}
	}
	if p.chance(8) {
		spec.ResourceClaims = []corev1.PodResourceClaim{
			{Name: "device", ResourceClaimName: new(pick(p, "device-0", "device-0", "device-1", "device-1", "missing"))},
		}
	}
	p.addPorts(pod, 20)
	p.addVolumes(pod, 35)
	return pod
}

func (p *pool) pod(name string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: p.namespaces()[pick(p, 0, 0, 0, 1)], Name: name,
		Labels: map[string]string{"app": pick(p, apps...), "hash": pick(p, "1", "2")},
	}}
	pod.Spec = corev1.PodSpec{Affinity: &corev1.Affinity{}, Containers: []corev1.Container{p.container("app")}}
	for i := range pick(p, 0, 0, 0, 1, 2) {
		init := p.container(fmt.Sprint("init-", i))
		if p.chance(50) {
			init.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, init)
	}
	if p.chance(10) {
		pod.Spec.RuntimeClassName = new("vm")
	}
	return pod
}

func (p *pool) container(name string) corev1.Container {
	c := corev1.Container{Name: name, Image: "app"}
	c.Resources.Requests = corev1.ResourceList{
		"cpu":               resource.MustParse(pick(p, "0", "100m", "250m", "500m", "1")),
		"memory":            resource.MustParse(pick(p, "0", "256Mi", "1Gi", "2Gi")),
		"ephemeral-storage": resource.MustParse(pick(p, "0", "0", "0", "3Gi")),
	}
	if p.chance(8) {
		c.Resources.Limits = corev1.ResourceList{gpu: resource.MustParse("1")}
	}
	return c
}

// addPorts gives one to any of the pod's containers.
func (p *pool) addPorts(pod *corev1.Pod, percent int) {
	if !p.chance(percent) {
		return
	}
	number, container := pick[int32](p, 53, 80), &pod.Spec.Containers[0]
	port := corev1.ContainerPort{ContainerPort: number, Protocol: pick(p, "", "", corev1.ProtocolUDP)}
	if pod.Spec.HostNetwork = p.chance(20); !pod.Spec.HostNetwork {
		port.HostPort, port.HostIP = number, pick(p, "", "0.0.0.0", "127.0.0.1", "127.0.0.2")
	}
	if len(pod.Spec.InitContainers) > 0 && p.chance(50) {
		container = &pod.Spec.InitContainers[0]
	}
	container.Ports = []corev1.ContainerPort{port}
}

func (p *pool) addVolumes(pod *corev1.Pod, percent int) {
	for i := 0; i < 2 && pod.Namespace == p.name && p.chance(percent); i++ {
		v, disk := corev1.Volume{Name: fmt.Sprint("v", i)}, pick(p, "one", "two")
		switch kind := p.IntN(12); {
		case kind == 0:
			v.AWSElasticBlockStore = &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: "vol-" + disk}
		case kind == 1:
			v.ISCSI = &corev1.ISCSIVolumeSource{
				TargetPortal: "127.0.0.1:3260", IQN: "iqn.2001-04.com.example:" + disk, ReadOnly: p.chance(50),
			}
		case kind == 2:
			v.RBD = &corev1.RBDVolumeSource{CephMonitors: []string{"a", pick(p, "b", "c")}[p.IntN(2):], RBDImage: disk}
		case kind == 3 && i == 0:
			v.Ephemeral = &corev1.EphemeralVolumeSource{
				VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: p.claimSpec()},
			}
		default:
			v.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{
				ClaimName: pick(p, append(p.claims, "missing")...),
			}
		}
		pod.Spec.Volumes = append(pod.Spec.Volumes, v)
	}
}

func (p *pool) nodeSelector() *corev1.NodeSelector {
	selector := &corev1.NodeSelector{}
	for range pick(p, 1, 1, 2) {
		var term corev1.NodeSelectorTerm
		if p.chance(20) {
			term.MatchFields = []corev1.NodeSelectorRequirement{
				{
					Key: "metadata.name", Operator: pick[corev1.NodeSelectorOperator](p, "In", "NotIn"),
					Values: []string{p.anyNode()},
				},
			}
		} else {
			term.MatchExpressions = []corev1.NodeSelectorRequirement{pick(p,
				corev1.NodeSelectorRequirement{Key: corev1.LabelTopologyZone, Operator: "In", Values: zones[:2]},
				corev1.NodeSelectorRequirement{Key: corev1.LabelTopologyZone, Operator: "NotIn", Values: zones[:1]},
				corev1.NodeSelectorRequirement{Key: "rack", Operator: "DoesNotExist"},
				corev1.NodeSelectorRequirement{Key: "size", Operator: "Gt", Values: []string{"1"}})}
		}
		selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, term)
	}
	return selector
}

func (p *pool) podSelector() *metav1.LabelSelector {
	among := func(operator metav1.LabelSelectorOperator) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: "app", Operator: operator, Values: apps[:1+p.IntN(3)]},
		}}
	}
	one := &metav1.LabelSelector{MatchLabels: map[string]string{"app": pick(p, apps...)}}
	return pick(p, one, one, one, one, one, among("In"), among("In"), among("NotIn"), &metav1.LabelSelector{}, nil)
}

// terms go by hosts and racks, which are the pool's own, or now and then by zones, which all pools share.
func (p *pool) terms() (terms []corev1.PodAffinityTerm) {
	for range pick(p, 1, 1, 1, 2) {
		term := corev1.PodAffinityTerm{LabelSelector: p.podSelector(), TopologyKey: pick(p, corev1.LabelHostname, "rack")}
		switch p.IntN(8) {
		case 0:
			term.Namespaces = p.namespaces()[p.IntN(2):]
		case 1:
			term.NamespaceSelector = &metav1.LabelSelector{}
		case 2:
			term.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"team": "x"}}
		case 3:
			term.TopologyKey = corev1.LabelTopologyZone
		}
		if term.LabelSelector != nil && p.chance(15) {
			term.MatchLabelKeys = []string{"hash"}
		} else if term.LabelSelector != nil && p.chance(15) {
			term.MismatchLabelKeys = []string{"hash"}
		}
		terms = append(terms, term)
	}
	return terms
}

func (p *pool) spread(key string) corev1.TopologySpreadConstraint {
	policies := []*corev1.NodeInclusionPolicy{
		nil, new(corev1.NodeInclusionPolicyHonor), new(corev1.NodeInclusionPolicyIgnore),
	}
	constraint := corev1.TopologySpreadConstraint{
		TopologyKey: key, MaxSkew: pick[int32](p, 1, 1, 2), LabelSelector: p.podSelector(),
		WhenUnsatisfiable:  corev1.DoNotSchedule,
		NodeAffinityPolicy: pick(p, policies...), NodeTaintsPolicy: pick(p, policies...),
	}
	switch {
	case p.chance(10):
		constraint.WhenUnsatisfiable = corev1.ScheduleAnyway
	case p.chance(25):
		constraint.MinDomains = new(pick[int32](p, 2, 4, 20))
	}
	if constraint.LabelSelector != nil && p.chance(25) {
		constraint.MatchLabelKeys = []string{"hash"}
	}
	return constraint
}
