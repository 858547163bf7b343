package kubelet

import (
	"os/exec"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"

	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
)

var (
	system = reserve.Reservation{
		Resources: reserve.Resources{CPU: 2000, Memory: 21 * reserve.Gi, Storage: reserve.Gi}, Field: reserve.SystemReserved,
	}
	kube = reserve.Reservation{
		Resources: reserve.Resources{CPU: 70, Memory: 630 * reserve.MB}, Field: reserve.KubeReserved,
	}
)

func written(t *testing.T, write func(reserve.Reservation) ([]byte, error), r reserve.Reservation) string {
	t.Helper()
	text, err := write(r)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestDropInDecodesStrictlyIntoTheKubeletsTypeAndSetsNothingElse(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := kubeletv1beta1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	kind := metav1.TypeMeta{APIVersion: "kubelet.config.k8s.io/v1beta1", Kind: "KubeletConfiguration"}
	for r, want := range map[reserve.Reservation]*kubeletv1beta1.KubeletConfiguration{
		system: {TypeMeta: kind, SystemReserved: map[string]string{"cpu": "2", "memory": "21Gi", "ephemeral-storage": "1Gi"}},
		kube:   {TypeMeta: kind, KubeReserved: map[string]string{"cpu": "70m", "memory": "630M"}},
	} {
		text := written(t, DropIn, r)
		got, _, err := decoder.Decode([]byte(text), nil, nil)
		if diff := cmp.Diff(runtime.Object(want), got); err != nil || diff != "" {
			t.Errorf("%v\n%s", err, diff)
		}
		if _, _, err := decoder.Decode([]byte(text+"systemreserved: {}\n"), nil, nil); err == nil {
			t.Error("the decoder is not strict")
		}
	}
}

func TestNodeConfigHoldsTheReservationAlone(t *testing.T) {
	want := `apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  kubelet:
    config:
      systemReserved:
        cpu: "2"
        ephemeral-storage: 1Gi
        memory: 21Gi
`
	if got := written(t, NodeConfig, system); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestShellReadsTheEnvironmentFile(t *testing.T) {
	for r, want := range map[reserve.Reservation]string{
		system: "2 21Gi 1Gi / --system-reserved=cpu=2,ephemeral-storage=1Gi,memory=21Gi\n",
		kube:   "/ 70m 630M 0 --kube-reserved=cpu=70m,memory=630M\n",
	} {
		script := written(t, Environment, r) + "echo $SYSTEM_RESERVED_CPU $SYSTEM_RESERVED_MEMORY $SYSTEM_RESERVED_ES / " +
			"$KUBE_RESERVED_CPU $KUBE_RESERVED_MEMORY $KUBE_RESERVED_ES $KUBELET_RESERVED_ARGS"
		got, err := exec.CommandContext(t.Context(), "sh", "-ec", script).CombinedOutput()
		if string(got) != want || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestBottlerocketGetsTheTableOfItsField(t *testing.T) {
	for r, want := range map[reserve.Reservation]string{
		system: "[settings.kubernetes.system-reserved]\ncpu = \"2\"\nephemeral-storage = \"1Gi\"\nmemory = \"21Gi\"\n",
		kube:   "[settings.kubernetes.kube-reserved]\ncpu = \"70m\"\nmemory = \"630M\"\n",
	} {
		if got := written(t, Bottlerocket, r); got != want {
			t.Errorf("got:\n%s", got)
		}
	}
}
