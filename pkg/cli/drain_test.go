package cli

import (
	"strings"
	"testing"
)

func TestBadArgumentsAreRefusedBeforeAnyConnection(t *testing.T) {
	// Were an argument let through, this would be the next error.
	const nowhere = "--kubeconfig=no-such-file"
	for want, args := range map[string][]string{
		"name at least one node":    {"drain", "-l", " "},
		`--selector is "a in b"`:    {"drain", "-l", "a in b"},
		`--pod-selector is "=="`:    {"drain", "n", "--pod-selector", "=="},
		`"" is not the name`:        {"drain", ""},
		`"pod/web" is not the name`: {"drain", "pod/web"},
		`"../secrets" is not the`:   {"undo", "../secrets"},
		"--workers is -1":           {"drain", "n", "--workers=-1"},
		"--qps is 0":                {"drain", "n", "--qps=0"},
		"--qps is NaN":              {"undo", "n", "--qps=NaN"},
		"--timeout is -1s":          {"drain", "n", "--timeout=-1s"},
		"missing unit in duration":  {"drain", "n", "--timeout=30"},
		"--surge-timeout is 0s":     {"drain", "n", "--surge-timeout=0"},
		`--dry-run is "clinet"`:     {"drain", "n", "--dry-run=clinet"},
		`--output is "yaml"`:        {"drain", "n", "-o", "yaml"},
		"either name the nodes":     {"undo"},
		"name the nodes, or pass":   {"undo", "n", "--all"},
		"no-such-file: no such file": {
			"drain", "nodes/n", "--ignore-daemonsets=false", "--chunk-size=10", "--grace-period=-1", "--dry-run=none", "-n", "x",
		},
	} {
		if _, err := run("", append(args, nowhere)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", args, err, want)
		}
	}
}
