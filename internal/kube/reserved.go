package kube

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
)

// policyLabel holds the fingerprint of the policy by which a node is annotated and its instance tagged.
// Annotations cannot be selected by, so without it every sweep would read every node.
const policyLabel = "lifeboat/reservation-policy"

// NotRecorded selects the nodes that the policy has yet to be recorded for.
func NotRecorded(policy string) string { return policyLabel + "!=" + policy }

// Record annotates a node. Until its instance is tagged as well, the node is left for sweep to find.
func Record(reservation reserve.Reservation, policy string, tagged bool) func(*corev1.Node) {
	return func(node *corev1.Node) {
		for _, entry := range reservation.Entries() {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, "lifeboat/"+entry.Key, entry.Value)
		}
		if tagged {
			metav1.SetMetaDataLabel(&node.ObjectMeta, policyLabel, policy)
		} else {
			delete(node.Labels, policyLabel)
		}
	}
}
