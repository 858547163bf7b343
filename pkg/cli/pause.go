package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/command/progress"
	"github.com/lifeboat-k8s/lifeboat/internal/command/roll"
)

func newPause() *cobra.Command {
	return newSwitch(&cobra.Command{
		Use:   "pause GROUP... | --all",
		Short: "Emergency stop: release, evict and detach nothing more in these groups",
		Long: `Tag Auto Scaling groups so that the functions release, evict and detach nothing more there,
from their next invocation on, which is within about 10 s. It needs the AWS SDK's usual variables.

Heartbeats and deadlines go on: where a machine goes regardless, its pods are still deleted in time
for their grace periods. A lifeboat drain that someone runs by hand is not stopped.`,
	}, "every group that has lifeboat's hook or tag", roll.Switch.Pause)
}

func newResume() *cobra.Command {
	return newSwitch(&cobra.Command{Use: "resume GROUP... | --all", Short: "End a pause"},
		"every paused group", roll.Switch.Resume)
}

func newSwitch(
	command *cobra.Command, allMeans string, set func(roll.Switch, context.Context, []string) error,
) *cobra.Command {
	all := command.Flags().Bool("all", false, allMeans)
	command.ValidArgsFunction = completeGroups
	command.RunE = func(command *cobra.Command, args []string) error {
		names := make([]string, len(args))
		for i, arg := range args {
			names[i] = groupName(arg)
		}
		if *all == (len(names) > 0) || slices.Contains(names, "") {
			return errors.New("either name the Auto Scaling groups, or pass --all")
		}
		account, err := loadAccount(command.Context())
		if err != nil {
			return err
		}
		return set(roll.Switch{Fleet: fleet.New(account), Note: func(text string) {
			progress.PrintLine(command.OutOrStdout(), text)
		}}, command.Context(), names)
	}
	return command
}

// groupName drops the carriage return that ends a name from a file that was saved on Windows.
func groupName(arg string) string { return strings.TrimSuffix(arg, "\r") }
