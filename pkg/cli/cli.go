// Package cli is the lifeboat command.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/lifeboat-k8s/lifeboat/internal/printable"
)

// Main runs the command that the process's arguments name, and returns its exit status.
func Main() int {
	endings := []os.Signal{os.Interrupt, syscall.SIGTERM}
	// A drain must settle its pods when its terminal goes away, but carry on under nohup.
	if !signal.Ignored(syscall.SIGHUP) {
		endings = append(endings, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), endings...)
	defer stop()
	// A second Ctrl-C ends the process, even while it waits for standard input.
	context.AfterFunc(ctx, stop)
	if err := newRoot().ExecuteContext(ctx); err != nil {
		// An error can quote a cluster, or a file.
		for line := range strings.Lines("lifeboat: " + err.Error()) {
			fmt.Fprintln(os.Stderr, printable.Text(strings.TrimSuffix(line, "\n")))
		}
		return 1
	}
	return 0
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "lifeboat",
		Short:         "Drain Kubernetes nodes, starting each pod's replacement before evicting it",
		Version:       thisBuild().Version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl lifeboat"}
	}
	root.SetVersionTemplate("lifeboat {{.Version}}\n")
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"On any cluster:", []*cobra.Command{newAudit(), newDrain(), newUndo(), newServe(), newReserve()}},
		{"To install on AWS:", []*cobra.Command{newInit(), newValidate(), newRBAC(), newDoctor(), newUnhook()}},
		{"To operate:", []*cobra.Command{
			newStatus(), newHistory(), newPause(), newResume(), newRoll(), newInspect(), newReplay(),
		}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(newVersion())
	return root
}
