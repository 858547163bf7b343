package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
)

// watcherFor is where progress goes under --output.
func watcherFor(command *cobra.Command, output string) (io.Writer, error) {
	switch output {
	case "text":
		return command.OutOrStdout(), nil
	case "json":
		return command.ErrOrStderr(), nil
	}
	return nil, fmt.Errorf("--output is %q: use text or json", output)
}

// withTimeout applies --timeout.
func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc, error) {
	switch {
	case timeout < 0:
		return nil, nil, fmt.Errorf("--timeout is %s: use a positive duration, or 0 for none", timeout)
	case timeout == 0:
		return ctx, func() {}, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("timed out after %s", timeout))
	return ctx, cancel, nil
}

const ignoreWaitsUsage = "also move pods that ask to be waited for, as kubectl drain does"
