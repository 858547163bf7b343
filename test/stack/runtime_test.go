package stack

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// stuckNode does Node.js's work, and then stays until its parent has gone, or has waited for a minute.
const stuckNode = `#!/bin/sh
state="$(dirname "$0")/state"
echo stuck > "$state"
%q "$@"
for second in $(seq 60); do kill -0 $PPID 2>/dev/null || exit; sleep 1; done
echo awaited > "$state"
`

func TestSynthesisEndsThoughNodeJSDoesNot(t *testing.T) {
	node, err := exec.LookPath("node")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "node"), fmt.Appendf(nil, stuckNode, node), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))

	if len(synthWith(t, 1, "").Resources) == 0 {
		t.Error("the template is empty")
	}
	if state, err := os.ReadFile(filepath.Join(dir, "state")); string(state) != "stuck\n" {
		t.Errorf("Node.js is %q, want it left stuck: %v", state, err)
	}
}
