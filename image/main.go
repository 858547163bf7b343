// Command image is `make image`. It builds lifeboat's image with ko and no Docker. It uses ko as a library,
// because ko's command can only start from a base that it pulls.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/ko/pkg/build"
	"github.com/google/ko/pkg/publish"
)

const module = "github.com/lifeboat-k8s/lifeboat"

type options struct{ version, architectures, layout, push string }

func main() {
	var o options
	flag.StringVar(&o.version, "version", "unknown", "what `lifeboat version` prints")
	flag.StringVar(&o.architectures, "architectures", "amd64 arm64", "the processors to build for")
	flag.StringVar(&o.layout, "layout", "", "writes the image into this `folder`, as an OCI layout")
	flag.StringVar(&o.push, "push", "", "pushes it under this `name` instead, with the logins in ~/.docker/config.json")
	flag.Parse()
	if err := run(context.Background(), o); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, o options) error {
	var target name.Reference
	var err error
	if o.push != "" {
		if target, err = name.ParseReference(o.push, name.StrictValidation); err != nil {
			return fmt.Errorf("write the image's name as REGISTRY/REPOSITORY:TAG: %w", err)
		}
	} else if o.layout == "" {
		return errors.New("pass -layout or -push")
	}
	image, err := buildImage(ctx, o)
	if err != nil {
		return err
	}
	if target == nil {
		_, err = publish.NewLayout(o.layout).Publish(ctx, image, "lifeboat")
		return err
	}
	return remote.Push(target, image, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
}

func buildImage(ctx context.Context, o options) (build.Result, error) {
	const program = module + "/cmd/lifeboat"
	base, err := emptyBase(strings.Fields(o.architectures))
	if err != nil {
		return nil, err
	}
	builder, err := build.NewGo(ctx, "..",
		build.WithBaseImages(func(context.Context, string) (name.Reference, build.Result, error) {
			return name.MustParseReference("scratch"), base, nil
		}),
		build.WithConfig(map[string]build.Config{
			program: {Ldflags: []string{"-s", "-w", "-X", module + "/pkg/cli.version=" + o.version}},
		}),
		build.WithPlatforms("all"), build.WithTrimpath(true), build.WithDisabledSBOM(), build.WithUser("65532"))
	if err != nil {
		return nil, err
	}
	return builder.Build(ctx, build.StrictScheme+program)
}

// emptyBase is enough, since the binary is static, and a pod is given the certificate of its API server.
func emptyBase(architectures []string) (v1.ImageIndex, error) {
	index := v1.ImageIndex(empty.Index)
	for _, architecture := range architectures {
		config := &v1.ConfigFile{OS: "linux", Architecture: architecture, RootFS: v1.RootFS{Type: "layers"}}
		blank := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
		image, err := mutate.ConfigFile(blank, config)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index,
			mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	return index, nil
}
