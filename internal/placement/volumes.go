package placement

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"
)

func nowhere(*host) bool { return false }

func (c *Cluster) volumeChecks(pod *corev1.Pod) (checks checks) {
	for _, v := range pod.Spec.Volumes {
		for _, wanted := range disksOf(v) {
			checks = append(checks, check{VolumeInUse, func(h *host) bool { return !h.hasVolume(wanted.collides) }})
		}
	}
	if c.storage != nil && slices.ContainsFunc(pod.Spec.Volumes, isAttachable) {
		checks = slices.Concat(checks, c.claimChecks(pod), []check{c.limitCheck(pod)})
	}
	return checks
}

func (h *host) hasVolume(fits func(corev1.Volume) bool) bool {
	return slices.ContainsFunc(h.residents, func(r *Resident) bool { return slices.ContainsFunc(r.volumes, fits) })
}

// A disk is an inline volume that two pods of a node can share only for reading.
type disk struct {
	id         string
	isReadOnly bool
}

func disksOf(v corev1.Volume) (disks []disk) {
	switch {
	case v.AWSElasticBlockStore != nil:
		return []disk{{"ebs " + v.AWSElasticBlockStore.VolumeID, false}}
	case v.GCEPersistentDisk != nil:
		return []disk{{"gce " + v.GCEPersistentDisk.PDName, v.GCEPersistentDisk.ReadOnly}}
	case v.ISCSI != nil:
		return []disk{{"iscsi " + v.ISCSI.IQN, v.ISCSI.ReadOnly}}
	case v.RBD != nil:
		for _, monitor := range v.RBD.CephMonitors {
			disks = append(disks, disk{"rbd " + monitor + " " + v.RBD.RBDPool + "/" + v.RBD.RBDImage, v.RBD.ReadOnly})
		}
	}
	return disks
}

func (d disk) collides(v corev1.Volume) bool {
	return slices.ContainsFunc(disksOf(v), func(other disk) bool {
		return d.id == other.id && (!d.isReadOnly || !other.isReadOnly)
	})
}

func (c *Cluster) claimChecks(pod *corev1.Pod) (found checks) {
	var unbound []*corev1.PersistentVolumeClaim
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim == nil && v.Ephemeral == nil {
			continue
		}
		claim := c.storage.claimOf(&pod.ObjectMeta, v)
		switch {
		case claim == nil || claim.DeletionTimestamp != nil || claim.Status.Phase == corev1.ClaimLost:
			return checks{{VolumeAffinity, nowhere}}
		case claim.Spec.VolumeName == "":
			unbound = append(unbound, claim)
		default:
			found = append(found, check{VolumeAffinity, reachOfVolume(c.storage.volumes[claim.Spec.VolumeName])})
		}
		if slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod) && c.isMounted(claim) {
			found = append(found, check{VolumeInUse, nowhere})
		}
	}
	slices.SortStableFunc(unbound, func(a, b *corev1.PersistentVolumeClaim) int {
		return a.Spec.Resources.Requests.Storage().Cmp(*b.Spec.Resources.Requests.Storage())
	})
	return append(found, check{VolumeAffinity, func(h *host) bool { return c.storage.canBind(unbound, h.node) }})
}

func (c *Cluster) isMounted(claim *corev1.PersistentVolumeClaim) bool {
	return slices.ContainsFunc(c.Selected(claim.Namespace, labels.Everything()), func(r *Resident) bool {
		return slices.ContainsFunc(r.volumes, func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim.Name
		})
	})
}

// canBind is whether each of the claims in turn gets a volume of its own on the node.
// https://kubernetes.io/docs/concepts/storage/storage-classes/#volume-binding-mode
func (s *storageIndex) canBind(claims []*corev1.PersistentVolumeClaim, node *corev1.Node) bool {
	taken := map[string]*corev1.PersistentVolume{}
	return !slices.ContainsFunc(claims, func(claim *corev1.PersistentVolumeClaim) bool {
		class := s.classes[volume.GetPersistentVolumeClaimClass(claim)]
		// The scheduler waits for a volume that is bound at once. A claim that has yet to be made can get it anywhere.
		if class == nil ||
			claim.UID != "" && ptr.Deref(class.VolumeBindingMode, "") != storagev1.VolumeBindingWaitForFirstConsumer {
			return true
		}
		if selected := claim.Annotations[volume.AnnSelectedNode]; selected != "" {
			return selected != node.Name || !provisions(class, node)
		}
		match, _ := volume.FindMatchingVolume(claim, s.available, node, taken, true, true)
		if match != nil {
			taken[match.Name] = match
		}
		return match == nil && !provisions(class, node)
	})
}

func provisions(class *storagev1.StorageClass, node *corev1.Node) bool {
	allows := func(term corev1.TopologySelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchLabelExpressions, func(r corev1.TopologySelectorLabelRequirement) bool {
			return !slices.Contains(r.Values, node.Labels[r.Key])
		})
	}
	return class.Provisioner != volume.NotSupportedProvisioner &&
		(len(class.AllowedTopologies) == 0 || slices.ContainsFunc(class.AllowedTopologies, allows))
}

func reachOfVolume(pv *corev1.PersistentVolume) func(*host) bool {
	if pv == nil {
		return nowhere
	}
	required := ptr.Deref(pv.Spec.NodeAffinity, corev1.VolumeNodeAffinity{}).Required
	if required == nil {
		return func(h *host) bool { return isInZoneOf(pv, h.node) }
	}
	selector := nodeaffinity.NewLazyErrorNodeSelector(required)
	return func(h *host) bool {
		// The scheduler shows a volume's affinity only the node's labels.
		matches, _ := selector.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: h.node.Labels}})
		return matches && isInZoneOf(pv, h.node)
	}
}

// zoneLabels are how older volumes say where they are, each with the label that has replaced it on nodes.
var zoneLabels = map[string]string{
	corev1.LabelFailureDomainBetaZone:   corev1.LabelTopologyZone,
	corev1.LabelTopologyZone:            corev1.LabelTopologyZone,
	corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
	corev1.LabelTopologyRegion:          corev1.LabelTopologyRegion,
}

// isInZoneOf is true of a node that says nothing of its own.
func isInZoneOf(pv *corev1.PersistentVolume, node *corev1.Node) bool {
	hasZone, differs := false, false
	for key, newer := range zoneLabels {
		hasZone = hasZone || node.Labels[key] != ""
		own := cmp.Or(node.Labels[key], node.Labels[newer])
		differs = differs || pv.Labels[key] != "" && !slices.Contains(strings.Split(pv.Labels[key], "__"), own)
	}
	return !hasZone || !differs
}

// https://kubernetes.io/docs/concepts/storage/storage-limits/
func (c *Cluster) limitCheck(pod *corev1.Pod) check {
	wanted := sets.New[attachment]()
	for _, v := range pod.Spec.Volumes {
		wanted.Insert(c.storage.attachmentOf(&pod.ObjectMeta, v))
	}
	return check{VolumeLimit, func(h *host) bool {
		if len(h.volumeLimits) == 0 {
			return true
		}
		attached, counts := sets.New[attachment](), map[string]int{}
		for _, r := range h.residents {
			for _, v := range r.volumes {
				attached.Insert(c.storage.attachmentOf(&r.ObjectMeta, v))
			}
		}
		for a := range attached.Union(wanted) {
			counts[a.driver]++
		}
		for a := range wanted.Difference(attached) {
			if limit, isLimited := h.volumeLimits[a.driver]; isLimited && counts[a.driver] > limit {
				return false
			}
		}
		return true
	}}
}
