package cli

import (
	"log/slog"

	"github.com/aws/aws-lambda-go/events"
	"github.com/spf13/cobra"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/notice"
	"github.com/lifeboat-k8s/lifeboat/pkg/app"
)

func newReplay() *cobra.Command {
	var configFile string
	var dryRun bool
	command := &cobra.Command{
		Use:   "replay FILE...",
		Short: "Run the handlers here until the events are dealt with",
		Long: `Run the handlers here until the events are dealt with. Without --dry-run it really drains
nodes, detaches spot instances and completes lifecycle actions. It needs only KUBECONFIG and
the AWS SDK's variables.

Without --config, only instances with the tag lifeboat:managed=true are touched.`,
		Args: needsFiles,
		RunE: func(command *cobra.Command, paths []string) error {
			var event events.SQSEvent
			for _, path := range paths {
				body, err := readText(path, command.InOrStdin(), notice.MaxSize)
				if err != nil {
					return err
				}
				event.Records = append(event.Records, events.SQSMessage{MessageId: path, Body: string(body)})
			}
			account, err := loadAccount(command.Context())
			if err != nil {
				return err
			}
			log := slog.New(slog.NewTextHandler(command.ErrOrStderr(), nil))
			return app.Replay(command.Context(),
				app.Options{ConfigFile: configFile, AWS: account, DryRun: dryRun, Log: log}, event)
		},
	}
	command.Flags().StringVar(&configFile, "config", "", "a lifeboat.yaml, for its groups and timeouts")
	command.Flags().BoolVar(&dryRun, "dry-run", false,
		"log what would be done, however old the events are, and write nothing")
	return command
}
