// Package kubelet writes reservations as a kubelet's machine reads them, and reads them back from its Node.
package kubelet

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
)

// A setting is the value of systemReserved or kubeReserved.
type setting map[corev1.ResourceName]string

// settingOf leaves out what is zero, which would override a value from the kubelet's other files.
func settingOf(r reserve.Resources) setting {
	s := setting{
		corev1.ResourceCPU: r.CPU.String(), corev1.ResourceMemory: r.Memory.String(),
		corev1.ResourceEphemeralStorage: r.Storage.String(),
	}
	maps.DeleteFunc(s, func(_ corev1.ResourceName, value string) bool { return value == "0" })
	return s
}

// config is not the kubelet's own type, which would write out zero values and so override other settings.
type config struct {
	metav1.TypeMeta `json:",inline"`
	SystemReserved  setting `json:"systemReserved,omitempty"`
	KubeReserved    setting `json:"kubeReserved,omitempty"`
}

func configOf(r reserve.Reservation) config {
	if r.Field == reserve.KubeReserved {
		return config{KubeReserved: settingOf(r.Resources)}
	}
	return config{SystemReserved: settingOf(r.Resources)}
}

// DropIn is a file for the kubelet's --config-dir.
func DropIn(r reserve.Reservation) ([]byte, error) {
	c := configOf(r)
	c.APIVersion, c.Kind = "kubelet.config.k8s.io/v1beta1", "KubeletConfiguration"
	return yaml.Marshal(c)
}

// NodeConfig is a file for nodeadm, on Amazon Linux 2023.
func NodeConfig(r reserve.Reservation) ([]byte, error) {
	var file struct {
		metav1.TypeMeta `json:",inline"`
		Spec            struct {
			Kubelet struct {
				Config config `json:"config"`
			} `json:"kubelet"`
		} `json:"spec"`
	}
	file.APIVersion, file.Kind, file.Spec.Kubelet.Config = "node.eks.aws/v1alpha1", "NodeConfig", configOf(r)
	return yaml.Marshal(file)
}

// Bottlerocket is a table for that system's user data.
// https://bottlerocket.dev/en/os/latest/#/api/settings/kubernetes/
func Bottlerocket(r reserve.Reservation) ([]byte, error) {
	table, values := "system-reserved", settingOf(r.Resources)
	if r.Field == reserve.KubeReserved {
		table = "kube-reserved"
	}
	text := fmt.Appendf(nil, "[settings.kubernetes.%s]\n", table)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		text = fmt.Appendf(text, "%s = %q\n", name, values[name])
	}
	return text, nil
}

// Environment is a file for systemd or a shell. Its first three names are those that OpenShift's kubelet unit reads.
func Environment(r reserve.Reservation) ([]byte, error) {
	prefix, flag := "SYSTEM_RESERVED", "--system-reserved"
	if r.Field == reserve.KubeReserved {
		prefix, flag = "KUBE_RESERVED", "--kube-reserved"
	}
	var pairs []string
	for name, value := range settingOf(r.Resources) {
		pairs = append(pairs, string(name)+"="+value)
	}
	slices.Sort(pairs)
	return fmt.Appendf(nil, "%[1]s_CPU=%[2]s\n%[1]s_MEMORY=%[3]s\n%[1]s_ES=%[4]s\nKUBELET_RESERVED_ARGS=%[5]s=%[6]s\n",
		prefix, r.CPU, r.Memory, r.Storage, flag, strings.Join(pairs, ",")), nil
}
