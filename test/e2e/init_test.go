package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

func (s *scene) addGroupWithTags(name string, keys ...string) {
	tags := map[string]string{}
	for _, key := range keys {
		tags[key] = "owned"
	}
	s.Cloud.AddGroup(cloud.Group{Name: name, Tags: tags})
}

func (s *scene) load(file string) config.Config {
	s.t.Helper()
	loaded, err := config.Load(filepath.Join(s.Dir, file))
	s.must(err)
	return loaded
}

func TestInitFindsAClustersGroupsByItsNodesAndItsTag(t *testing.T) {
	s := newBareScene(t, lab.Settings{})
	const ours = "kubernetes.io/cluster/blue"
	s.onBoth("init", "--write", "-").expectExit(1, "none of the cluster's nodes is in an Auto Scaling group")
	// This one has a node, and no tag.
	s.launch(s.Name, 1)
	s.onBoth("init", "--write", "-").expectExit(1, "run `lifeboat init CLUSTER`")
	s.addGroupWithTags("null", ours)
	s.launch("null", 1)
	s.addGroupWithTags("* scaled to #zero", ours)
	s.addGroupWithTags("eks-managed", ours, "eks:nodegroup-name")
	s.addGroupWithTags("strangers", "kubernetes.io/cluster/green")
	before, err := os.ReadFile(s.ConfigFile())
	s.must(err)

	s.onBoth("init").expectExit(1, "lifeboat.yaml exists")
	if after, err := os.ReadFile(s.ConfigFile()); err != nil || !slices.Equal(before, after) {
		t.Errorf("the file was changed: %v", err)
	}
	s.onBoth("init", "--force").expectExit(0, "Left out eks-managed", "Wrote lifeboat.yaml")

	got := s.load("lifeboat.yaml")
	if !got.Observe || got.Clusters[0].Name != "blue" || got.Clusters[0].KubeconfigSecret != "" ||
		!slices.Equal(got.GroupNames(), []string{"* scaled to #zero", "null", s.Name}) {
		t.Errorf("got %s", got.Text)
	}
}

func TestInitByNameNeedsNoKubeconfigAndKnowsKops(t *testing.T) {
	s := newBareScene(t, lab.Settings{})
	s.addGroupWithTags("workers", "kubernetes.io/cluster/blue")
	s.addGroupWithTags("masters", "kubernetes.io/cluster/a.k8s.local", "k8s.io/role/control-plane")

	s.onAWS("init", "bleu", "--write", "new.yaml").expectExit(1,
		"no Auto Scaling group has the tag kubernetes.io/cluster/bleu")
	s.onAWS("init", "bl*", "--write", "new.yaml").expectExit(1, "no Auto Scaling group has the tag")
	s.onAWS("init", "blue", "a.k8s.local", "blue", "--write", "new.yaml").expectExit(0,
		"store a kubeconfig in the secret lifeboat/a.k8s.local")

	got := s.load("new.yaml")
	if kops := got.Cluster("a.k8s.local"); len(got.Clusters) != 2 ||
		kops.KubeconfigSecret != "lifeboat/a.k8s.local" || !kops.LimitsOf("masters").ControlPlane {
		t.Errorf("got %s", got.Text)
	}
}

func TestShellCompletesNodesAndGroups(t *testing.T) {
	s := newBareScene(t, lab.Settings{})
	node := lab.NodeName(s.launch(s.Name, 1)[0])

	s.onBoth("__complete", "drain", node[:len(node)-2]).expectExit(0, node+"\n")
	s.onAWS("__complete", "pause", "site").expectExit(0, s.Name+"\n")
	s.onAWS("completion", "bash").expectExit(0, "__complete")
}
