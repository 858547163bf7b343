package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Root is the checkout that the working directory lies in.
func Root() (string, error) {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "cdk.json")); err == nil {
			return dir, nil
		}
	}
	return "", errors.Join(errors.New("the lab runs only inside a checkout of lifeboat"), err)
}

// Built finds something that make builds, by its path in the checkout.
func Built(path string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(filepath.Join(root, path)); err != nil {
		return "", fmt.Errorf("%s is missing: run `make test`, which sets it up", path)
	}
	return filepath.Join(root, path), nil
}

// Command prepares one of the lab's tools. It inherits no credentials and no kubeconfig.
func Command(ctx context.Context, dir, tool string, args ...string) (*exec.Cmd, error) {
	path, err := Built(filepath.Join(".tools", "bin", tool))
	if err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, path, args...)
	command.Dir = dir
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "AWS_EC2_METADATA_DISABLED=true"}
	isolate(command)
	return command, nil
}

// A Process is a server that the lab started.
type Process struct {
	name, logFile string
	kill          context.CancelFunc
	exited        chan struct{}
	command       *exec.Cmd
}

// StartProcess runs a tool in a folder, and logs to a file there.
func StartProcess(ctx context.Context, dir string, env []string, tool string, args ...string) (*Process, error) {
	log, err := os.CreateTemp(dir, tool+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	// It runs until Stop, so that its users can wind down first.
	ctx, kill := context.WithCancel(context.WithoutCancel(ctx))
	command, err := Command(ctx, dir, tool, args...)
	if err == nil {
		command.Env = append(command.Env, env...)
		command.Stdout, command.Stderr = log, log
		err = command.Start()
	}
	if err != nil {
		kill()
		return nil, err
	}
	p := &Process{name: tool, logFile: log.Name(), kill: kill, exited: make(chan struct{}), command: command}
	go func() {
		defer close(p.exited)
		// Being killed is its normal end, and Await reports any other.
		_ = command.Wait()
	}()
	return p, nil
}

// Stop kills the process and its children, and waits for it.
func (p *Process) Stop() {
	p.kill()
	<-p.exited
}

// Terminate asks the process to stop, as a kubelet does, and returns its exit status.
func (p *Process) Terminate() int {
	// One that has ended already has its status too.
	_ = p.command.Process.Signal(syscall.SIGTERM)
	<-p.exited
	return p.command.ProcessState.ExitCode()
}

// Log is what the process has printed.
func (p *Process) Log() string {
	data, err := os.ReadFile(p.logFile)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

// Await waits until the process is ready, and quotes the end of its log if it never is.
func (p *Process) Await(ctx context.Context, ready func(context.Context) bool) error {
	err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, 2*time.Minute,
		true, func(ctx context.Context) (bool, error) {
			select {
			case <-p.exited:
				return false, errors.New("it exited")
			default:
				return ready(ctx), nil
			}
		})
	if err != nil {
		lines := strings.Split(p.Log(), "\n")
		return fmt.Errorf("starting %s: %w\n%s", p.name, err, strings.Join(lines[max(0, len(lines)-10):], "\n"))
	}
	return nil
}
