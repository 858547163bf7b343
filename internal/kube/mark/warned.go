package mark

import (
	"fmt"
	"hash/crc32"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// warnedAnnotation has a checksum of each thing that the receivers have been warned of, whichever job did that.
const warnedAnnotation = "lifeboat/warned"

func checksumOf(name string) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(name))) }

// IsWarnedOf reads Warned.
func IsWarnedOf(node metav1.Object, name string) bool {
	return strings.Contains(node.GetAnnotations()[warnedAnnotation], checksumOf(name))
}

// Warned notes the names on a node that is still being drained.
func Warned(names []string) Mark {
	return whileLeaving(func(node *corev1.Node) {
		for _, name := range names {
			if !IsWarnedOf(node, name) {
				all := strings.TrimSpace(node.Annotations[warnedAnnotation] + " " + checksumOf(name))
				metav1.SetMetaDataAnnotation(&node.ObjectMeta, warnedAnnotation, all)
			}
		}
	})
}
