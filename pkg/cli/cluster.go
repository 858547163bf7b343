package cli

import (
	"errors"
	"fmt"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/lifeboat-k8s/lifeboat/internal/command/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/command/progress"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
)

// clusterFlags are those of the commands that work on a kubeconfig's cluster.
type clusterFlags struct {
	connection
	qps    float32
	output string
}

func addClusterFlags(command *cobra.Command) *clusterFlags {
	f := &clusterFlags{connection: newConnection()}
	flags := command.Flags()
	// Our own flags come first in the help, and kubectl's after them.
	flags.SortFlags = false
	flags.Float32Var(&f.qps, "qps", kube.DefaultQPS, "the most requests a second to send to the API server")
	flags.StringVarP(&f.output, "output", "o", "text",
		"text, or json for the result per pod; progress then goes to standard error")
	flags.Uint16VarP(&f.verbosity, "v", "v", 0, "as in kubectl: from `level` 6, log each request to standard error")
	f.AddFlags(flags)
	command.ValidArgsFunction = f.completeNodes()
	return f
}

// withCluster connects, shows the work's progress, and then its report with the pods for which left holds.
func (f *clusterFlags) withCluster(
	command *cobra.Command, left func(drain.Pod) bool, work func(drain.Command) (drain.Report, error),
) error {
	stdout := command.OutOrStdout()
	watcher, err := watcherFor(command, f.output)
	if err != nil {
		return err
	}
	// The comparison is false for NaN too.
	if inRange := f.qps > 0 && f.qps <= 1e6; !inRange {
		return fmt.Errorf("--qps is %v: use a positive number, up to a million", f.qps)
	}
	client, host, err := f.connect(f.qps)
	if err != nil {
		return err
	}
	// A reader that goes away, such as head, must not kill a drain with pods released.
	signal.Ignore(syscall.SIGPIPE)

	display := progress.New(watcher, f.verbosity == 0)
	report, err := work(drain.Command{Client: client, Observer: display})
	display.Close()
	err = explain(err, host)
	switch {
	case report.Nodes == nil:
	case f.output == "json":
		progress.WriteSummary(watcher, report, left)
		err = errors.Join(err, writeJSON(stdout, report))
	case report.DryRun:
		err = errors.Join(err, progress.WritePlan(stdout, report))
	default:
		progress.WriteSummary(stdout, report, left)
	}
	return err
}

// nodeNames also takes names as `kubectl get nodes -o name` prints them, and instances as `lifeboat roll` does.
func nodeNames(args []string) ([]string, error) {
	names, kinds := make([]string, len(args)), []string{"node", "nodes", "no", "instance"}
	for i, arg := range args {
		// A list that was saved on Windows ends each name with a carriage return.
		names[i] = strings.TrimSpace(arg)
		if kind, name, found := strings.Cut(names[i], "/"); found && slices.Contains(kinds, kind) {
			names[i] = name
		}
		if names[i] == "" || len(rest.IsValidPathSegmentName(names[i])) > 0 {
			return nil, fmt.Errorf("%q is not the name of a node", arg)
		}
	}
	return names, nil
}
