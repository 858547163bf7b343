package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// pool has nodes with eight processors, and consolidates none until it is told to.
const pool = `
apiVersion: karpenter.kwok.sh/v1alpha1
kind: KWOKNodeClass
metadata: {name: default}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: Never, budgets: [{nodes: "1"}]}
  template:
    metadata:
      labels: {lab/site: shop}
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      requirements:
        - {key: node.kubernetes.io/instance-type, operator: In, values: [s-8x-amd64-linux]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
`

const (
	startup = 25 * time.Second
	// surgeTimeout is how long Karpenter has to wait for a dead lifeboat.
	surgeTimeout = time.Minute
	// calm outlasts the 10 s between Karpenter's searches for a node to remove, and its 15 s of making sure.
	calm = 30 * time.Second
)

type result struct {
	cause                            string
	launched, stopped, outages, dips int
	took                             time.Duration
}

// A cause has Karpenter remove a node.
type cause func(trial, context.Context) (result, error)

type trial struct {
	*lab.Site
	karpenter    *lab.Process
	killLifeboat func()
}

func try(ctx context.Context, w way) (results []result, err error) {
	plane, err := lab.StartControlPlane(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, plane.Stop()) }()
	site, err := plane.NewSite(ctx, "shop", lab.Settings{SurgeTimeout: surgeTimeout, Cluster: "webhook: true"},
		slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))
	if err != nil {
		return nil, err
	}
	defer site.Close()
	alive, kill := context.WithCancel(ctx)
	defer kill()
	t := trial{Site: site, killLifeboat: func() { kill(); site.Webhook.Close() }}
	if w.hasWebhook {
		err = t.DeployWebhook(alive)
	}
	if err := errors.Join(err, t.addPool(ctx)); err != nil {
		return nil, err
	}
	if t.karpenter, err = t.startKarpenter(ctx); err != nil {
		return nil, err
	}
	defer t.karpenter.Stop()
	for _, remove := range w.causes {
		r, err := remove(t, ctx)
		if err != nil {
			return nil, fmt.Errorf("%w\n%s", err, t.karpenter.Log())
		}
		results = append(results, r)
	}
	return results, nil
}

func (t trial) addPool(ctx context.Context) error {
	kinds, err := lab.Built(filepath.Join(".tools", "karpenter-crds"))
	if err != nil {
		return err
	}
	return errors.Join(t.Kubectl(ctx, nil, "create", "--filename", kinds),
		t.Kubectl(ctx, nil, "wait", "--for=condition=Established", "--timeout=2m", "crd", "--all"),
		t.Kubectl(ctx, []byte(pool), "create", "--filename=-"))
}

func (t trial) startKarpenter(ctx context.Context) (*lab.Process, error) {
	return lab.StartProcess(ctx, t.Dir, []string{"KUBECONFIG=" + t.Kubeconfig}, "karpenter",
		"--disable-leader-election", "--metrics-port=0", "--health-probe-port=0")
}

// singles are five Deployments of one replica. Their sizes let a node take them once, and not twice.
func singles(prefix, cpu string) (all []lab.Workload) {
	for i := range 5 {
		all = append(all, lab.Workload{Name: fmt.Sprint(prefix, i), Startup: startup, Adjust: requesting(cpu)})
	}
	return all
}

func requesting(cpu string) func(*appsv1.DeploymentSpec) {
	return func(spec *appsv1.DeploymentSpec) {
		spec.Template.Spec.Containers[0].Resources.Requests["cpu"] = resource.MustParse(cpu)
	}
}

func (t trial) drift(ctx context.Context) (result, error) {
	if err := t.Deploy(ctx, singles("first-", "1")...); err != nil {
		return result{}, err
	}
	return t.disrupt(ctx, "drift", `{"spec": {"template": {"metadata": {"labels": {"revision": "2"}}}}}`)
}

// driftAndDie also restarts Karpenter, which then asks for no pod until what lifeboat has written on it has lapsed.
func (t trial) driftAndDie(ctx context.Context) (r result, _ error) {
	var restarted *lab.Process
	var both errgroup.Group
	both.Go(func() (err error) { r, err = t.drift(ctx); return err })
	both.Go(func() error {
		err := lab.Await(ctx, "five held pods to be released", func(ctx context.Context) (bool, error) {
			pods, err := t.Client.CoreV1().Pods(t.Name).List(ctx, metav1.ListOptions{})
			return err == nil && len(slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
				return pod.Annotations["lifeboat/released"] == "" || pod.Annotations["karpenter.sh/do-not-disrupt"] == ""
			})) == 5, err
		})
		if err == nil {
			t.killLifeboat()
			t.karpenter.Stop()
			restarted, err = t.startKarpenter(ctx)
		}
		return err
	})
	err := both.Wait()
	if restarted != nil {
		restarted.Stop()
	}
	return r, err
}

// consolidate fills the node for a while, so that more pods get a second one.
func (t trial) consolidate(ctx context.Context) (result, error) {
	err := errors.Join(t.Deploy(ctx, lab.Workload{Name: "filler", Adjust: requesting("2800m")}),
		t.Deploy(ctx, singles("second-", "500m")...),
		t.Kubectl(ctx, nil, "delete", "deployment", "filler", "--namespace", t.Name, "--cascade=foreground"))
	if err != nil {
		return result{}, err
	}
	return t.disrupt(ctx, "consolidation", `{"spec": {"disruption": {"consolidateAfter": "0s"}}}`)
}

// disrupt changes the pool. It times from Karpenter's taint until one node has gone and every workload is whole,
// and counts until Karpenter has come to rest.
func (t trial) disrupt(ctx context.Context, cause, patch string) (result, error) {
	witness, witnessErr := t.Watch(ctx)
	before, nodesErr := t.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err := errors.Join(witnessErr, nodesErr); err != nil {
		return result{}, err
	}
	if err := t.Kubectl(ctx, nil, "patch", "nodepool", "default", "--type=merge", "--patch", patch); err != nil {
		return result{}, err
	}
	var tainted, busy time.Time
	var took time.Duration
	old := namesOf(before)
	seen := old.Clone()
	for began := time.Now(); took == 0 || time.Since(busy) < calm; {
		if !lab.Sleep(ctx, 200*time.Millisecond) || time.Since(began) > 10*time.Minute {
			return result{}, errors.New("karpenter has not come to rest")
		}
		now, err := t.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return result{}, err
		}
		if seen = seen.Union(namesOf(now)); slices.ContainsFunc(now.Items, isDisrupted) {
			tainted, busy = cmp.Or(tainted, time.Now()), time.Now()
		}
		if took == 0 && !namesOf(now).IsSuperset(old) {
			if err := t.AwaitWhole(ctx); err != nil {
				return result{}, err
			}
			took = time.Since(tainted)
		}
	}
	report, err := witness.Report(ctx)
	return result{cause, len(seen) - len(old), len(report.Stops), len(report.Outages), len(report.Dips), took}, err
}

func namesOf(nodes *corev1.NodeList) sets.Set[string] {
	names := sets.New[string]()
	for _, node := range nodes.Items {
		names.Insert(node.Name)
	}
	return names
}

func isDisrupted(node corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "karpenter.sh/disrupted" })
}
