package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// A contender is a way to drain.
type contender struct {
	name string
	user lab.User
	// programs are those whose memory counts.
	programs []string
	// cordonsOnly ends the trial once the nodes are closed.
	cordonsOnly bool
	// headStart closes the nodes before the clock starts. Otherwise evicted pods would land on those that go next.
	headStart bool
	// drain may return before its work is done.
	drain func(context.Context, *trial) error
}

var (
	kubectlAtOnce = kubectlDrain("kubectl drain, all at once", -1)
	kubectlInTurn = kubectlDrain("kubectl drain, node after node", 1)
	kubectlCordon = contender{
		name: "kubectl cordon, all at once", user: lab.Kubectl, programs: []string{"kubectl"}, cordonsOnly: true,
		drain: func(ctx context.Context, t *trial) error { return t.forEachNode(ctx, -1, "cordon") },
	}

	command     = lifeboatDrain()
	oneWorker   = lifeboatDrain("--workers=1")
	fiveWorkers = lifeboatDrain("--workers=5")
	onHooks     = functions("lifeboat's functions", func(t *trial) { t.Cloud.ScaleIn(t.leaving...) })
	onSpot      = functions("lifeboat's functions, on spot notices", func(t *trial) {
		for _, instance := range t.leaving {
			t.Cloud.Interrupt(instance, 2*time.Minute)
		}
	})
)

func kubectlDrain(name string, atOnce int) contender {
	return contender{name: name, user: lab.Kubectl, programs: []string{"kubectl"}, headStart: true, drain: func(ctx context.Context, t *trial) error {
		return t.forEachNode(ctx, atOnce, "drain", "--ignore-daemonsets")
	}}
}

func lifeboatDrain(flags ...string) contender {
	name := strings.TrimSpace("lifeboat drain " + strings.Join(flags, " "))
	return contender{name: name, user: lab.Operator, programs: []string{"lifeboat"}, drain: func(ctx context.Context, t *trial) error {
		return t.execute(ctx, "lifeboat", append(append([]string{"drain"}, flags...), t.nodes()...)...)
	}}
}

// functions are the real binaries, which all start cold.
func functions(name string, notify func(*trial)) contender {
	return contender{name: name, user: lab.Function, programs: []string{"dispatch", "drain"}, drain: func(ctx context.Context, t *trial) error {
		t.AddHook(t.Name)
		t.Emulated = true
		notify(t)
		return t.StartFunctions(ctx)
	}}
}

func (t *trial) nodes() (names []string) {
	for _, instance := range t.leaving {
		names = append(names, lab.NodeName(instance))
	}
	return names
}

func (t *trial) forEachNode(ctx context.Context, atOnce int, args ...string) error {
	var running errgroup.Group
	running.SetLimit(atOnce)
	for _, node := range t.nodes() {
		running.Go(func() error { return t.execute(ctx, "kubectl", append([]string{args[0], node}, args[1:]...)...) })
	}
	return running.Wait()
}

func (t *trial) execute(ctx context.Context, tool string, args ...string) error {
	program, err := lab.Command(ctx, t.Dir, tool, args...)
	if err != nil {
		return err
	}
	program.Env = append(program.Env, "KUBECONFIG="+t.kubeconfig)
	if output, err := program.CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", tool, args[0], err, output[max(0, len(output)-2000):])
	}
	return nil
}
