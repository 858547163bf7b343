package kubelets

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// The addresses are of the range for benchmarks. Machine n has 198.18.0.n, and its pods 198.19.n.0/24.
const (
	hubAddress = "198.18.0.254"
	podRange   = "198.19.0.0/16"
	// Gateway is the node through whose kube-proxy the hub reaches Services. It is in no group.
	Gateway = "gateway"
)

func addressOf(machine int) string  { return fmt.Sprint("198.18.0.", machine) }
func podRangeOf(machine int) string { return fmt.Sprint("198.19.", machine, ".0/24") }

// A Hub is the bridge that joins the machines. Its process reaches their nodes, pods and Services.
type Hub struct {
	*lab.ControlPlane

	clients int

	mu       sync.Mutex
	booted   int
	machines map[string]*exec.Cmd
}

func runHub(ctx context.Context, run func(context.Context, *Hub) error) error {
	err := errors.Join(syscall.Mount("proc", "/proc", "proc", 0, ""),
		// A bridge with no address of its own borrows a machine's, and is cut off for a while when that goes.
		ip(ctx, "link set lo up", "link add hub address 02:00:00:00:00:01 type bridge",
			"address add "+hubAddress+"/24 dev hub", "link set hub up"),
		// A machine that followed a redirect would answer past the one that has translated the address.
		sysctl("ipv4/ip_forward=1", "ipv4/conf/all/send_redirects=0", "ipv4/conf/hub/send_redirects=0"))
	if err != nil {
		return fmt.Errorf("this machine does not allow the lab a network of its own: %w", err)
	}
	for _, program := range images {
		if err := writeImage(program); err != nil {
			return err
		}
	}
	h := &Hub{machines: map[string]*exec.Cmd{}}
	if h.ControlPlane, err = lab.StartForKubelets(ctx, hubAddress); err != nil {
		return err
	}
	if err = h.Boot(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: Gateway}}); err == nil {
		err = h.BecomeNewClient(ctx)
	}
	if err == nil {
		err = run(ctx, h)
	}
	return errors.Join(err, h.Stop())
}

// BecomeNewClient has later requests to Services come from another address. The gateway remembers a failed
// connection for minutes, and would send the next one from its port to the same dead pod.
func (h *Hub) BecomeNewClient(ctx context.Context) error {
	h.clients++
	address := fmt.Sprint("198.18.", 1+h.clients/256, ".", h.clients%256)
	return ip(ctx, "address add "+address+"/32 dev hub",
		"route replace "+lab.ServiceRange+" via "+addressOf(1)+" src "+address)
}

// Boot starts a machine, and returns once its kubelet has registered with the Node's name, labels and provider ID.
func (h *Hub) Boot(ctx context.Context, node *corev1.Node) error {
	dir, err := filepath.Abs(node.Name)
	if err == nil {
		err = os.Mkdir(dir, 0o755)
	}
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(dir, "machine.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	h.mu.Lock()
	h.booted++
	n := h.booted
	machine := again(context.WithoutCancel(ctx), "machine", dir, fmt.Sprint(n), node.Name, h.Kubeconfig,
		"--provider-id="+node.Spec.ProviderID, "--node-labels="+labels.Set(node.Labels).String())
	// It ends with the hub's namespace, and must not with the thread that has started it.
	machine.Stdout, machine.Stderr, machine.SysProcAttr.Pdeathsig = log, log, 0
	err = machine.Start()
	h.machines[node.Name] = machine
	h.mu.Unlock()
	if err != nil {
		return err
	}
	err = ip(ctx, fmt.Sprintf("link add machine-%d master hub up type veth peer eth0 netns %d", n, machine.Process.Pid),
		"route add "+podRangeOf(n)+" via "+addressOf(n))
	if err == nil {
		err = lab.Await(ctx, "the kubelet of "+node.Name, func(ctx context.Context) (bool, error) {
			_, err := h.Client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
			if complaint, _ := os.ReadFile(log.Name()); len(complaint) > 0 {
				return false, errors.New(string(complaint))
			}
			return err == nil, nil
		})
	}
	return err
}

// PowerOff ends all of a machine's processes at once.
func (h *Hub) PowerOff(node string) {
	h.mu.Lock()
	machine := h.machines[node]
	delete(h.machines, node)
	h.mu.Unlock()
	if machine != nil && machine.Process.Kill() == nil {
		// Being killed is its normal end.
		_ = machine.Wait()
	}
}

func ip(ctx context.Context, commands ...string) error {
	command := exec.CommandContext(ctx, "ip", "-batch", "-")
	command.Stdin = strings.NewReader(strings.Join(commands, "\n"))
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("ip %q: %w: %s", commands, err, output)
	}
	return nil
}

// sysctl takes those of the network namespace, as "path=value".
func sysctl(settings ...string) (err error) {
	for _, setting := range settings {
		path, value, _ := strings.Cut(setting, "=")
		err = errors.Join(err, os.WriteFile("/proc/sys/net/"+path, []byte(value), 0))
	}
	return err
}
