package mark

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The annotation outlasts a drain that stalls, and goes when the node is no longer due.
const (
	movedAnnotation = "lifeboat/moved"
	movedVersion    = 1
)

// Moved is a workload with a count of replicas, whose pod a planned drain moves. It is a stored format.
type Moved struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Selector  string `json:"selector"`
	// Ready counts its pods that were before the drain.
	Ready int `json:"ready"`
	// Surges is whether its pods' replacements are asked for first.
	Surges bool `json:"surges,omitempty"`
	// Short is whether a drain was given up because it did not come back.
	Short bool `json:"short,omitempty"`
}

// Is reports whether both are about one workload.
func (m Moved) Is(other Moved) bool {
	return m.Namespace == other.Namespace && m.Kind == other.Kind && m.Name == other.Name
}

type storedMoves struct {
	Version   int     `json:"version"`
	Workloads []Moved `json:"workloads"`
}

// MovedFrom is empty unless the node has an annotation that this lifeboat can read.
func MovedFrom(node metav1.Object) []Moved {
	var stored storedMoves
	if json.Unmarshal([]byte(node.GetAnnotations()[movedAnnotation]), &stored) != nil || stored.Version != movedVersion {
		return nil
	}
	return stored.Workloads
}

// NoteMoved adds to what the node says. It never lowers a count.
// It makes the node due again if a cancellation came first, since sweep finds the annotation by that label.
func NoteMoved(workloads []Moved) Mark {
	return func(node *corev1.Node) {
		all := MovedFrom(node)
		for _, w := range workloads {
			if i := slices.IndexFunc(all, w.Is); i >= 0 {
				all[i].Ready, all[i].Short = max(all[i].Ready, w.Ready), all[i].Short || w.Short
			} else {
				all = append(all, w)
			}
		}
		if text, err := json.Marshal(storedMoves{movedVersion, all}); err == nil && len(all) > 0 {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, movedAnnotation, string(text))
			SetDue(node)
		}
	}
}
