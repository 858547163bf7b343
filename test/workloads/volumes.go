package workloads

import (
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

type volume string

const (
	localVolume volume = "a local volume"
	zonalVolume volume = "a zone's disk"

	// StorageTaint keeps a node for the workloads that have a local volume.
	StorageTaint = "lab/storage"
)

// Database is a portable workload whose data would go with its machine.
func Database(name string) Workload {
	return Workload{Name: name, Kind: statefulSet, Replicas: 1, Grace: 8 * time.Second, Volume: localVolume}
}

func (w *Workload) mayGetVolume(dice *rand.Rand) {
	if w.Replicas == 1 && !w.Disk {
		w.Volume, w.VolumeOn = sometimes(dice, 35, localVolume, zonalVolume), w.Nodes[0]
	}
}

// addVolume returns a volume, and the claim that is bound to it.
func (w Workload) addVolume(pod *corev1.PodSpec, site *lab.Site, nodes []string) []runtime.Object {
	if w.Volume == "" {
		return nil
	}
	size := corev1.ResourceList{"storage": resource.MustParse("1Gi")}
	modes := []corev1.PersistentVolumeAccessMode{"ReadWriteOnce"}
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: site.Name + "-" + w.Name, Labels: site.Labels()}}
	pv.Spec = corev1.PersistentVolumeSpec{
		Capacity: size, AccessModes: modes, ClaimRef: &corev1.ObjectReference{Namespace: site.Name, Name: w.Name},
	}
	where := corev1.NodeSelectorRequirement{
		Key: corev1.LabelTopologyZone, Operator: "In", Values: []string{Zones[w.VolumeOn]},
	}
	if w.Volume == localVolume {
		where.Key, where.Values = corev1.LabelHostname, []string{nodes[w.VolumeOn]}
		pv.Spec.Local = &corev1.LocalVolumeSource{Path: "/mnt/data"}
		pod.Tolerations = append(pod.Tolerations, corev1.Toleration{Key: StorageTaint, Operator: corev1.TolerationOpExists})
	} else {
		pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: "disk.example.com", VolumeHandle: pv.Name}
	}
	pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{where}}},
	}}
	pod.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: w.Name},
	}}}
	claim := corev1.PersistentVolumeClaimSpec{
		AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}, VolumeName: pv.Name,
	}
	return []runtime.Object{pv, &corev1.PersistentVolumeClaim{ObjectMeta: named(w.Name), Spec: claim}}
}
