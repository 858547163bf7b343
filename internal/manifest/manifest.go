// Package manifest has the objects that lifeboat needs in a cluster, for kubectl or GitOps to apply.
package manifest

import (
	"fmt"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"
)

const (
	// Namespace has those that are not the whole cluster's.
	Namespace = metav1.NamespaceSystem
	// ServeName is that of all that only `lifeboat serve` needs, and name that of the rest.
	ServeName = "lifeboat-serve"
	name      = "lifeboat"
	// ReceiversName is that of the Secret that users make to hear of the drains of `lifeboat serve`.
	ReceiversName = "lifeboat-receivers"
)

// Write prints the objects as one stream of YAML documents.
func Write(w io.Writer, objects []runtime.Object) error {
	for _, object := range objects {
		kinds, _, err := scheme.Scheme.ObjectKinds(object)
		if err != nil {
			return err
		}
		object.GetObjectKind().SetGroupVersionKind(kinds[0])
		text, err := yaml.Marshal(object)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(w, "---\n%s", text); err != nil {
			return err
		}
	}
	return nil
}
