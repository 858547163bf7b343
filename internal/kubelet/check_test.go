package kubelet

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
)

func TestCheck(t *testing.T) {
	const m5 = "cpu: 2, memory: 7910340Ki, ephemeral-storage: 20Gi, pods: 29"
	for _, tc := range []struct{ profile, capacity, allocatable, want string }{
		{"eks", m5, "cpu: 1930m, memory: 7220164Ki, ephemeral-storage: 17Gi", "enough: "},
		{
			"eks", m5, "cpu: 1931m, memory: 7322565Ki, ephemeral-storage: 20Gi",
			"too-little: it lacks 1m of cpu, 1Mi of memory, 1Gi of ephemeral-storage",
		},
		{"eks", "cpu: 2, memory: 8Gi, pods: 110", "cpu: 1930m, memory: 7Gi", "too-little: it lacks 441Mi of memory"},
		{"static", "cpu: 2, memory: 8Gi", "cpu: 1500m, memory: 7Gi", "enough: "},
		{
			"static", "cpu: 2, memory: 8Gi, hugepages-2Mi: 2Gi", "cpu: 1500m, memory: 6Gi", "too-little: it lacks 1Gi of memory",
		},
		{"static", "cpu: 2, memory: 1Gi", "cpu: 2, memory: 1Gi", "unknown: the machine is too small"},
		{"static", "", "", "unknown: it has not reported its size"},
	} {
		var node corev1.Node
		if err := yaml.UnmarshalStrict([]byte("status: {capacity: {"+tc.capacity+"}, allocatable: {"+tc.allocatable+"}}"),
			&node); err != nil {
			t.Fatal(err)
		}
		profile, err := reserve.Find(tc.profile, nil)
		if err != nil {
			t.Fatal(err)
		}
		f := Check(&node, reserve.Policy{Profile: profile})
		if got := string(f.Result) + ": " + f.Reason; !strings.HasPrefix(got, tc.want) {
			t.Errorf("%+v: got %s", tc, got)
		}
	}
}
