package timeline

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func pod(name, controller string, ready corev1.ConditionStatus) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, UID: types.UID(name),
			OwnerReferences: []metav1.OwnerReference{{Kind: "Custom", Name: controller, Controller: new(true)}},
		},
		Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}},
	}
}

func TestGapCountsThePodsThatStayToo(t *testing.T) {
	const name = "<script>&\"\x1b"
	moving, staying := pod("moving", name, "True"), pod("staying", name, "True")
	h := newHistory([]*corev1.Pod{moving})
	for _, p := range []*corev1.Pod{moving, staying, pod("stranger", "other", "True")} {
		h.find(p)
	}

	h.see(moving, true, 1)
	h.see(pod("staying", name, "False"), false, 2)
	h.see(pod("young", name, "True"), false, 3)
	h.see(staying, false, 4)

	got := h.until(5)
	if len(got.rows) != 1 || len(got.rows[0].young) != 1 ||
		!slices.Equal(got.rows[0].gaps, track{{1, dip}, {2, darkness}, {3, dip}, {4, none}}) {
		t.Errorf("got %+v", got.rows[0])
	}
	for _, length := range []time.Duration{0, time.Minute, 48 * time.Hour} {
		got.Length = length
		var read struct {
			Rows []string `xml:"g>title"`
		}
		drawn := got.SVG(name)
		err := xml.Unmarshal(drawn, &read)
		if err != nil || !slices.Equal(read.Rows, []string{"Custom /<script>&\"\uFFFD"}) ||
			strings.Count(string(drawn), `class="tick"`) > 9 || strings.Contains(string(drawn), "%!") {
			t.Errorf("%v: %v\n%s", length, err, drawn)
		}
	}
}
