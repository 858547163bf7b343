package main

import (
	"bufio"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

func TestCtrlCLeavesNoProcessOrFileBehind(t *testing.T) {
	scratch := t.TempDir()
	demo, err := lab.Command(t.Context(), ".", "demo")
	if err != nil {
		t.Fatal(err)
	}
	demo.Env = append(demo.Env, "TMPDIR="+scratch)
	output, err := demo.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := demo.Start(); err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(output); lines.Scan() && !strings.Contains(lines.Text(), "machines gone"); {
		t.Log(lines.Text())
	}
	if running := workingIn(t, scratch); len(running) < 5 {
		t.Fatalf("found only %v of the control plane", running)
	}

	if err := demo.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}

	if demo.Wait() == nil {
		t.Error("the interrupted demo reported success")
	}
	if files, err := os.ReadDir(scratch); err != nil || len(files) > 0 || len(workingIn(t, scratch)) > 0 {
		t.Errorf("left files %v (%v) and processes %v", files, err, workingIn(t, scratch))
	}
}

// workingIn lists the processes whose working directory is, or was, below a folder.
func workingIn(t *testing.T, folder string) (found []string) {
	t.Helper()
	links, err := filepath.Glob("/proc/[0-9]*/cwd")
	if err != nil {
		t.Fatal(err)
	}
	for _, link := range links {
		if target, err := os.Readlink(link); err == nil && strings.HasPrefix(target, folder) {
			found = append(found, filepath.Dir(link))
		}
	}
	return found
}
