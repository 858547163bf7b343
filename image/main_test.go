package main

import (
	"archive/tar"
	"errors"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func TestPushedImageHoldsOnlyAProgramThatRuns(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New())
	defer server.Close()
	reference, err := name.ParseReference(server.Listener.Addr().String() + "/lifeboat:1")
	must(err)

	must(run(t.Context(), options{version: "1.2.3", architectures: runtime.GOARCH, push: reference.Name()}))

	image, err := remote.Image(reference)
	must(err)
	config, err := image.ConfigFile()
	must(err)
	program := filepath.Join(t.TempDir(), "lifeboat")
	for files := tar.NewReader(mutate.Extract(image)); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if must(err); path.Join("/", header.Name) == config.Config.Entrypoint[0] {
			content, err := io.ReadAll(files)
			must(errors.Join(err, os.WriteFile(program, content, header.FileInfo().Mode())))
		} else if header.Typeflag != tar.TypeDir {
			t.Errorf("it also holds %s", header.Name)
		}
	}
	output, err := exec.CommandContext(t.Context(), program, "--version").CombinedOutput()
	if err != nil || !strings.Contains(string(output), "lifeboat 1.2.3") || config.Config.User != "65532" {
		t.Errorf("it runs as %q, and says %s: %v", config.Config.User, output, err)
	}
}
