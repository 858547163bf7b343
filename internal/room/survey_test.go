package room

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// survey takes, for each node with 10Gi, its pods as "name=memory".
func survey(layout ...string) []string {
	var nodes []*corev1.Node
	pods := map[string][]*corev1.Pod{}
	for i, onNode := range layout {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: string(rune('0' + i))}, Status: corev1.NodeStatus{
			Allocatable: corev1.ResourceList{"memory": resource.MustParse("10Gi"), "pods": resource.MustParse("110")},
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		}}
		for text := range strings.FieldsSeq(onNode) {
			name, memory, _ := strings.Cut(text, "=")
			pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{
				Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"memory": resource.MustParse(memory)}},
			}}}}
			pod.Name, pod.OwnerReferences = name, []metav1.OwnerReference{{Kind: "ReplicaSet", Controller: new(true)}}
			pods[node.Name] = append(pods[node.Name], pod)
		}
		nodes = append(nodes, node)
	}
	return sets.List(Survey(nodes, pods))
}

func TestSurveyTakesEachNodeByItself(t *testing.T) {
	for name, c := range map[string]struct{ layout, want []string }{
		"one spare node serves any other":         {[]string{"a=9Gi", "b=9Gi", ""}, nil},
		"room in sum is no room":                  {[]string{"a=6Gi", "b=6Gi", "c=6Gi"}, []string{"/a", "/b", "/c"}},
		"either of two rivals may lose":           {[]string{"a=3Gi b=3Gi tiny=1Mi", "c=6Gi"}, []string{"/a", "/b", "/c"}},
		"a pod that never fits is nobody's rival": {[]string{"a=7Gi b=3Gi", "c=6Gi"}, []string{"/a", "/c"}},
	} {
		if got := survey(c.layout...); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
