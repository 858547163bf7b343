package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

func hasEmptyDir(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil })
}

func mountsClaim(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil || v.Ephemeral != nil
	})
}

func isExclusive(claim *corev1.PersistentVolumeClaim) bool {
	modes := claim.Spec.AccessModes
	forReading := []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany}
	return !slices.Contains(modes, corev1.ReadWriteMany) && !slices.Equal(modes, forReading)
}

// exclusiveVolumes names those of a pod's volumes that only one node can mount.
// A generic ephemeral volume is not among them, since each pod gets its own.
func (n *Namespace) exclusiveVolumes(pod *corev1.Pod) []string {
	var names []string
	for _, v := range pod.Spec.Volumes {
		if claim := v.PersistentVolumeClaim; claim != nil && n.exclusiveClaims.Has(claim.ClaimName) {
			names = append(names, claim.ClaimName)
		} else if isInlineDisk(v.VolumeSource) {
			// Every pod of the template names the same disk.
			names = append(names, "inline "+v.Name)
		}
	}
	return names
}

// isInlineDisk covers each in-tree kind of block device. Some of them can be attached to many nodes for reading.
// https://kubernetes.io/docs/concepts/storage/persistent-volumes/#access-modes
func isInlineDisk(v corev1.VolumeSource) bool {
	switch {
	case v.GCEPersistentDisk != nil:
		return !v.GCEPersistentDisk.ReadOnly
	case v.ISCSI != nil:
		return !v.ISCSI.ReadOnly
	case v.RBD != nil:
		return !v.RBD.ReadOnly
	case v.FC != nil:
		return !v.FC.ReadOnly
	case v.FlexVolume != nil:
		return !v.FlexVolume.ReadOnly
	}
	return v.AWSElasticBlockStore != nil || v.AzureDisk != nil || v.Cinder != nil || v.VsphereVolume != nil ||
		v.PhotonPersistentDisk != nil || v.PortworxVolume != nil || v.ScaleIO != nil || v.StorageOS != nil || v.Flocker != nil
}

func (n *Namespace) shareExclusiveVolume(a, b *corev1.Pod) bool {
	held := n.exclusiveVolumes(a)
	return slices.ContainsFunc(n.exclusiveVolumes(b), func(name string) bool { return slices.Contains(held, name) })
}
