package stack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

const functionsPackage = "github.com/lifeboat-k8s/lifeboat/functions/"

// Binary is the name under which Lambda looks for a function's program.
const Binary = "bootstrap"

// asset is a folder with a function's configuration and its binary. It needs no Docker.
func asset(
	scope constructs.Construct, function string, architecture awslambda.Architecture, settings []byte,
) (awslambda.Code, error) {
	// The folder outlives the app, for `cdk synth --no-staging` points the template at it.
	folder := filepath.Join(*awscdk.Stage_Of(scope).Outdir(), "build", *scope.Node().Addr(), function)
	file := filepath.Join(folder, topology.ConfigFile)
	// Lambda runs as another user, so the modes must not follow the umask.
	err := errors.Join(os.MkdirAll(folder, 0o755), os.WriteFile(file, settings, 0o644), os.Chmod(file, 0o644))
	// The command line needs no code to list or destroy stacks.
	if err == nil && *awscdk.Stack_Of(scope).BundlingRequired() {
		err = Compile(folder, function, architecture)
	}
	if err != nil {
		return nil, err
	}
	return awslambda.Code_FromAsset(&folder, nil), nil
}

// Compile writes a function's Binary into a folder.
func Compile(folder, function string, architecture awslambda.Architecture) error {
	binary := filepath.Join(folder, Binary)
	build := exec.CommandContext(context.Background(), "go", "build",
		// Equal sources give an equal binary, so that a deployment changes only what has changed.
		"-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-tags=lambda.norpc", "-o", binary, functionsPackage+function)
	build.Env = append(os.Environ(), "GOOS=linux", "GOARCH="+path.Base(*architecture.DockerPlatform()), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return os.Chmod(binary, 0o755)
}

// ArchitectureNamed takes Go's name or Lambda's, and nothing for arm64.
func ArchitectureNamed(name string) (awslambda.Architecture, error) {
	switch name {
	case "", "arm64":
		return awslambda.Architecture_ARM_64(), nil
	case "amd64", "x86_64":
		return awslambda.Architecture_X86_64(), nil
	}
	return nil, fmt.Errorf("architecture is %q: use arm64 or amd64", name)
}
