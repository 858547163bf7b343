package lab

import (
	"os/exec"
	"syscall"
)

// isolate gives a command a process group, which ends as a whole,
// and has the kernel kill it if the lab dies without cleaning up.
func isolate(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
}
