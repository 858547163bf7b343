package infra

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

const functionsPackage = "github.com/lifeboat-k8s/lifeboat/functions/"

// bundle writes a function's configuration into a folder and, if asked, its binary. It needs no Docker.
func bundle(folder string, props functionProps, compile bool) error {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	// Lambda runs as another user.
	err := os.WriteFile(filepath.Join(folder, topology.ConfigFile), props.settings.Text, 0o644)
	if err != nil || !compile {
		return err
	}
	build := exec.CommandContext(context.Background(), "go", "build",
		// Equal sources give an equal binary, so that a deployment changes only what has changed.
		"-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-tags=lambda.norpc",
		"-o", filepath.Join(folder, "bootstrap"), functionsPackage+props.stage.Function)
	build.Env = append(os.Environ(), "GOOS=linux",
		"GOARCH="+path.Base(*props.architecture.DockerPlatform()), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
}
