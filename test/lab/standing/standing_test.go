//go:build unix

package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// until is a shell's wait for a command to succeed, for a minute or two.
func until(command string) string {
	return `for try in $(seq 90); do if ` + command + `; then break; fi; sleep 1; done; `
}

func TestLabStandsUntilItIsStoppedAndItsVariablesAreAllThatIsNeeded(t *testing.T) {
	folder, scratch := t.TempDir(), t.TempDir()
	shell := func(script string) (string, error) {
		// The lab must be stopped even after the test's context has ended.
		command := exec.Command("sh", "-ec", script) //nolint:noctx
		command.Dir = "../../.."
		command.Env = []string{
			"PATH=" + os.Getenv("PATH"), "HOME=" + folder, "TMPDIR=" + scratch, "LAB=" + folder + "/it's a lab",
		}
		output, err := command.CombinedOutput()
		return string(output), err
	}
	expect := func(script string, texts ...string) {
		t.Helper()
		output, err := shell(script)
		for _, text := range texts {
			if err != nil || !strings.Contains(output, text) {
				t.Fatalf("%s: %v, want %q\n%s", script, err, text, output)
			}
		}
	}
	const (
		start = `.tools/bin/standing start "$LAB"`
		stop  = `.tools/bin/standing stop "$LAB"; echo stopped`
		use   = `. "$LAB/env"; `
	)
	t.Cleanup(func() { expect(stop, "stopped") })

	expect(start, "Starting", "export KUBECONFIG=", "export AWS_ENDPOINT_URL='http://127.0.0.1:", "export SAM_ENV=")

	again, err := shell(start)
	if err != nil || strings.Contains(again, "Starting") || !strings.Contains(again, "KUBECONFIG") {
		t.Errorf("a second start: %v\n%s", err, again)
	}
	expect(use+`kubectl get pods --all-namespaces; cat "$SAM_ENV"`, "web-", "1/1", "LIFEBOAT_DRAIN_QUEUE_URL")
	expect(use+"lifeboat doctor", "the functions answer", "has reached the webhook")
	expect(use+"lifeboat replay --dry-run events/spot-interruption.json", "would detach", "would surge")
	const outdated = use + "lifeboat roll production-workers --outdated --dry-run"
	expect(outdated, "No instance needs to be replaced")
	expect(`.tools/bin/standing revise "$LAB"`, "version 2")
	expect(outdated, "3 would be replaced")
	expect(use+"lifeboat audit", "outage   Deployment production-workers/ledger", "lifeboat would take down 1,")
	expect(use+`make --silent lab-scale-in LAB="$LAB"; `+until(`grep -q "drained in" "$LAB/messages"`)+`cat "$LAB/messages"`,
		"is being scaled in", "lifeboat: 1 drain, 1 with trouble", "Deployment production-workers/ledger: 1 evicted",
		"Workloads with no dip: 3")
	const history = "lifeboat history --workload production-workers/ledger"
	expect(use+until(history+` | grep -q "short for"`)+history,
		"scale-in) drained in", "down to 0 of 1 Ready", "short for", "its Deployment uses the Recreate strategy")
	// The node has a pod whose budget allows no disruption.
	expect(use+`node=$(kubectl get pods -n production-workers -l app=api -o jsonpath='{.items[0].spec.nodeName}')
		kubectl drain "$node" --timeout=2m`, "lifeboat holds the eviction", "drained")
	expect(stop, "stopped")
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("left %v, %v", left, err)
	}
}
