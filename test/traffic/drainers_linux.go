package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// A drainer is one way to empty a node.
type drainer struct {
	// row picks it, and name is in the table.
	row, name string
	// loses is whether requests are expected to fail. If none does, the trial proves nothing.
	loses bool
	// prepare and remove may be nil. drain may return before the node is empty.
	prepare, remove func(*trial, context.Context) error
	drain           func(t *trial, ctx context.Context, instance string) error
}

var (
	kubectl = drainer{row: "kubectl", name: "kubectl drain", loses: true, drain: (*trial).kubectlDrain}
	hasty   = drainer{
		row: "hasty", name: "lifeboat drain --withdraw-delay 0", loses: true, drain: command("--withdraw-delay=0"),
	}
	lifeboat = drainer{row: "lifeboat", name: "lifeboat drain", drain: command()}
)

// drainers has the chart last, which takes the admission policies with it.
var drainers = []drainer{
	kubectl, hasty, lifeboat,
	{row: "hook", name: "the functions, on a hook", prepare: (*trial).startFunctions, drain: (*trial).scaleIn},
	{row: "spot", name: "the functions, on a spot notice", prepare: (*trial).startFunctions, drain: (*trial).interrupt},
	{
		row: "serve", name: "kubectl drain, behind lifeboat serve",
		prepare: (*trial).installChart, drain: (*trial).kubectlDrain, remove: (*trial).uninstallChart,
	},
}

func (t *trial) kubectlDrain(ctx context.Context, instance string) error {
	return t.KubectlDrain(ctx, instance)
}

// command has only the rights of `lifeboat rbac`.
func command(flags ...string) func(*trial, context.Context, string) error {
	return func(t *trial, ctx context.Context, instance string) error {
		kubeconfig, err := t.KubeconfigOf(lab.Operator, t.Address())
		if err != nil {
			return err
		}
		drain, err := lab.Command(ctx, t.Dir, "lifeboat",
			append([]string{"drain", lab.NodeName(instance), "--kubeconfig", kubeconfig, "--timeout=5m"}, flags...)...)
		if err != nil {
			return err
		}
		if output, err := drain.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, output)
		}
		return nil
	}
}

func (t *trial) startFunctions(ctx context.Context) error {
	if t.hasFunctions {
		return nil
	}
	t.hasFunctions = true
	t.AddHook(t.Name)
	return t.StartFunctions(ctx)
}

func (t *trial) scaleIn(ctx context.Context, instance string) error {
	t.Cloud.ScaleIn(instance)
	return t.AwaitGone(ctx, instance)
}

func (t *trial) interrupt(ctx context.Context, instance string) error {
	t.Cloud.Interrupt(instance, 2*time.Minute)
	err := t.awaitEmpty(ctx, instance)
	t.Cloud.Reclaim(instance)
	return errors.Join(err, t.AwaitGone(ctx, instance))
}
