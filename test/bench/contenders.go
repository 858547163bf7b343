package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	// drain may return before its work is done.
	drain func(context.Context, *trial) error
}

var (
	kubectlAtOnce = kubectlDrain("kubectl drain, all at once", -1)
	kubectlInTurn = kubectlDrain("kubectl drain, node after node", 1)
	kubectlCordon = contender{
		name: "kubectl cordon, all at once", user: lab.Kubectl, programs: []string{"kubectl"}, cordonsOnly: true,
		drain: func(ctx context.Context, t *trial) error { return t.forEach(ctx, t.nodes(), -1, "cordon") },
	}

	script = contender{name: "a bare script", user: lab.Kubectl, drain: runScript}

	command     = lifeboatDrain()
	hasty       = lifeboatDrain("--withdraw-delay=0")
	oneWorker   = lifeboatDrain("--workers=1")
	fiveWorkers = lifeboatDrain("--workers=5")
	onHooks     = functions("lifeboat's functions", func(t *trial) { t.Cloud.ScaleIn(t.leaving...) })
	onOneSpot   = functions("lifeboat's functions, on one spot notice", func(*trial) {})
	onSpot      = functions("lifeboat's functions, on spot notices", func(t *trial) {
		for _, instance := range t.leaving {
			t.Cloud.Interrupt(instance, 2*time.Minute)
		}
	})
)

func kubectlDrain(name string, atOnce int) contender {
	return contender{
		name: name, user: lab.Kubectl, programs: []string{"kubectl"},
		drain: func(ctx context.Context, t *trial) error {
			// A pod that is bound just as its node is cordoned escapes kubectl, so that node is drained again.
			for nodes := t.nodes(); len(nodes) > 0; {
				err := t.forEach(ctx, nodes, atOnce, "drain", "--ignore-daemonsets")
				if err == nil {
					nodes, err = t.occupied(ctx)
				}
				if err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func lifeboatDrain(flags ...string) contender {
	name := strings.TrimSpace("lifeboat drain " + strings.Join(flags, " "))
	return contender{
		name: name, user: lab.Operator, programs: []string{"lifeboat"},
		drain: func(ctx context.Context, t *trial) error {
			return t.execute(ctx, "lifeboat", append(append([]string{"drain"}, flags...), t.nodes()...)...)
		},
	}
}

// functions are the real binaries, which all start cold.
func functions(name string, notify func(*trial)) contender {
	return contender{
		name: name, user: lab.Function, programs: []string{"dispatch", "drain"},
		drain: func(ctx context.Context, t *trial) error {
			t.AddHook(t.Name)
			t.Emulated = true
			notify(t)
			return t.StartFunctions(ctx)
		},
	}
}

func (t *trial) nodes() (names []string) {
	for _, instance := range t.leaving {
		names = append(names, lab.NodeName(instance))
	}
	return names
}

func (t *trial) occupied(ctx context.Context) ([]string, error) {
	pods, err := t.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(t.nodes(), func(node string) bool {
		return !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Spec.NodeName == node })
	}), nil
}

func (t *trial) forEach(ctx context.Context, nodes []string, atOnce int, args ...string) error {
	var running errgroup.Group
	running.SetLimit(atOnce)
	for _, node := range nodes {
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
