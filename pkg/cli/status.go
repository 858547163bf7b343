package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/command/progress"
	"github.com/lifeboat-k8s/lifeboat/internal/command/status"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
)

// accountTimeout keeps a search for credentials from holding back what the cluster has said.
const accountTimeout = 10 * time.Second

func newStatus() *cobra.Command {
	var output string
	connection := newConnection()
	command := &cobra.Command{
		Use:   "status",
		Short: "Show each drain under way, its deadline, and which pod waits for what",
		Long: `Show the drains under way in the kubeconfig's cluster. With the AWS SDK's usual variables it also
shows the region's replacements and paused groups. It changes nothing.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			if _, err := watcherFor(command, output); err != nil {
				return err
			}
			client, host, err := connection.connect(kube.DefaultQPS)
			if err != nil {
				return err
			}
			var report status.Report
			if report.Drains, err = status.Drains(command.Context(), client); err != nil {
				return explain(err, host)
			}
			if report.Account, err = readAccount(command.Context()); err != nil && !errors.Is(err, errNoRegion) {
				progress.PrintLine(command.ErrOrStderr(), "Replacements and pauses are not shown: "+err.Error())
			}
			if output == "json" {
				return writeJSON(command.OutOrStdout(), report)
			}
			return progress.WriteStatus(command.OutOrStdout(), report, time.Now())
		},
	}
	command.Flags().SortFlags = false
	command.Flags().StringVarP(&output, "output", "o", "text", "text or json")
	connection.AddFlags(command.Flags())
	return command
}

func readAccount(ctx context.Context) (*status.Account, error) {
	ctx, cancel := context.WithTimeout(ctx, accountTimeout)
	defer cancel()
	account, err := loadAccount(ctx)
	if err != nil {
		return nil, err
	}
	return status.ReadAccount(ctx, fleet.New(account))
}
