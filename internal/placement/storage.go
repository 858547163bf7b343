package placement

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"
)

// Kubernetes hands the in-tree volumes of EBS to its CSI driver.
const ebsPlugin, ebsDriver = "kubernetes.io/aws-ebs", "ebs.csi.aws.com"

// Storage is that of the whole cluster, since all pods of a node count against its limits.
type Storage struct {
	Claims   []corev1.PersistentVolumeClaim
	Volumes  []*corev1.PersistentVolume
	Classes  []storagev1.StorageClass
	CSINodes []storagev1.CSINode
}

type storageIndex struct {
	claims  map[types.NamespacedName]*corev1.PersistentVolumeClaim
	volumes map[string]*corev1.PersistentVolume
	// available are the volumes that have no claim yet.
	available []*corev1.PersistentVolume
	classes   map[string]*storagev1.StorageClass
	limits    map[string]map[string]int
}

func newStorageIndex(s *Storage) *storageIndex {
	if s == nil {
		return nil
	}
	index := &storageIndex{
		claims: map[types.NamespacedName]*corev1.PersistentVolumeClaim{}, volumes: map[string]*corev1.PersistentVolume{},
		classes: map[string]*storagev1.StorageClass{}, limits: map[string]map[string]int{},
	}
	for i, claim := range s.Claims {
		index.claims[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = &s.Claims[i]
	}
	for _, pv := range s.Volumes {
		if index.volumes[pv.Name] = pv; pv.Status.Phase == corev1.VolumeAvailable {
			index.available = append(index.available, pv)
		}
	}
	for i, class := range s.Classes {
		index.classes[class.Name] = &s.Classes[i]
	}
	for _, node := range s.CSINodes {
		index.limits[node.Name] = map[string]int{}
		for _, driver := range node.Spec.Drivers {
			if driver.Allocatable != nil && driver.Allocatable.Count != nil {
				index.limits[node.Name][driver.Name] = int(*driver.Allocatable.Count)
			}
		}
	}
	return index
}

func (s *storageIndex) limitsOf(node string) map[string]int {
	if s == nil {
		return nil
	}
	return s.limits[node]
}

// isAttachable is whether the volume takes Storage to judge.
func isAttachable(v corev1.Volume) bool {
	return v.PersistentVolumeClaim != nil || v.Ephemeral != nil || v.AWSElasticBlockStore != nil
}

func isStorage(v corev1.Volume) bool { return isAttachable(v) || len(disksOf(v)) > 0 }

// claimOf is nil if the volume has none, or names one that is missing. A pod that has yet to be created gets a new
// claim for a generic ephemeral volume, of the class that its predecessor's was given.
func (s *storageIndex) claimOf(pod *metav1.ObjectMeta, v corev1.Volume) *corev1.PersistentVolumeClaim {
	if v.PersistentVolumeClaim != nil {
		return s.claims[types.NamespacedName{Namespace: pod.Namespace, Name: v.PersistentVolumeClaim.ClaimName}]
	}
	if v.Ephemeral == nil || v.Ephemeral.VolumeClaimTemplate == nil {
		return nil
	}
	made := s.claims[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name + "-" + v.Name}]
	if made != nil && metav1.IsControlledBy(made, pod) {
		return made
	}
	fresh := &corev1.PersistentVolumeClaim{Spec: v.Ephemeral.VolumeClaimTemplate.Spec}
	fresh.Namespace, fresh.Name = pod.Namespace, string(pod.UID)+"/"+v.Name
	if made != nil {
		fresh.Spec.StorageClassName = cmp.Or(fresh.Spec.StorageClassName, made.Spec.StorageClassName)
	}
	return fresh
}

// An attachment counts once against its driver's limit, however many pods of the node use it.
type attachment struct{ driver, handle string }

// attachmentOf has no driver for a volume that is not attached.
func (s *storageIndex) attachmentOf(pod *metav1.ObjectMeta, v corev1.Volume) attachment {
	if v.AWSElasticBlockStore != nil {
		return attachment{ebsDriver, v.AWSElasticBlockStore.VolumeID}
	}
	claim := s.claimOf(pod, v)
	if claim == nil {
		return attachment{}
	}
	pv, class := s.volumes[claim.Spec.VolumeName], s.classes[volume.GetPersistentVolumeClaimClass(claim)]
	switch {
	case pv != nil && pv.Spec.CSI != nil:
		return attachment{pv.Spec.CSI.Driver, pv.Spec.CSI.VolumeHandle}
	case pv != nil && pv.Spec.AWSElasticBlockStore != nil:
		return attachment{ebsDriver, pv.Spec.AWSElasticBlockStore.VolumeID}
	case pv != nil || class == nil:
		return attachment{}
	case class.Provisioner == ebsPlugin:
		return attachment{ebsDriver, claim.Namespace + "/" + claim.Name}
	}
	return attachment{class.Provisioner, claim.Namespace + "/" + claim.Name}
}
