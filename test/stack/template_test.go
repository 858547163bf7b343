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
	"strings"
	"testing"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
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
	Type, DeletionPolicy string
	DependsOn            []string
	Properties           json.RawMessage
	Metadata             struct {
		Asset string          `json:"aws:asset:path"`
		Nag   json.RawMessage `json:"cdk_nag"`
	}
}

const configFile = "testdata/lifeboat.yaml"

type stack struct {
	Resources map[string]resource
	text      []byte
}

// only keeps the resources whose logical IDs begin so.
func (s stack) only(prefix string) stack {
	s.Resources = maps.Clone(s.Resources)
	maps.DeleteFunc(s.Resources, func(id string, _ resource) bool { return !strings.HasPrefix(id, prefix) })
	return s
}

var (
	assembly string
	template stack
	// withoutCode is an environment in which the functions' mains are empty. Compiling the real ones for
	// a second processor would take minutes, and the end-to-end tests run those that are built for this one.
	withoutCode []string
)

func emptyTheFunctions(folder string) error {
	root, err := lab.Root()
	if err != nil {
		return err
	}
	replace := map[string]string{}
	for _, function := range []string{"dispatch", "drain", "launch", "sweep", "webhook"} {
		replace[filepath.Join(root, "functions", function, "main.go")] = filepath.Join(root,
			"test", "stack", "testdata", "empty.go")
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	if err != nil {
		return err
	}
	path := filepath.Join(folder, "overlay.json")
	withoutCode = append(os.Environ(), "MAKEFLAGS=", "GOFLAGS="+os.Getenv("GOFLAGS")+" -overlay="+path)
	return os.WriteFile(path, overlay, 0o600)
}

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
	if err := emptyTheFunctions(assembly); err != nil {
		return err
	}
	if output, err := synth(context.Background(), filepath.Join("test/stack", configFile), assembly); err != nil {
		return fmt.Errorf("make synth: %w\n%s", err, output)
	}
	if template.text, err = os.ReadFile(templateFile()); err != nil {
		return err
	}
	if err := json.Unmarshal(template.text, &template); err != nil {
		return err
	}
	m.Run()
	return nil
}

func synth(ctx context.Context, config, out string) ([]byte, error) {
	command := exec.CommandContext(ctx, "sh", "-c", `umask 027 && make -C ../.. synth CONFIG="$0" OUT="$1"`, config, out)
	command.Env = withoutCode
	return command.CombinedOutput()
}

func templateFile() string { return filepath.Join(assembly, "Lifeboat.template.json") }

// all decodes the properties of each resource of a type, by logical ID.
func all[P any](t *testing.T, kind string, count int) map[string]P {
	t.Helper()
	return allIn[P](t, template, kind, count)
}

func allIn[P any](t *testing.T, s stack, kind string, count int) map[string]P {
	t.Helper()
	found := map[string]P{}
	for id, r := range s.Resources {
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
