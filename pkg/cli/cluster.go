package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/lifeboat-k8s/lifeboat/pkg/internal/cluster"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/manual"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/progress"
)

// clusterFlags are those of the commands that work on a kubeconfig's cluster.
type clusterFlags struct {
	connection *genericclioptions.ConfigFlags
	qps        float32
	output     string
}

func addClusterFlags(command *cobra.Command) *clusterFlags {
	f := &clusterFlags{connection: genericclioptions.NewConfigFlags(true)}
	flags := command.Flags()
	// Our own flags come first in the help, and kubectl's after them.
	flags.SortFlags = false
	flags.Float32Var(&f.qps, "qps", cluster.DefaultQPS, "the most requests a second to send to the API server")
	flags.StringVarP(&f.output, "output", "o", "text", "text, or json for the result per pod; progress then goes to standard error")
	f.connection.AddFlags(flags)
	return f
}

// withCluster connects, shows the work's progress, and then its report with the pods for which left holds.
func (f *clusterFlags) withCluster(command *cobra.Command, left func(manual.Pod) bool, work func(manual.Command) (manual.Report, error)) error {
	stdout := command.OutOrStdout()
	watcher := stdout
	if f.output == "json" {
		watcher = command.ErrOrStderr()
	} else if f.output != "text" {
		return fmt.Errorf("--output is %q: use text or json", f.output)
	}
	// The comparison is false for NaN too.
	if inRange := f.qps > 0 && f.qps <= 1e6; !inRange {
		return fmt.Errorf("--qps is %v: use a positive number, up to a million", f.qps)
	}
	config, err := f.restConfig()
	if err != nil {
		return err
	}
	client, err := cluster.NewClient(config, f.qps)
	if err != nil {
		return err
	}
	// A reader that goes away, such as head, must not kill a drain with pods released.
	signal.Ignore(syscall.SIGPIPE)
	// client-go's own log would tear the display, and its errors reach us anyway.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))

	display := progress.New(watcher)
	report, err := work(manual.Command{Client: client, Observer: display})
	display.Close()
	err = explain(err, config.Host)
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

func (f *clusterFlags) restConfig() (*rest.Config, error) {
	config, err := f.connection.ToRESTConfig()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	// With nothing configured kubectl tries localhost:8080, and its error hides the cause.
	if config.Host == clientcmd.ClusterDefaults.Server && *f.connection.APIServer == "" {
		file, err := f.connection.ToRawKubeConfigLoader().RawConfig()
		for _, named := range file.Clusters {
			if named.Server == config.Host {
				return config, err
			}
		}
		return nil, errors.New("no cluster is configured: set KUBECONFIG to a kubeconfig with a current context, or pass --kubeconfig or --context")
	}
	return config, nil
}

// explain names the cause of the errors that the first request can meet.
func explain(err error, host string) error {
	if transport, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("cannot reach the cluster at %s: %w", host, transport.Err)
	}
	if apierrors.IsUnauthorized(err) {
		return fmt.Errorf("the cluster at %s does not accept your credentials (Unauthorized): sign in again", host)
	}
	return err
}

// nodeNames also takes names as `kubectl get nodes -o name` prints them.
func nodeNames(args []string) ([]string, error) {
	names := make([]string, len(args))
	for i, arg := range args {
		// A list that was saved on Windows ends each name with a carriage return.
		names[i] = strings.TrimSpace(arg)
		if kind, name, found := strings.Cut(names[i], "/"); found && slices.Contains([]string{"node", "nodes", "no"}, kind) {
			names[i] = name
		}
		if names[i] == "" || len(rest.IsValidPathSegmentName(names[i])) > 0 {
			return nil, fmt.Errorf("%q is not the name of a node", arg)
		}
	}
	return names, nil
}
