// Package cli is the lifeboat command.
package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Main runs the command that the process's arguments name, and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second Ctrl-C ends the process, even while it waits for standard input.
	context.AfterFunc(ctx, stop)
	if newRoot().ExecuteContext(ctx) != nil {
		return 1
	}
	return 0
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:          "lifeboat",
		Short:        "Drain Kubernetes nodes, starting each pod's replacement before evicting it",
		SilenceUsage: true,
	}
	root.SetErrPrefix("lifeboat:")
	root.AddCommand(newInspect(), newReplay(), newRBAC())
	return root
}
