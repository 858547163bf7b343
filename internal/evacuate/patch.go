package evacuate

import (
	"encoding/json"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type object[T any] interface {
	metav1.Object
	DeepCopy() T
}

// guardedPatch is the merge patch from one state of an object to another. The API server
// refuses it with a conflict if the object has changed since it was read.
func guardedPatch[T object[T]](before, after T) ([]byte, error) {
	// Leaving the version out of one side puts it into the difference.
	before = before.DeepCopy()
	before.SetResourceVersion("")
	from, err := json.Marshal(before)
	if err != nil {
		return nil, err
	}
	to, err := json.Marshal(after)
	if err != nil {
		return nil, err
	}
	return jsonpatch.CreateMergePatch(from, to)
}
