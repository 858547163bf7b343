// Package stack tests what `make synth` writes, for the settings that no lab can show.
package stack

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

type reference struct {
	Ref    string
	GetAtt []string `json:"Fn::GetAtt"`
}

// id is the logical ID that a reference points at.
func (r reference) id() string {
	if len(r.GetAtt) > 0 {
		return r.GetAtt[0]
	}
	return r.Ref
}

type resource struct {
	Type       string
	DependsOn  []string
	Properties json.RawMessage
	Metadata   struct {
		Asset string `json:"aws:asset:path"`
	}
}

const configFile = "testdata/lifeboat.yaml"

var (
	assembly string
	template struct{ Resources map[string]resource }
)

func TestMain(m *testing.M) {
	if err := withTemplate(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withTemplate(m *testing.M) (err error) {
	if assembly, err = os.MkdirTemp("", "lifeboat-stack-"); err != nil {
		return err
	}
	defer os.RemoveAll(assembly)
	if output, err := synth(context.Background(), filepath.Join("test/stack", configFile), assembly); err != nil {
		return fmt.Errorf("make synth: %w\n%s", err, output)
	}
	data, err := os.ReadFile(templateFile())
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, &template); err != nil {
		return err
	}
	m.Run()
	return nil
}

func synth(ctx context.Context, config, out string) ([]byte, error) {
	return exec.CommandContext(ctx, "make", "-C", "../..", "synth", "CONFIG="+config, "OUT="+out).CombinedOutput()
}

func templateFile() string { return filepath.Join(assembly, "Lifeboat.template.json") }

// all decodes the properties of each resource of a type, by logical ID.
func all[P any](t *testing.T, kind string, count int) map[string]P {
	t.Helper()
	found := map[string]P{}
	for id, r := range template.Resources {
		if r.Type == kind {
			var properties P
			if err := json.Unmarshal(r.Properties, &properties); err != nil {
				t.Fatalf("%s: %v", id, err)
			}
			found[id] = properties
		}
	}
	if len(found) != count {
		t.Fatalf("%s: got %v, want %d", kind, slices.Sorted(maps.Keys(found)), count)
	}
	return found
}
