// Package kubelets is a lab of real kubelets, containerd and kube-proxy. It lives in user, network, mount and PID
// namespaces of its own, so it has no route out, changes nothing on the machine, and ends with its program.
//
// That program runs itself again: once as the hub, which has the control plane, and once for each machine.
package kubelets

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"k8s.io/klog/v2"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

const (
	roleVariable = "LIFEBOAT_LAB_ROLE"
	// The lab's root is this unprivileged user outside. The real root could set the machine's own sysctls,
	// as a kubelet tries to.
	firstUser, users = 100_000, 65_536
	// systemPath has the distribution's programs: ip, iptables, containerd and runc.
	systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

var programs = []string{
	"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl", "kubelet", "kube-proxy",
	"rollouts-controller", "helm", "lifeboat", ServerProgram,
}

// Main is that of a command which needs the lab. It exits with 1 if that fails.
func Main(name string, run func(context.Context, *Hub) error) {
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	var err error
	switch os.Getenv(roleVariable) {
	case "hub":
		err = runHub(ctx, run)
	case "machine":
		err = runMachine(ctx)
	default:
		err = isolate(ctx)
	}
	if stop(); err != nil {
		// The hub has given its own account.
		if _, isHubs := err.(*exec.ExitError); !isHubs { //nolint:errorlint
			fmt.Fprintln(os.Stderr, name+":", err)
		}
		os.Exit(1)
	}
}

func isolate(ctx context.Context) error {
	if os.Getuid() != 0 {
		return errors.New("real kubelets need root, to map the user IDs of their namespace: run this with sudo")
	}
	dir, err := os.MkdirTemp("", "lifeboat-kubelets-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := errors.Join(copyTools(dir), os.Chown(dir, firstUser, firstUser), os.Chmod(dir, 0o755)); err != nil {
		return err
	}
	hub := again(ctx, "hub", dir, os.Args[1:]...)
	hub.Stdout, hub.Stderr = os.Stdout, os.Stderr
	ids := []syscall.SysProcIDMap{{HostID: firstUser, Size: users}}
	hub.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
	hub.SysProcAttr.UidMappings, hub.SysProcAttr.GidMappings = ids, ids
	hub.SysProcAttr.Credential, hub.SysProcAttr.GidMappingsEnableSetgroups = &syscall.Credential{}, true
	if err := hub.Start(); err != nil {
		return fmt.Errorf("this machine does not allow the lab its namespaces, as most containers do not: %w", err)
	}
	return hub.Wait()
}

// again is this program as the first process of new namespaces. All others in them end with it.
func again(ctx context.Context, role, dir string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, "/proc/self/exe", args...)
	command.Dir = dir
	command.Env = []string{
		roleVariable + "=" + role, "PATH=" + systemPath, "HOME=" + dir, "TMPDIR=" + dir, "AWS_EC2_METADATA_DISABLED=true",
	}
	command.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS,
		Pdeathsig:  syscall.SIGKILL,
	}
	return command
}

// copyTools makes a folder look like a checkout, since the lab's user may have no way into the real one.
func copyTools(dir string) error {
	syscall.Umask(0o022)
	problems := []error{
		os.MkdirAll(filepath.Join(dir, ".tools", "bin"), 0o755), os.WriteFile(filepath.Join(dir, "cdk.json"), nil, 0o644),
	}
	for _, folder := range []string{".tools/rollouts-crds", "charts"} {
		source, err := lab.Built(folder)
		if err != nil {
			return err
		}
		problems = append(problems, os.CopyFS(filepath.Join(dir, folder), os.DirFS(source)))
	}
	for _, program := range programs {
		text, err := readProgram(program)
		problems = append(problems, err, os.WriteFile(filepath.Join(dir, ".tools", "bin", program), text, 0o755))
	}
	return errors.Join(problems...)
}

func readProgram(name string) ([]byte, error) {
	path, err := lab.Built(filepath.Join(".tools", "bin", name))
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}
