package scheduler

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

const (
	nodesPerPool, residentsPerPool = 8, 24
	gpu, driver                    = "example.com/gpu", "ebs.csi.aws.com"
)

var (
	create, update = metav1.CreateOptions{}, metav1.UpdateOptions{}
	zones          = []string{"a", "b", "c"}
)

func furnishCluster(ctx context.Context, plane *lab.ControlPlane) error {
	return plane.Kubectl(ctx, []byte(`
{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "vm"}, "handler": "vm",
  "overhead": {"podFixed": {"cpu": "750m", "memory": "512Mi"}}}
{"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "anywhere"},
  "provisioner": "ebs.csi.aws.com", "volumeBindingMode": "WaitForFirstConsumer"}
{"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "zonal"},
  "provisioner": "ebs.csi.aws.com", "volumeBindingMode": "WaitForFirstConsumer",
  "allowedTopologies": [{"matchLabelExpressions": [{"key": "topology.kubernetes.io/zone", "values": ["a", "b"]}]}]}
{"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "static"},
  "provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer"}
{"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "immediate"},
  "provisioner": "ebs.csi.aws.com"}`), "create", "-f", "-")
}

// A pool is some nodes, and two namespaces whose pods mostly keep to them. No controller runs, so nothing changes.
type pool struct {
	*rand.Rand
	name string
	api  kubernetes.Interface
	// err gathers the failures of its calls.
	err error
	// claims are in its first namespace.
	claims []string
}

func pick[T any](p *pool, choices ...T) T { return choices[p.IntN(len(choices))] }

func (p *pool) chance(percent int) bool { return p.IntN(100) < percent }

// made notes a call's failure.
func made[T any](p *pool) func(T, error) T {
	return func(object T, err error) T {
		p.err = errors.Join(p.err, err)
		return object
	}
}

func (p *pool) node(i int) string    { return fmt.Sprint(p.name, "-node-", i) }
func (p *pool) anyNode() string      { return p.node(p.IntN(nodesPerPool)) }
func (p *pool) namespaces() []string { return []string{p.name, p.name + "-other"} }

// furnish returns the pods that have no node.
func (p *pool) furnish(ctx context.Context) (probes []*corev1.Pod, _ error) {
	for _, name := range p.namespaces() {
		meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{"pool": p.name, "team": pick(p, "x", "y")}}
		made[*corev1.Namespace](p)(p.api.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: meta}, create))
	}
	for i := range nodesPerPool {
		p.addNode(ctx, i)
	}
	for i := range 12 {
		p.addClaim(ctx, fmt.Sprint(p.name, "-claim-", i))
	}
	var residents []*corev1.Pod
	for i := range residentsPerPool {
		residents = append(residents, p.addPod(ctx, p.resident(fmt.Sprint("resident-", i))))
	}
	for i, user := range residents[:2] {
		p.addResourceClaim(ctx, fmt.Sprint("device-", i), user)
	}
	for _, finished := range residents[2:4] {
		finished.Status.Phase = corev1.PodSucceeded
		made[*corev1.Pod](p)(p.api.CoreV1().Pods(finished.Namespace).UpdateStatus(ctx, finished, update))
	}
	for i := range probesPerPool {
		probes = append(probes, p.addPod(ctx, p.probe(fmt.Sprint("probe-", i))))
	}
	return probes, p.err
}

func (p *pool) addNode(ctx context.Context, i int) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: p.node(i), Labels: map[string]string{
		"pool": p.name, corev1.LabelHostname: p.node(i), "size": fmt.Sprint(p.IntN(4)),
	}}}
	if p.chance(90) {
		zone := pick(p, zones...)
		node.Labels[corev1.LabelTopologyZone], node.Labels["rack"] = zone, p.name+zone
	}
	node.Status.Allocatable = corev1.ResourceList{
		"cpu": resource.MustParse(pick(p, "2", "4", "8")), "memory": resource.MustParse(pick(p, "4Gi", "16Gi")),
		"pods": resource.MustParse(pick(p, "4", "110", "110", "110")), "ephemeral-storage": resource.MustParse("10Gi"),
		gpu: resource.MustParse(pick(p, "0", "1", "2")),
	}
	// The API server taints a new node as not Ready.
	node = made[*corev1.Node](p)(p.api.CoreV1().Nodes().Create(ctx, node, create))
	if node.Spec.Unschedulable, node.Spec.Taints = p.chance(12), nil; p.chance(25) {
		node.Spec.Taints = []corev1.Taint{{Key: "dedicated", Value: pick(p, "x", "y"), Effect: pick(p,
			corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute, corev1.TaintEffectPreferNoSchedule)}}
	}
	made[*corev1.Node](p)(p.api.CoreV1().Nodes().Update(ctx, node, update))
	if p.chance(75) {
		limited := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{
			Name: p.node(i), Annotations: map[string]string{corev1.MigratedPluginsAnnotationKey: "kubernetes.io/aws-ebs"},
		}}
		limited.Spec.Drivers = []storagev1.CSINodeDriver{{
			Name: driver, NodeID: p.node(i), Allocatable: &storagev1.VolumeNodeResources{Count: new(pick[int32](p, 1, 1, 2, 3))},
		}}
		made[*storagev1.CSINode](p)(p.api.StorageV1().CSINodes().Create(ctx, limited, create))
	}
}

func selecting(key string, values ...string) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}},
	}}}
}

func (p *pool) claimSpec() corev1.PersistentVolumeClaimSpec {
	return corev1.PersistentVolumeClaimSpec{
		AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		StorageClassName: new(pick(p, "anywhere", "zonal", "static", "static", "immediate")),
		Resources: corev1.VolumeResourceRequirements{
			Requests: corev1.ResourceList{"storage": resource.MustParse("1Gi")},
		},
	}
}

// addClaim also makes a volume, to which most claims are bound.
func (p *pool) addClaim(ctx context.Context, name string) {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: p.claimSpec()}
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
		StorageClassName: *claim.Spec.StorageClassName, Capacity: claim.Spec.Resources.Requests,
	}}
	pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: pick(p, driver, driver, "efs.csi.aws.com"), VolumeHandle: name}
	switch p.IntN(5) {
	case 0:
		pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: selecting(corev1.LabelTopologyZone, pick(p, zones...))}
	case 1:
		pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: selecting(corev1.LabelHostname, p.anyNode())}
		pv.Spec.CSI, pv.Spec.Local = nil, &corev1.LocalVolumeSource{Path: "/mnt"}
	case 2:
		pv.Labels = map[string]string{
			pick(p, corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone): pick(p, "a", "b__c"),
		}
	}
	phase := corev1.VolumeAvailable
	if p.chance(75) {
		if phase = corev1.VolumeBound; p.chance(25) && pv.Spec.CSI != nil {
			claim.Spec.AccessModes[0] = corev1.ReadWriteOncePod
		}
		claim.Spec.VolumeName, claim.Annotations = name, map[string]string{"pv.kubernetes.io/bind-completed": "yes"}
		pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: p.name, Name: name}
	} else if pv.Spec.NodeAffinity == nil {
		// An available volume with no affinity would serve every pool's claims, on every node.
		pv.Spec.StorageClassName = "other"
	}
	pv.Spec.AccessModes, p.claims = claim.Spec.AccessModes, append(p.claims, name)
	made[*corev1.PersistentVolumeClaim](p)(p.api.CoreV1().PersistentVolumeClaims(p.name).Create(ctx, claim, create))
	pv = made[*corev1.PersistentVolume](p)(p.api.CoreV1().PersistentVolumes().Create(ctx, pv, create))
	pv.Status.Phase = phase
	made[*corev1.PersistentVolume](p)(p.api.CoreV1().PersistentVolumes().UpdateStatus(ctx, pv, update))
}

// addResourceClaim has it allocated to the user's node, or to a zone.
func (p *pool) addResourceClaim(ctx context.Context, name string, user *corev1.Pod) {
	claims := p.api.ResourceV1().ResourceClaims(p.name)
	claim := made[*resourcev1.ResourceClaim](p)(
		claims.Create(ctx, &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: name}}, create))
	where := pick(p, selecting(corev1.LabelHostname, user.Spec.NodeName), selecting(corev1.LabelTopologyZone, "a"))
	claim.Status = resourcev1.ResourceClaimStatus{
		Allocation:  &resourcev1.AllocationResult{NodeSelector: where},
		ReservedFor: []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: user.Name, UID: user.UID}},
	}
	made[*resourcev1.ResourceClaim](p)(claims.UpdateStatus(ctx, claim, update))
}

// addPod also plays the controller that makes the claim of a generic ephemeral volume.
func (p *pool) addPod(ctx context.Context, pod *corev1.Pod) *corev1.Pod {
	pod = made[*corev1.Pod](p)(p.api.CoreV1().Pods(pod.Namespace).Create(ctx, pod, create))
	if i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil }); i >= 0 {
		claim := &corev1.PersistentVolumeClaim{Spec: pod.Spec.Volumes[i].Ephemeral.VolumeClaimTemplate.Spec}
		claim.Name = pod.Name + "-" + pod.Spec.Volumes[i].Name
		claim.OwnerReferences = []metav1.OwnerReference{
			*metav1.NewControllerRef(pod, corev1.SchemeGroupVersion.WithKind("Pod")),
		}
		made[*corev1.PersistentVolumeClaim](p)(
			p.api.CoreV1().PersistentVolumeClaims(pod.Namespace).Create(ctx, claim, create))
	}
	return pod
}
