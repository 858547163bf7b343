package kubelet

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
)

// Existing is what a kubelet's own configuration means for a new reservation.
type Existing struct {
	MaxPods        int                 `json:"maxPods"`
	SystemReserved corev1.ResourceList `json:"systemReserved"`
	KubeReserved   corev1.ResourceList `json:"kubeReserved"`
}

// MaxConfigSize is a thousand times a real configuration's.
const MaxConfigSize = 1 << 20

// With reads a KubeletConfiguration, as JSON or YAML. As in a drop-in, what it leaves out stays as it was.
func (e Existing) With(data []byte) (Existing, error) {
	if len(data) > MaxConfigSize {
		return Existing{}, fmt.Errorf("larger than the limit of %d MiB", MaxConfigSize>>20)
	}
	var file struct {
		Kind string `json:"kind"`
		Existing
	}
	file.Existing = Existing{e.MaxPods, e.SystemReserved.DeepCopy(), e.KubeReserved.DeepCopy()}
	if err := yaml.Unmarshal(data, &file); err != nil {
		return Existing{}, err
	}
	if file.Kind != "KubeletConfiguration" {
		return Existing{}, fmt.Errorf("its kind is %.80q, and not KubeletConfiguration", file.Kind)
	}
	return file.Existing, nil
}

// Beside is what stays reserved when the given field is replaced.
func (e Existing) Beside(field reserve.Field) reserve.Resources {
	if field == reserve.KubeReserved {
		return resourcesOf(e.SystemReserved)
	}
	return resourcesOf(e.KubeReserved)
}

func resourcesOf(list corev1.ResourceList) reserve.Resources {
	return reserve.Resources{
		CPU:    reserve.MilliCPU(list.Cpu().MilliValue()),
		Memory: reserve.Bytes(list.Memory().Value()), Storage: reserve.Bytes(list.StorageEphemeral().Value()),
	}
}
