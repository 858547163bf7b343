package gate

import (
	"maps"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

const name = "ip-10-0-0-1.ec2.internal"

func requiring(key string, values ...string) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}},
	}}}
}

func nodeNamed(name string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}}}
}

func ownedBy(kind string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{Kind: kind, Controller: new(true)}}
}

// database is a StatefulSet's pod on a volume of its node, which is the only one of its zone and its group.
func database() Machine {
	node := nodeNamed(name)
	maps.Copy(node.Labels, map[string]string{
		"topology.ebs.csi.aws.com/zone": "a", "eks.amazonaws.com/nodegroup": "db", "openebs.io/nodeid": "7",
		"example.com/where": "ip-10-0-0-1", "disk": "nvme",
	})
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: "db", Name: "pg-0", OwnerReferences: ownedBy("StatefulSet"),
	}}
	pod.Spec.NodeName, pod.Spec.Volumes = name, []corev1.Volume{{VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"},
	}}}
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "nvme"}, Spec: corev1.PersistentVolumeSpec{
		StorageClassName: "local", PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimRetain,
		ClaimRef:     &corev1.ObjectReference{Namespace: "db", Name: "data"},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: requiring(corev1.LabelHostname, name)},
	}}
	pv.Status.Phase = corev1.VolumeBound
	return Machine{
		Node: node, Pods: []*corev1.Pod{pod}, Volumes: []*corev1.PersistentVolume{pv},
		Staying: []*corev1.Node{nodeNamed("other")},
		Claims:  []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Namespace: "db", Name: "data"}}},
		Classes: []storagev1.StorageClass{{ObjectMeta: metav1.ObjectMeta{Name: "local"}}},
	}
}

type change = func(*Machine)

func expectRefusal(t *testing.T, want string, changes ...change) {
	t.Helper()
	m := database()
	for _, apply := range changes {
		apply(&m)
	}
	if len(m.Volumes) > 0 && !NamesNode(m.Volumes[0], m.Node) {
		m.Volumes = nil
	}
	if got := m.WhyIrreplaceable(time.Now()); !strings.Contains(got, want) || want == "" && got != "" {
		t.Errorf("got %q, want %q", got, want)
	}
}

var disposable = map[string]string{"lifeboat/disposable": "true"}

func TestWhichVolumesKeepTheirMachine(t *testing.T) {
	const kept = "local volume nvme of pod db/pg-0 would be lost: move its data, or roll with --delete-local-volumes"
	by := func(key string, values ...string) change {
		return func(m *Machine) { m.Volumes[0].Spec.NodeAffinity.Required = requiring(key, values...) }
	}
	unclaimed := func(phase corev1.PersistentVolumePhase, policy corev1.PersistentVolumeReclaimPolicy) change {
		return func(m *Machine) {
			m.Claims, m.Volumes[0].Status.Phase, m.Volumes[0].Spec.PersistentVolumeReclaimPolicy = nil, phase, policy
		}
	}
	for name, tc := range map[string]struct {
		change change
		want   string
	}{
		"by its hostname":              {by(corev1.LabelHostname, name), kept},
		"by a driver's ID":             {by("openebs.io/nodeid", "7"), kept},
		"by any label with its name":   {by("example.com/where", "ip-10-0-0-1"), kept},
		"the last of its copies":       {by(corev1.LabelHostname, name, "gone"), kept},
		"a copy on a node that stays":  {by(corev1.LabelHostname, name, "other"), ""},
		"a zone's disk":                {by("topology.ebs.csi.aws.com/zone", "a"), ""},
		"a group's disk":               {by("eks.amazonaws.com/nodegroup", "db"), ""},
		"another node's":               {by(corev1.LabelHostname, "other"), ""},
		"released and retained":        {unclaimed(corev1.VolumeReleased, "Retain"), "retained local volume nvme"},
		"released, and to be deleted":  {unclaimed(corev1.VolumeReleased, "Delete"), ""},
		"never used":                   {unclaimed(corev1.VolumeAvailable, "Retain"), ""},
		"with no pod now":              {func(m *Machine) { m.Pods = nil }, "nvme of claim db/data"},
		"a generic ephemeral volume":   {func(m *Machine) { m.Claims[0].OwnerReferences = ownedBy("Pod") }, ""},
		"with consent":                 {func(m *Machine) { m.DeleteLocalVolumes = true }, ""},
		"with every other consent":     {func(m *Machine) { m.Force, m.EvictAfterTimeout = true, true }, kept},
		"a disposable volume":          {func(m *Machine) { m.Volumes[0].Annotations = disposable }, ""},
		"a disposable claim":           {func(m *Machine) { m.Claims[0].Labels = disposable }, ""},
		"a disposable class":           {func(m *Machine) { m.Classes[0].Labels = disposable }, ""},
		"a disposable pod is no cause": {func(m *Machine) { m.Pods[0].Labels = disposable }, kept},
		"a path, by a label that only this node has": {func(m *Machine) {
			by("disk", "nvme")(m)
			m.Volumes[0].Spec.Local = &corev1.LocalVolumeSource{}
		}, kept},
	} {
		t.Run(name, func(t *testing.T) { expectRefusal(t, tc.want, tc.change) })
	}
}

func TestWhichPodsKeepTheirMachine(t *testing.T) {
	const kept = "pod db/pg-0: it is pinned to this node: roll with --force, or label it lifeboat/disposable=true"
	pinned := func(m *Machine) {
		m.Volumes, m.Pods[0].Spec.NodeSelector = nil, map[string]string{corev1.LabelHostname: name}
	}
	pod := func(edit func(*corev1.Pod)) change { return func(m *Machine) { edit(m.Pods[0]) } }
	among := func(names ...string) change {
		return pod(func(pod *corev1.Pod) {
			pod.Spec.NodeSelector, pod.Spec.Affinity = nil, &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: requiring(corev1.LabelHostname, names...),
			}}
		})
	}
	for name, tc := range map[string]struct {
		change change
		want   string
	}{
		"an operator's":          {pod(func(p *corev1.Pod) { p.OwnerReferences = ownedBy("CephCluster") }), kept},
		"one that waits for it":  {pod(func(p *corev1.Pod) { p.Spec.NodeName = "" }), kept},
		"by affinity":            {among(name, "gone"), kept},
		"with another to go to":  {among(name, "other"), ""},
		"a pool of one":          {pod(func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"disk": "nvme"} }), ""},
		"a DaemonSet's":          {pod(func(p *corev1.Pod) { p.OwnerReferences = ownedBy("DaemonSet") }), ""},
		"a finished one":         {pod(func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }), ""},
		"a disposable one":       {pod(func(p *corev1.Pod) { p.Labels, p.OwnerReferences = disposable, nil }), ""},
		"a disposable namespace": {func(m *Machine) { m.Disposable = sets.New("db") }, ""},
		"with consent":           {func(m *Machine) { m.Force = true }, ""},
		"with that for volumes":  {func(m *Machine) { m.DeleteLocalVolumes = true }, kept},
	} {
		t.Run(name, func(t *testing.T) { expectRefusal(t, tc.want, pinned, tc.change) })
	}
}
