package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/kubelets"
)

// installChart runs real pods, which the API server reaches through their Service. They are drained like any others.
func (t *trial) installChart(ctx context.Context) error {
	chart, err := lab.Built("charts/lifeboat")
	if err != nil {
		return err
	}
	repository, tag, _ := strings.Cut(kubelets.Image("lifeboat"), ":")
	// The lab has applied `lifeboat rbac`, whose admission policies the chart shares.
	if _, err := t.run(ctx, "helm", "install", "lifeboat", chart, "--namespace=kube-system", "--take-ownership",
		"--force-conflicts", "--set", "image.repository="+repository+",image.tag="+tag, "--wait"); err != nil {
		return err
	}
	if err := t.AwaitWebhook(ctx); err != nil {
		return err
	}
	// An upgrade must leave what the pods have filled in, so doctor's dry run follows it at once.
	_, upgradeErr := t.run(ctx, "helm", "upgrade", "lifeboat", chart, "--namespace=kube-system", "--reuse-values")
	_, err = t.run(ctx, "lifeboat", "doctor")
	return errors.Join(upgradeErr, err)
}

// uninstallChart fails unless the drain is on record, nothing is left, and a node can still be drained.
func (t *trial) uninstallChart(ctx context.Context) error {
	if err := lab.Await(ctx, "the drain's record", func(ctx context.Context) (bool, error) {
		records, err := t.run(ctx, "lifeboat", "history")
		return strings.Contains(records, "drained in"), err
	}); err != nil {
		return err
	}
	if _, err := t.run(ctx, "helm", "uninstall", "lifeboat", "--namespace=kube-system", "--wait"); err != nil {
		return err
	}
	left, err := t.run(ctx, "kubectl", "get", "--output=name", "--namespace=kube-system",
		"validatingwebhookconfigurations,validatingadmissionpolicies,flowschemas,deployments,secrets,configmaps")
	for name := range strings.FieldsSeq(left) {
		if strings.HasSuffix(name, "/lifeboat-serve") || strings.HasSuffix(name, ".io/lifeboat") {
			err = errors.Join(err, fmt.Errorf("helm uninstall has left %s", name))
		}
	}
	return errors.Join(err, t.openSpare(ctx), t.KubectlDrain(ctx, t.full), t.AwaitWhole(ctx))
}

// run gives a tool the administrator's kubeconfig.
func (t *trial) run(ctx context.Context, tool string, args ...string) (string, error) {
	command, err := lab.Command(ctx, t.Dir, tool, append(args, "--kubeconfig", t.Kubeconfig)...)
	if err != nil {
		return "", err
	}
	output, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", tool, args[0], err, output)
	}
	return string(output), err
}
