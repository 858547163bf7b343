package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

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

// unhookTimeout outlasts the launch hooks of others, which may hold an instance too.
const unhookTimeout = 15 * time.Minute

func newUnhook() *cobra.Command {
	return newSwitch(&cobra.Command{
		Use:   "unhook GROUP... | --all",
		Short: "Remove the launch hook from groups, and lose no instance that waits in it",
		Long: `Auto Scaling terminates the instances that wait in a launch hook when the hook is deleted, so the
stack never deletes lifeboat-launch. This command suspends each group's launches, lets the waiting
instances go on, deletes the hook, and resumes the launches. It needs the AWS SDK's usual variables.`,
	}, "every group that has the launch hook", func(s roll.Switch, ctx context.Context, names []string) error {
		ctx, cancel := context.WithTimeout(ctx, unhookTimeout)
		defer cancel()
		return s.Unhook(ctx, names)
	})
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
