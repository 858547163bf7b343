//go:build !linux

package lab

import "os/exec"

// isolate leaves the command in the terminal's process group, where Ctrl-C reaches it.
func isolate(*exec.Cmd) {}
