package plan

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lifeboat-k8s/lifeboat/internal/placement"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

type change func(*world, *corev1.Pod)

func annotated(pairs ...string) change {
	return func(_ *world, pod *corev1.Pod) {
		for i := 0; i < len(pairs); i += 2 {
			pod.Annotations[pairs[i]] = pairs[i+1]
		}
	}
}

func withMaxSurge(value string) change {
	return func(w *world, _ *corev1.Pod) { w.spec().Strategy.RollingUpdate.MaxSurge = new(intstr.Parse(value)) }
}

func withVolume(source corev1.VolumeSource) change {
	return func(_ *world, pod *corev1.Pod) { pod.Spec.Volumes = []corev1.Volume{{VolumeSource: source}} }
}

func withClaim(modes ...corev1.PersistentVolumeAccessMode) change {
	return func(w *world, pod *corev1.Pod) {
		w.Claims = []*corev1.PersistentVolumeClaim{
			{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{AccessModes: modes}},
		}
		withVolume(corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"},
		})(w, pod)
	}
}

func withService(selector map[string]string) change {
	return func(w *world, _ *corev1.Pod) {
		w.Services = []corev1.Service{{Spec: corev1.ServiceSpec{Selector: selector}}}
	}
}

func withPolicy(spec networkingv1.NetworkPolicySpec) change {
	return func(w *world, _ *corev1.Pod) { w.Policies = []networkingv1.NetworkPolicy{{Spec: spec}} }
}

func requiring(key string, values ...string) change {
	return func(_ *world, pod *corev1.Pod) {
		term := corev1.NodeSelectorTerm{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}},
		}
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{term},
			},
		}}
	}
}

var one = new(intstr.FromInt32(1))

func sick(budget policyv1.PodDisruptionBudgetSpec) change {
	return func(w *world, pod *corev1.Pod) { pod.Status.Conditions = nil; w.addPDB("b", budget) }
}

func (w *world) addBrokenPDB() {
	w.addPDB("broken", policyv1.PodDisruptionBudgetSpec{MaxUnavailable: one})
	w.PDBs[0].Status.Conditions = []metav1.Condition{
		{Type: policyv1.DisruptionAllowedCondition, Reason: policyv1.SyncFailedReason},
	}
}

// protectedFor is for a pod that has run for an hour.
func protectedFor(duration string) change {
	return func(_ *world, pod *corev1.Pod) {
		pod.Status.StartTime, pod.Annotations[KarpenterAnnotation] = &pod.CreationTimestamp, duration
	}
}

func TestEachKindOfPodGetsItsDecision(t *testing.T) {
	byHash := &metav1.LabelSelector{MatchLabels: map[string]string{HashLabel: "abc"}}
	for name, tc := range map[string]struct {
		change change
		want   Action
	}{
		"a Deployment's":        {annotated(), ToSurge},
		"maxSurge 1% rounds up": {withMaxSurge("1%"), ToSurge},
		"maxSurge 0":            {withMaxSurge("0"), ToEvict},
		"maxSurge 0%":           {withMaxSurge("0%"), ToEvict},
		"Recreate": {func(w *world, _ *corev1.Pod) {
			w.spec().Strategy.Type = appsv1.RecreateDeploymentStrategyType
		}, ToEvict},
		"opted out":   {annotated("lifeboat/surge", "false"), ToEvict},
		"not Ready":   {func(_ *world, pod *corev1.Pod) { pod.Status.Conditions = nil }, ToEvict},
		"rolled away": {func(w *world, _ *corev1.Pod) { *w.ReplicaSets[0].Spec.Replicas = 0 }, ToAwait},

		"ReadWriteOnce":          {withClaim(corev1.ReadWriteOnce), ToEvict},
		"ReadWriteOncePod":       {withClaim(corev1.ReadWriteOncePod), ToEvict},
		"one writer, or readers": {withClaim(corev1.ReadWriteOnce, corev1.ReadOnlyMany), ToEvict},
		"ReadWriteMany":          {withClaim(corev1.ReadWriteOnce, corev1.ReadWriteMany), ToSurge},
		"ReadOnlyMany":           {withClaim(corev1.ReadOnlyMany), ToSurge},
		"an inline disk": {
			withVolume(corev1.VolumeSource{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{}}), ToEvict,
		},
		"iSCSI":         {withVolume(corev1.VolumeSource{ISCSI: &corev1.ISCSIVolumeSource{}}), ToEvict},
		"RBD":           {withVolume(corev1.VolumeSource{RBD: &corev1.RBDVolumeSource{}}), ToEvict},
		"Fibre Channel": {withVolume(corev1.VolumeSource{FC: &corev1.FCVolumeSource{}}), ToEvict},
		"Cinder":        {withVolume(corev1.VolumeSource{Cinder: &corev1.CinderVolumeSource{}}), ToEvict},
		"iSCSI for reading": {
			withVolume(corev1.VolumeSource{ISCSI: &corev1.ISCSIVolumeSource{ReadOnly: true}}), ToSurge,
		},
		"NFS":               {withVolume(corev1.VolumeSource{NFS: &corev1.NFSVolumeSource{}}), ToSurge},
		"a disk of its own": {withVolume(corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}), ToSurge},
		"an emptyDir":       {withVolume(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}), ToRefuse},

		"pinned by a selector": {func(_ *world, pod *corev1.Pod) {
			pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "host"}
		}, ToEvict},
		"pinned by nodeName": {func(w *world, _ *corev1.Pod) {
			w.ReplicaSets[0].Spec.Template.Spec.NodeName = "leaving"
		}, ToEvict},
		"pinned by affinity":            {requiring(corev1.LabelHostname, "host"), ToEvict},
		"two nodes, of which one stays": {requiring(corev1.LabelHostname, "leaving", "spare"), ToSurge},
		"a pool of one node":            {requiring("pool", "special"), ToSurge},

		"not Ready, and held":           {sick(policyv1.PodDisruptionBudgetSpec{MinAvailable: one}), ToSurge},
		"not Ready, with none required": {sick(policyv1.PodDisruptionBudgetSpec{MaxUnavailable: one}), ToSurge},
		"not Ready, and always allowed": {
			sick(policyv1.PodDisruptionBudgetSpec{MinAvailable: one, UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow)}),
			ToEvict,
		},
		"a budget with neither field": {func(w *world, _ *corev1.Pod) {
			w.addPDB("b", policyv1.PodDisruptionBudgetSpec{})
		}, ToBlock},
		"a budget in SyncFailed": {func(w *world, _ *corev1.Pod) { w.addBrokenPDB() }, ToBlock},

		"another controller's": {func(_ *world, pod *corev1.Pod) { adopt(pod, "StatefulSet") }, ToEvict},
		"bare":                 {func(_ *world, pod *corev1.Pod) { pod.OwnerReferences = nil }, ToRefuse},
		"bare, with --force": {func(w *world, pod *corev1.Pod) {
			pod.OwnerReferences = nil
			w.agree(terms.Consent{Force: true})
		}, ToEvict},
		"a DaemonSet's": {func(_ *world, pod *corev1.Pod) { adopt(pod, "DaemonSet") }, ToLeave},
		"static":        {annotated(corev1.MirrorPodAnnotationKey, "x"), ToLeave},
		"finished":      {func(_ *world, pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded }, ToLeave},
		"terminating":   {func(w *world, _ *corev1.Pod) { w.terminate("a") }, ToAwait},
		"not selected": {func(w *world, _ *corev1.Pod) {
			w.order.PodSelector = labels.Set{"app": "db"}.AsSelector()
		}, ToLeave},
		"selected by the hash that it had": {func(w *world, _ *corev1.Pod) {
			w.order.PodSelector = placement.ParseSelector(byHash)
			w.release("a")
		}, ToSurge},
		"released from a Deployment that is gone": {func(w *world, _ *corev1.Pod) {
			w.release("a")
			w.Deployments, w.ReplicaSets = nil, nil
		}, ToEvict},
		"released from a ReplicaSet that was orphaned": {func(w *world, _ *corev1.Pod) {
			w.release("a")
			w.Deployments = nil
		}, ToSurge},

		"asks lifeboat to wait":   {annotated("lifeboat/wait", "true", "lifeboat/surge", "true"), ToAwait},
		"opted out, as typed":     {annotated("lifeboat/surge", "False "), ToEvict},
		"opted out, unclearly":    {annotated("lifeboat/surge", "no"), ToEvict},
		"asks to wait, unclearly": {annotated("lifeboat/wait", "yes"), ToAwait},
		"does not ask to wait":    {annotated("lifeboat/wait", "FALSE"), ToSurge},
		"asks Karpenter to wait":  {annotated("karpenter.sh/do-not-disrupt", "true"), ToAwait},
		"asks the autoscaler":     {annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"), ToAwait},
		"until it completes": {
			annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "on-completion"), ToAwait,
		},
		"safe to evict":                     {annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "true"), ToSurge},
		"for longer than it has run":        {protectedFor("61m"), ToAwait},
		"for as long as it has run":         {protectedFor("1h"), ToSurge},
		"for a time that Karpenter ignores": {protectedFor("-2h"), ToSurge},
		"lets only lifeboat move it": {
			annotated("karpenter.sh/do-not-disrupt", "true", "lifeboat/surge", "true"), ToSurge,
		},
	} {
		w := newWorld(t, 1, "leaving").byHand()
		pod := w.pod("a")
		tc.change(w, pod)
		if got := w.plannerOf(pod).decide(pod); got.Action != tc.want || got.Reason == "" {
			t.Errorf("%s: got %+v, want %s", name, got, tc.want)
		}
	}
}

func TestPodKeepsItsHashOnlyIfItNeedsIt(t *testing.T) {
	byHash := &metav1.LabelSelector{MatchLabels: map[string]string{HashLabel: "abc"}}
	hashless := metav1.LabelSelector{
		MatchExpressions: []metav1.LabelSelectorRequirement{{Key: HashLabel, Operator: metav1.LabelSelectorOpDoesNotExist}},
	}
	for name, tc := range map[string]struct {
		change change
		keeps  bool
	}{
		"a Service by its hash":     {withService(byHash.MatchLabels), true},
		"a Service by another hash": {withService(map[string]string{HashLabel: "xyz"}), false},
		"a Service by its app":      {withService(map[string]string{"app": "web"}), false},
		"a budget by its hash": {func(w *world, _ *corev1.Pod) {
			w.addPDB("b", policyv1.PodDisruptionBudgetSpec{Selector: byHash, MinAvailable: one})
		}, true},
		"a policy for the hashless": {withPolicy(networkingv1.NetworkPolicySpec{PodSelector: hashless}), true},
		"a policy's peer by hash": {withPolicy(networkingv1.NetworkPolicySpec{
			Egress: []networkingv1.NetworkPolicyEgressRule{{To: []networkingv1.NetworkPolicyPeer{{}, {PodSelector: byHash}}}},
		}), true},
	} {
		w := newWorld(t, 1, "leaving")
		tc.change(w, w.pod("a"))
		w.expect(Release)
		if w.release("a"); !IsReleased(w.pod("a")) || (w.pod("a").Labels[HashLabel] != "") != tc.keeps {
			t.Errorf("%s: got %+v", name, w.pod("a").ObjectMeta)
		}
	}
}
