package cli

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/lifeboat-k8s/lifeboat/internal/manifest"
)

const chart = "../../charts/lifeboat"

func TestChartsFilesAreWhatTheCodeSays(t *testing.T) {
	for name, objects := range map[string][]runtime.Object{
		"admission-policy": manifest.AdmissionPolicy(), "role": manifest.Role(),
		"service-account": manifest.ServiceAccount(), "serve": manifest.AroundServe(),
	} {
		var want bytes.Buffer
		file, err := filepath.Join(chart, "files", name+".yaml"), manifest.Write(&want, objects)
		if *update && err == nil {
			err = os.WriteFile(file, want.Bytes(), 0o644)
		}
		if got, readErr := os.ReadFile(file); err != nil || readErr != nil || !bytes.Equal(got, want.Bytes()) {
			t.Errorf("%s: run `make reference` (%v, %v)", name, err, readErr)
		}
	}
}

func helmTemplate(t *testing.T, values string) (string, error) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "../../.tools/bin/helm", "template", chart,
		"--kube-version=1.30.0-eks-1", "--set=image.repository=registry.example.com:5000/lifeboat", "--values=-")
	command.Env, command.Stdin = []string{"HOME=" + t.TempDir()}, strings.NewReader(values)
	output, err := command.CombinedOutput()
	return string(output), err
}

// objectsIn are by kind and name. It refuses a field that Kubernetes does not know.
func objectsIn(t *testing.T, text string) map[string]runtime.Object {
	t.Helper()
	objects := map[string]runtime.Object{}
	decoder := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	for document := range strings.SplitSeq(text, "---\n") {
		if !strings.Contains(document, "apiVersion:") {
			continue
		}
		object, kind, err := decoder.Decode([]byte(document), nil, nil)
		if err != nil {
			t.Fatalf("%v\n%s", err, document)
		}
		objects[kind.Kind+"/"+object.(metav1.Object).GetName()] = object
	}
	return objects
}

func chartObjects(t *testing.T, values string) map[string]runtime.Object {
	t.Helper()
	output, err := helmTemplate(t, values)
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return objectsIn(t, output)
}

func TestChartInstallsWhatTheCommandsPrint(t *testing.T) {
	const serve = "serve manifests --image=registry.example.com:5000/lifeboat:"
	for values, args := range map[string]string{
		"{}": serve + "latest",
		"{image: {tag: 20270102}, surgeTimeout: 5m0s, withdrawDelay: 0s, observe: true}": serve +
			"20270102 --surge-timeout=5m --withdraw-delay=0 --observe",
		"{serve: {enabled: false}, functions: {enabled: true}}": "rbac",
		"{serve: {enabled: false}, functions: {enabled: true, serviceAccount: true}, admissionPolicy: false}": "rbac " +
			"--service-account --admission-policy=false",
	} {
		root, printed := newRoot(), &bytes.Buffer{}
		root.SetArgs(strings.Fields(args))
		root.SetOut(printed)
		if err := root.ExecuteContext(t.Context()); err != nil || printed.Len() == 0 {
			t.Fatalf("%s: %v", args, err)
		}
		if diff := cmp.Diff(objectsIn(t, printed.String()), chartObjects(t, values)); diff != "" {
			t.Errorf("%s (-command +chart):\n%s", values, diff)
		}
	}
}

func TestChartsValuesReachThePods(t *testing.T) {
	pod := chartObjects(t, `{hostNetwork: true, priorityClassName: "1", nodeSelector: {pool: "true"},
  tolerations: [{key: CriticalAddonsOnly, operator: Exists}], resources: {limits: {memory: 1Gi}},
  image: {digest: "sha256:0a"}}`)["Deployment/lifeboat-serve"].(*appsv1.Deployment).Spec.Template.Spec

	c := pod.Containers[0]
	if !pod.HostNetwork || c.Ports[0].ContainerPort != 10270 || !slices.Contains(c.Args, "--listen=:10270") ||
		pod.PriorityClassName != "1" || len(pod.NodeSelector) != 2 || len(pod.Tolerations) != 1 ||
		c.Resources.Limits.Memory().String() != "1Gi" || !strings.HasSuffix(c.Image, "/lifeboat@sha256:0a") {
		t.Errorf("got %+v", pod)
	}
	output, err := helmTemplate(t, "serviceMonitor: {enabled: true, labels: {release: metrics}}")
	if err != nil || !strings.Contains(output, "kind: ServiceMonitor") ||
		!strings.Contains(output, `"release":"metrics"`) {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestChartRefusesValuesThatWouldNotWork(t *testing.T) {
	for values, want := range map[string]string{
		"{hostNetwork: true, port: 10250}": "is the kubelet's", "toleration: []": "toleration",
		"surgeTimeout: 600": "surgeTimeout", "image: {tag: 1.10}": "image/tag", "admissionPolicy:": "admissionPolicy",
	} {
		if output, err := helmTemplate(t, values); err == nil || !strings.Contains(output, want) {
			t.Errorf("%s: got %v\n%.300s", values, err, output)
		}
	}
}
