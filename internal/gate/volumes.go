package gate

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// perNodeKey is how storage drivers end the label that has their own ID for a node, as in openebs.io/nodeid.
var perNodeKey = regexp.MustCompile(`(?i)(^|[./_-])(node|host)[_-]?(name|id)?$`)

// NamesNode is whether a volume is tied to the node itself, and not to its zone.
func NamesNode(pv *corev1.PersistentVolume, node *corev1.Node) bool {
	isOnMachine := pv.Spec.Local != nil || pv.Spec.HostPath != nil
	isPerNode := func(r corev1.NodeSelectorRequirement) bool {
		return isOnMachine || hasNameOf(node, r) || r.Operator == corev1.NodeSelectorOpIn && perNodeKey.MatchString(r.Key)
	}
	return pv.Spec.NodeAffinity != nil && eachTermHas(pv.Spec.NodeAffinity.Required, node, isPerNode)
}

// LocalVolumes lists those whose data would go with the machine, and that nobody has called disposable.
func (m Machine) LocalVolumes() (found []history.Volume) {
	for _, pv := range m.Volumes {
		claim := m.claimOf(pv)
		if !m.HasNoOtherNode(pv) || !holdsData(pv, claim) || m.isDisposableVolume(pv, claim) {
			continue
		}
		local := history.Volume{Name: pv.Name}
		if claim != nil {
			local.Namespace, local.Claim = claim.Namespace, claim.Name
		}
		if i := slices.IndexFunc(m.Pods, func(pod *corev1.Pod) bool { return mounts(pod, claim) }); i >= 0 {
			local.Pod = m.Pods[i].Name
		}
		found = append(found, local)
	}
	return found
}

// HasNoOtherNode is whether no node that stays can mount the volume, which has a node affinity.
func (m Machine) HasNoOtherNode(pv *corev1.PersistentVolume) bool {
	reaches := func(node *corev1.Node) bool { return selects(pv.Spec.NodeAffinity.Required, node) }
	return !slices.ContainsFunc(m.Staying, reaches)
}

// holdsData takes a volume whose claim has just gone for the released one that it is about to be.
func holdsData(pv *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) bool {
	if claim == nil {
		isUsed := pv.Status.Phase == corev1.VolumeBound || pv.Status.Phase == corev1.VolumeReleased
		return isUsed && pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain
	}
	// The claim of a generic ephemeral volume belongs to its pod.
	owner := metav1.GetControllerOfNoCopy(claim)
	return owner == nil || owner.Kind != "Pod"
}

func (m Machine) isDisposableVolume(pv *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) bool {
	return plan.IsDisposable(pv) || claim != nil && plan.IsDisposable(claim) ||
		slices.ContainsFunc(m.Classes, func(class storagev1.StorageClass) bool {
			return class.Name == volume.GetPersistentVolumeClass(pv) && plan.IsDisposable(&class)
		})
}

// claimOf is nil for a volume that has none, or no longer has.
func (m Machine) claimOf(pv *corev1.PersistentVolume) *corev1.PersistentVolumeClaim {
	for i := range m.Claims {
		if volume.IsVolumeBoundToClaim(pv, &m.Claims[i]) {
			return &m.Claims[i]
		}
	}
	return nil
}

func mounts(pod *corev1.Pod, claim *corev1.PersistentVolumeClaim) bool {
	return claim != nil && pod.Namespace == claim.Namespace &&
		slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim.Name
		})
}
