package kube

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sts"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

func TestProviderIDIsReadInEachForm(t *testing.T) {
	for _, id := range []string{"aws:///us-east-1a/i-1", "aws:////i-1", "i-1"} {
		if got := InstanceOf(&corev1.Node{Spec: corev1.NodeSpec{ProviderID: id}}); got != "i-1" {
			t.Errorf("%s: got %q", id, got)
		}
	}
}

func TestTokenOpensOneClusterUntilItIsRenewed(t *testing.T) {
	signer := sts.NewPresignClient(sts.NewFromConfig(cloud.ConfigFor("http://127.0.0.1:1")))
	token, err := eksTokens{signer, "blue"}.Token()
	if err != nil {
		t.Fatal(err)
	}
	if err := cloud.VerifyToken(t.Context(), token.AccessToken, "blue", token.Expiry.Add(time.Minute)); err != nil {
		t.Errorf("refused around its renewal: %v", err)
	}
	if cloud.VerifyToken(t.Context(), token.AccessToken, "green", time.Now()) == nil {
		t.Error("accepted by another cluster")
	}
	if cloud.VerifyToken(t.Context(), token.AccessToken, "blue", time.Now().Add(16*time.Minute)) == nil {
		t.Error("accepted after 16 minutes")
	}
}

func TestSeveralClustersNeedAContextEach(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	t.Setenv("KUBECONFIG", path)
	if _, err := Kubeconfig(nil); err == nil || !strings.Contains(err.Error(), "set KUBECONFIG") {
		t.Errorf("with no file: %v", err)
	}
	err := os.WriteFile(path, []byte(`
current-context: blue
contexts: [{name: blue, context: {cluster: a}}, {name: green, context: {cluster: b}}]
clusters: [{name: a, cluster: {server: "http://127.0.0.1:1"}}, {name: b, cluster: {server: "http://127.0.0.1:2"}}]
`), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Kubeconfig([]config.Cluster{{Name: "blue"}, {Name: "red"}}); err == nil ||
		!strings.Contains(err.Error(), `no context named "red"`) {
		t.Errorf("with a context missing: %v", err)
	}
	locate, err := Kubeconfig([]config.Cluster{{Name: "blue"}, {Name: "green"}})
	if err != nil {
		t.Fatal(err)
	}
	if green, err := locate(t.Context(), "green"); err != nil || green.Host != "http://127.0.0.1:2" {
		t.Errorf("green is %v, %v", green, err)
	}
}
