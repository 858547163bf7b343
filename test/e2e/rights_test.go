package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// identities are the two ways in which the functions sign in.
var identities = []rest.ImpersonationConfig{
	{UserName: "function", Groups: []string{"lifeboat"}}, {UserName: "system:serviceaccount:kube-system:lifeboat"},
}

func (s *scene) clientOf(identity rest.ImpersonationConfig) kubernetes.Interface {
	s.t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", s.Kubeconfig)
	s.must(err)
	config.Impersonate, config.QPS = identity, -1
	client, err := kubernetes.NewForConfig(config)
	s.must(err)
	return client
}

func TestRoleReadsNoSecretCreatesNoPodAndWritesNoWorkload(t *testing.T) {
	s := newBareScene(t, lab.Settings{})
	for _, identity := range identities {
		review, err := s.clientOf(identity).AuthorizationV1().SelfSubjectRulesReviews().Create(t.Context(),
			&authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: s.Name}},
			metav1.CreateOptions{})
		s.must(err)
		var notable []string
		for _, rule := range review.Status.ResourceRules {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					harmless := slices.Contains([]string{"get", "list", "watch"}, verb) && resource != "secrets" && resource != "*" ||
						strings.HasPrefix(resource, "selfsubject")
					if !harmless {
						notable = append(notable, verb+" "+resource)
					}
				}
			}
		}
		if slices.Sort(notable); !slices.Equal(notable,
			[]string{
				"create events", "create pods/eviction", "delete pods", "patch nodes", "patch pods", "patch pods/status",
			}) {
			t.Errorf("%s may %v", identity.UserName, notable)
		}
	}
}

func TestAdmissionPolicyConfinesPatchesOfPods(t *testing.T) {
	s := newBareScene(t, lab.Settings{})
	s.populate(1, 0, lab.Workload{Name: "web"})
	s.addBarePod(lab.Workload{Name: "bare"})
	s.patchPod("bare",
		`{"metadata": {"ownerReferences": [{"apiVersion": "example.com/v1", "kind": "Unknown", "name": "x", "uid": "x"}]}}`)
	owner := func(kind, rest string) string {
		return `{"metadata": {"ownerReferences": [{"apiVersion": "apps/v1", "kind": "` +
			kind + `", "name": "x", "uid": "x"` + rest + `}]}}`
	}
	karpenter := func(value string) string {
		return `{"metadata": {"annotations": {"lifeboat/eviction-held": "", "karpenter.sh/do-not-disrupt": ` + value + `}}}`
	}
	s.patchPod("bare", karpenter(`"true"`))
	web := s.podsOf("web")[0].Name
	for _, c := range []struct{ pod, patch, refusal string }{
		{web, `{"spec": {"containers": [{"name": "app", "image": "evil"}]}}`, "its spec"},
		{web, `{"metadata": {"finalizers": ["example.com/hold"]}}`, "its finalizers"},
		{web, `{"metadata": {"labels": {"admin": "true"}}}`, "any label but"},
		{web, `{"metadata": {"labels": {"app": "other"}}}`, "any label but"},
		{web, `{"metadata": {"labels": {"app": null}}}`, "any label but"},
		{web, `{"metadata": {"annotations": {"lifeboat/wait": "true"}}}`, "annotations other than"},
		{web, `{"metadata": {"annotations": {"lab/startup": null}}}`, "annotations other than"},
		{web, `{"metadata": {"annotations": {"lifeboat/withdrawn": "{}"}}}`, "lifeboat/withdrawn, except to remove it"},
		{web, karpenter(`"true"`), "karpenter.sh/do-not-disrupt, except"},
		{web, `{"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "9s"}}}`, "karpenter.sh/do-not-disrupt, except"},
		{"bare", karpenter("null"), "karpenter.sh/do-not-disrupt, except"},
		{"bare", karpenter(`"9s"`), "karpenter.sh/do-not-disrupt, except"},
		{web, owner("DaemonSet", ""), "its owners"},
		{web, owner("ReplicaSet", ""), "its owners"},
		{"bare", owner("Deployment", `, "controller": true`), "its owners"},
		{"bare", `{"metadata": {"ownerReferences": null}}`, "its owners"},
		{
			web,
			`{"metadata": {"ownerReferences": [{"$patch": "replace"}, {"apiVersion": "apps/v1", "kind": "Deployment", ` +
				`"name": "x", "uid": "x", "controller": true}]}}`,
			"its owners",
		},
	} {
		try := func(client kubernetes.Interface) error {
			_, err := client.CoreV1().Pods(s.Name).Patch(t.Context(), c.pod, types.StrategicMergePatchType, []byte(c.patch),
				metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
			return err
		}
		for _, identity := range identities {
			err := try(s.clientOf(identity))
			if err == nil || !strings.Contains(err.Error(), "lifeboat may not change "+c.refusal) {
				t.Errorf("%v, %s: got %v", identity, c.patch, err)
			}
		}
		// No one else is confined.
		s.must(try(s.Client))
	}
}

func TestAdmissionPolicyConfinesPatchesOfStatusToTheWithdrawalOfAReleasedPod(t *testing.T) {
	s := newBareScene(t, lab.Settings{})
	leaving := s.populate(1, 0, lab.Workload{Name: "web"})
	drain := s.drain(leaving)
	s.awaitRelease(1)
	drain.kill()
	released, owned := s.released()[0].Name, s.podsOf("web")[0].Name
	if owned == released {
		owned = s.podsOf("web")[1].Name
	}
	const ready, containers = `{"type": "Ready", "status": "False"}`, `{"type": "ContainersReady", "status": "False"}`
	patch := func(metadata, status string, conditions ...string) string {
		return fmt.Sprintf(`{"metadata": {%s}, "status": {%s "conditions": [%s]}}`,
			metadata, status, strings.Join(conditions, ","))
	}
	withdrawal := patch(`"annotations": {"lifeboat/withdrawn": "{}"}`, "", ready, containers)
	for _, c := range []struct{ pod, patch, refusal string }{
		{released, withdrawal, ""},
		{owned, withdrawal, "its status, unless it is released"},
		{owned, patch(`"annotations": {"lifeboat/released": "{}"}`, "", ready, containers), "its status, unless"},
		{released, patch("", `"podIP": "10.9.9.9", "podIPs": [{"$patch": "replace"}, {"ip": "10.9.9.9"}],`,
			ready, containers), "its status, apart"},
		{released, patch("", `"phase": "Failed",`, ready, containers), "its status, apart"},
		{released, patch("", `"nominatedNodeName": null, "message": "x",`, ready, containers), "its status, apart"},
		{released, patch("", `"startTime": null,`, ready, containers), "its status, apart"},
		{released, patch("", "", ready, containers, `{"type": "DisruptionTarget", "status": "True"}`), "its status, apart"},
		{released, patch("", "", ready), "Ready and ContainersReady"},
		{released, patch("", "", `{"type": "Ready", "status": "True", "reason": "x"}`, containers), "Ready and Containers"},
		{released, patch(`"labels": {"app": "other"}`, "", ready, containers), "any label"},
		{released, patch(`"annotations": {"lab/startup": null}`, "", ready, containers), "annotations other than"},
		{released, patch(`"finalizers": ["example.com/hold"]`, "", ready, containers), "its finalizers"},
	} {
		for _, identity := range identities {
			_, err := s.clientOf(identity).CoreV1().Pods(s.Name).Patch(t.Context(), c.pod, types.StrategicMergePatchType,
				[]byte(c.patch), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}, "status")
			if (err == nil) != (c.refusal == "") ||
				err != nil && !strings.Contains(err.Error(), "lifeboat may not change "+c.refusal) {
				t.Errorf("%v, %s: got %v", identity, c.patch, err)
			}
		}
	}
	s.lifeboat("undo", lab.NodeName(leaving[0])).expectExit(0)
}
