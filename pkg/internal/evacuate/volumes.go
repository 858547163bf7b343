package evacuate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

func hasEmptyDir(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil })
}

func hasClaim(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
}

func isExclusive(claim *corev1.PersistentVolumeClaim) bool {
	modes := claim.Spec.AccessModes
	return !slices.Contains(modes, corev1.ReadWriteMany) && !slices.Equal(modes, []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany})
}

// exclusiveVolumes names those of a pod's volumes that only one node can mount.
// A generic ephemeral volume is not among them, since each pod gets its own.
func (s *survey) exclusiveVolumes(pod *corev1.Pod) []string {
	var names []string
	for _, v := range pod.Spec.Volumes {
		switch {
		case v.PersistentVolumeClaim != nil && s.exclusiveClaims.Has(v.PersistentVolumeClaim.ClaimName):
			names = append(names, v.PersistentVolumeClaim.ClaimName)
		case v.AWSElasticBlockStore != nil:
			names = append(names, v.AWSElasticBlockStore.VolumeID)
		case v.AzureDisk != nil:
			names = append(names, v.AzureDisk.DiskName)
		case v.GCEPersistentDisk != nil && !v.GCEPersistentDisk.ReadOnly:
			names = append(names, v.GCEPersistentDisk.PDName)
		}
	}
	return names
}

func (s *survey) shareExclusiveVolume(a, b *corev1.Pod) bool {
	held := s.exclusiveVolumes(a)
	return slices.ContainsFunc(s.exclusiveVolumes(b), func(name string) bool { return slices.Contains(held, name) })
}
