package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func savedSettings(t *testing.T, text string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "lifeboat.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestValidateWarnsOfPatternsAndSharedGroupsAndFailsOnMistakes(t *testing.T) {
	const settings = "version: 1\nclusters: [{name: blue, groups: [{name: 'workers-*'}]}]\n"
	first, second := savedSettings(t, settings), savedSettings(t, settings+"name: two\n")
	output, err := run("", "validate", first, second)
	for _, want := range []string{
		first + `: warning: group "workers-*" is one group's exact name, and not a pattern`, second + " is valid.",
		second + ": warning: " + first + ` lists group "workers-*" too`,
	} {
		if err != nil || !strings.Contains(output, want) {
			t.Errorf("got %v, and no %q in\n%s", err, want, output)
		}
	}
	output, err = run("", "validate", savedSettings(t, settings+"mode: dry\n"), "../../lifeboat.yaml")
	if err == nil || !strings.Contains(err.Error(), `line 3: mode is "dry"`) ||
		output != "../../lifeboat.yaml is valid.\n" {
		t.Errorf("got %v\n%s", err, output)
	}
}

func TestReserveGoesByAGroupsOwnProfile(t *testing.T) {
	file := savedSettings(t, "version: 1\nclusters: [{name: blue, groups: [{name: large, reservationProfile: gke}]}]\n")
	size := []string{"reserve", "--cpus", "16", "--memory", "64Gi", "--config", file, "--group"}
	if output, err := run("", append(size, "large")...); err != nil || !strings.Contains(output, "The profile gke") {
		t.Errorf("got %v\n%s", err, output)
	}
	if _, err := run("", append(size, "lrage")...); err == nil || !strings.Contains(err.Error(), `no group "lrage"`) {
		t.Errorf("got %v", err)
	}
}
