package compare

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

// A drainer returns once it has done all that it will.
type drainer struct {
	name       string
	drain      func(*trial, context.Context) error
	machinesGo bool
	// holds is whether lifeboat only holds kubectl's evictions.
	holds bool
}

// The first is the one that the others are held against.
var drainers = []drainer{
	{name: "kubectl", drain: (*trial).withKubectl},
	{name: "hand", drain: (*trial).byHand},
	{name: "hook", drain: (*trial).byHook, machinesGo: true},
	{name: "spot", drain: (*trial).onSpot, machinesGo: true},
	{name: "webhook", drain: (*trial).behindWebhook, holds: true},
}

// Drainers names them.
func Drainers() (names []string) {
	for _, d := range drainers {
		names = append(names, d.name)
	}
	return names
}

// withKubectl runs a process per node. Their first evictions arrive together, as they would from an idle machine.
func (t *trial) withKubectl(ctx context.Context) error {
	pods, err := t.left(ctx)
	if err != nil {
		return err
	}
	gate, open := context.WithTimeout(ctx, bound/3)
	defer open()
	var evictions atomic.Int32
	proxy, err := t.Proxy(func(r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/eviction") {
			if int(evictions.Add(1)) == pods {
				open()
			}
			<-gate.Done()
		}
	})
	if err != nil {
		return err
	}
	defer proxy.Close()
	if err := t.Kubectl(ctx, nil, append([]string{"cordon"}, t.nodes()...)...); err != nil {
		return err
	}
	var drains errgroup.Group
	for _, node := range t.nodes() {
		drains.Go(func() error {
			return t.command(ctx, t.log, "kubectl", "drain", node, "--server="+proxy.URL, "--ignore-daemonsets")
		})
	}
	return drains.Wait()
}

// behindWebhook reopens the nodes in the end, as an autoscaler does that gives up. That undoes the moves that are left.
func (t *trial) behindWebhook(ctx context.Context) error {
	if err := t.Configure(lab.Settings{Cluster: "webhook: true"}); err != nil {
		return err
	}
	err := errors.Join(t.StartWebhook(ctx), t.InstallConfinedWebhook(ctx), t.StartFunctions(ctx), t.StartSweeps(ctx))
	if err != nil {
		return err
	}
	t.began = time.Now().Truncate(time.Second)
	if err := t.withKubectl(ctx); err != nil {
		return err
	}
	if err := t.Kubectl(ctx, nil, append([]string{"uncordon"}, t.nodes()...)...); err != nil {
		return err
	}
	for ends := time.Now().Add(recovery); time.Now().Before(ends) && lab.Sleep(ctx, time.Second); {
		if litter, err := t.marks(ctx); err != nil || litter == nil {
			return err
		}
	}
	return t.expectNoMarks(ctx)
}

func (t *trial) byHand(ctx context.Context) error {
	var printed bytes.Buffer
	args := append([]string{"drain", "--as=operator", "--as-group=lifeboat", "--output=json"}, t.nodes()...)
	if err := t.command(ctx, &printed, "lifeboat", args...); err != nil {
		return err
	}
	var report struct {
		Nodes []struct{ Record witness.Record }
	}
	err := json.Unmarshal(printed.Bytes(), &report)
	for _, node := range report.Nodes {
		t.records = append(t.records, node.Record)
	}
	return errors.Join(err, t.expectNoMarks(ctx))
}

func (t *trial) expectNoMarks(ctx context.Context) error {
	litter, err := t.marks(ctx)
	t.faults = append(t.faults, litter...)
	return err
}

func (t *trial) marks(ctx context.Context) (litter []string, _ error) {
	for _, name := range t.nodes() {
		node, err := t.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		if marks := lab.MarksOf(node); marks != nil {
			litter = append(litter, fmt.Sprintf("no litter: %s has the marks %v", name, marks))
		}
	}
	return litter, nil
}

// command takes a drain that fails for a result like any other.
func (t *trial) command(ctx context.Context, stdout io.Writer, tool string, args ...string) error {
	command, err := lab.Command(ctx, t.Dir, tool,
		append(args, "--kubeconfig="+t.Kubeconfig, "--force", "--timeout="+bound.String())...)
	if err != nil {
		return err
	}
	command.Stdout, command.Stderr = stdout, t.log
	err = command.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return nil
	}
	return err
}

func (t *trial) byHook(ctx context.Context) error {
	t.AddHook(t.Name)
	t.Cloud.ScaleIn(t.leaving...)
	if err := errors.Join(t.StartFunctions(ctx), t.AwaitGone(ctx, t.leaving...)); err != nil {
		return err
	}
	for _, instance := range t.leaving {
		if result := t.Cloud.Instance(instance).Actions[0].Result; result != "CONTINUE" {
			t.faults = append(t.faults, fmt.Sprintf("no stuck node: the action of %s ended with %q", instance, result))
		}
	}
	return nil
}

// onSpot takes the machines early if they are empty. No node comes in their place, as none does for kubectl.
func (t *trial) onSpot(ctx context.Context) error {
	for _, instance := range t.leaving {
		t.Cloud.Interrupt(instance, notice)
	}
	if err := t.StartFunctions(ctx); err != nil {
		return err
	}
	for time.Since(t.began) < notice-2*time.Second && lab.Sleep(ctx, 2*time.Second) {
		if left, err := t.left(ctx); err == nil && left == 0 {
			for _, instance := range t.leaving {
				t.Cloud.Reclaim(instance)
			}
			break
		}
	}
	return t.AwaitGone(ctx, t.leaving...)
}
