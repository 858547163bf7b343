package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by the linker, in `make dist`.
var version string

// A build is version's JSON output.
type build struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func thisBuild() build {
	b := build{Version: version, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	// `go install` records the module's version.
	if info, ok := debug.ReadBuildInfo(); ok {
		b.Version = cmp.Or(b.Version, info.Main.Version)
	}
	return b
}

func newVersion() *cobra.Command {
	var output string
	command := &cobra.Command{
		Use:               "version",
		Short:             "Print the version",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			b := thisBuild()
			_, err := watcherFor(command, output)
			switch {
			case err != nil:
			case output == "json":
				err = writeJSON(command.OutOrStdout(), b)
			default:
				_, err = fmt.Fprintf(command.OutOrStdout(), "lifeboat %s (%s, %s)\n", b.Version, b.Go, b.Platform)
			}
			return err
		},
	}
	command.Flags().StringVarP(&output, "output", "o", "text", "text or json")
	return command
}
