package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

type result struct {
	cause                string
	moved, outages, dips int
	took                 time.Duration
}

type trial struct{ *lab.Site }

func try(ctx context.Context, withWebhook bool) (_ []result, err error) {
	plane, err := lab.StartControlPlane(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, plane.Stop()) }()
	site, err := plane.NewSite(ctx, "shop", lab.Settings{Cluster: "webhook: true"},
		slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))
	if err != nil {
		return nil, err
	}
	defer site.Close()
	t := trial{site}
	if withWebhook {
		if err := t.DeployWebhook(ctx); err != nil {
			return nil, err
		}
	}
	karpenter, err := t.startKarpenter(ctx)
	if err != nil {
		return nil, err
	}
	defer karpenter.Stop()
	drift, err := t.drift(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w\n%s", err, karpenter.Log())
	}
	consolidation, err := t.consolidate(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w\n%s", err, karpenter.Log())
	}
	return []result{drift, consolidation}, nil
}

func (t trial) startKarpenter(ctx context.Context) (*lab.Process, error) {
	kinds, err := lab.Built(filepath.Join(".tools", "karpenter-crds"))
	if err != nil {
		return nil, err
	}
	err = errors.Join(t.Kubectl(ctx, nil, "create", "--filename", kinds),
		t.Kubectl(ctx, nil, "wait", "--for=condition=Established", "--timeout=2m", "crd", "--all"),
		t.Kubectl(ctx, []byte(pool), "create", "--filename=-"))
	if err != nil {
		return nil, err
	}
	return lab.StartProcess(ctx, t.Dir, []string{"KUBECONFIG=" + t.Kubeconfig}, "karpenter",
		"--disable-leader-election", "--metrics-port=0", "--health-probe-port=0")
}

// singles are five Deployments of one replica.
func singles(prefix string) (all []lab.Workload) {
	for i := range 5 {
		all = append(all, lab.Workload{Name: fmt.Sprint(prefix, i), Adjust: requesting("500m")})
	}
	return all
}

func requesting(cpu string) func(*appsv1.DeploymentSpec) {
	return func(spec *appsv1.DeploymentSpec) {
		spec.Template.Spec.Containers[0].Resources.Requests["cpu"] = resource.MustParse(cpu)
	}
}

func (t trial) drift(ctx context.Context) (result, error) {
	if err := t.Deploy(ctx, singles("first-")...); err != nil {
		return result{}, err
	}
	return t.disrupt(ctx, "drift", `{"spec": {"template": {"metadata": {"labels": {"revision": "2"}}}}}`)
}

// consolidate fills the node for a while, so that more pods get a second one.
func (t trial) consolidate(ctx context.Context) (result, error) {
	err := errors.Join(t.Deploy(ctx, lab.Workload{Name: "filler", Adjust: requesting("5")}),
		t.Deploy(ctx, singles("second-")...),
		t.Kubectl(ctx, nil, "delete", "deployment", "filler", "--namespace", t.Name, "--cascade=foreground"))
	if err != nil {
		return result{}, err
	}
	return t.disrupt(ctx, "consolidation", `{"spec": {"disruption": {"consolidateAfter": "0s"}}}`)
}

// disrupt changes the pool, and measures from Karpenter's taint until one node has gone and every workload is whole.
func (t trial) disrupt(ctx context.Context, cause, patch string) (result, error) {
	witness, witnessErr := t.Watch(ctx)
	before, nodesErr := t.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err := errors.Join(witnessErr, nodesErr); err != nil {
		return result{}, err
	}
	if err := t.Kubectl(ctx, nil, "patch", "nodepool", "default", "--type=merge", "--patch", patch); err != nil {
		return result{}, err
	}
	var tainted time.Time
	err := lab.Await(ctx, "Karpenter to remove a node", func(ctx context.Context) (bool, error) {
		now, err := t.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		if tainted.IsZero() && slices.ContainsFunc(now.Items, isDisrupted) {
			tainted = time.Now()
		}
		return slices.ContainsFunc(before.Items, func(old corev1.Node) bool {
			return !slices.ContainsFunc(now.Items, func(node corev1.Node) bool { return node.UID == old.UID })
		}), nil
	})
	if err := errors.Join(err, t.AwaitWhole(ctx)); err != nil {
		return result{}, err
	}
	took := time.Since(tainted)
	report, err := witness.Report(ctx)
	return result{cause, len(report.Stops), len(report.Outages), len(report.Dips), took}, err
}

func isDisrupted(node corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "karpenter.sh/disrupted" })
}
