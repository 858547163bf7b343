package kubelets

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// There are no cgroups in the lab, so nothing enforces a limit.
const (
	containerdConfig = `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %q
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".containerd]
snapshotter = "native"
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "/run/cni"
`
	networkConfig = `{"cniVersion": "1.0.0", "name": "lab", "plugins": [
  {"type": "ptp", "ipam": {"type": "host-local", "subnet": %q, "routes": [{"dst": "0.0.0.0/0"}]}}]}`
	kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
featureGates: {KubeletInUserNamespace: true}
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
localStorageCapacityIsolation: false
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
resolvConf: ""
volumePluginDir: /var/lib/volume-plugins
`
)

// runMachine takes its number, its name, a kubeconfig and the kubelet's flags. It prints only why it has failed.
func runMachine(ctx context.Context) error {
	n, err := strconv.Atoi(os.Args[1])
	if err != nil {
		return err
	}
	name, kubeconfig := os.Args[2], "--kubeconfig="+os.Args[3]
	if err := errors.Join(syscall.Sethostname([]byte(name)), mountOwnFolders(), joinNetwork(ctx, n)); err != nil {
		return err
	}
	write := func(path, text string) error { return os.WriteFile(path, []byte(text), 0o644) }
	err = errors.Join(os.Mkdir("/run/cni", 0o755),
		write("/run/cni/lab.conflist", fmt.Sprintf(networkConfig, podRangeOf(n))),
		write("containerd.toml", fmt.Sprintf(containerdConfig, Image(ServerProgram))), write("kubelet.yaml", kubeletConfig))
	if err != nil {
		return err
	}
	ended := make(chan error)
	start := func(program string, args ...string) {
		go func() { ended <- runLogged(ctx, program, args...) }()
	}
	start("containerd", "--config=containerd.toml")
	start("../.tools/bin/kube-proxy", kubeconfig, "--cluster-cidr="+podRange, "--oom-score-adj=0",
		"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0")
	for _, program := range images {
		err := lab.Await(ctx, "containerd", func(context.Context) (bool, error) {
			_, err := os.Stat("/run/containerd/containerd.sock")
			return err == nil, nil
		})
		if err == nil {
			err = runLogged(ctx, "ctr", "--namespace=k8s.io", "images", "import", "--snapshotter=native", "../"+program+".tar")
		}
		if err != nil {
			return err
		}
	}
	start("../.tools/bin/kubelet", append(os.Args[4:], kubeconfig, "--config=kubelet.yaml", "--node-ip="+addressOf(n))...)
	return errors.Join(errors.New("a part of the machine has ended"), <-ended)
}

func mountOwnFolders() error {
	err := syscall.Mount("proc", "/proc", "proc", 0, "")
	for _, dir := range []string{"/run", "/var/lib", "/var/log"} {
		err = errors.Join(err, syscall.Mount("tmpfs", dir, "tmpfs", 0, ""))
	}
	// Containers must see what the kubelet mounts for them.
	return errors.Join(err, syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_SHARED, ""))
}

func joinNetwork(ctx context.Context, n int) error {
	err := lab.Await(ctx, "the hub to connect the machine", func(context.Context) (bool, error) {
		_, err := net.InterfaceByName("eth0")
		return err == nil, nil
	})
	return errors.Join(err,
		ip(ctx, "link set lo up", "address add "+addressOf(n)+"/24 dev eth0", "link set eth0 up",
			"route add default via "+hubAddress),
		// The table of connections has one size for all namespaces, which thousands a second would fill.
		sysctl("ipv4/ip_forward=1", "netfilter/nf_conntrack_tcp_timeout_time_wait=5"))
}

// runLogged quotes the end of what a program has printed, if it fails.
func runLogged(ctx context.Context, program string, args ...string) error {
	log, err := os.CreateTemp(".", "*.log")
	if err != nil {
		return err
	}
	defer log.Close()
	command := exec.CommandContext(ctx, program, args...)
	command.Stdout, command.Stderr = log, log
	if err := command.Run(); err != nil {
		printed, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%s: %w\n%s", program, err, printed[max(0, len(printed)-2000):])
	}
	return nil
}
