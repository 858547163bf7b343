package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lifeboat-k8s/lifeboat/internal/command/progress"
	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

func newValidate() *cobra.Command {
	return &cobra.Command{
		Use:   "validate [FILE...]",
		Short: "Check a lifeboat.yaml, with no AWS account and no cluster",
		Long: `Check each file, or else lifeboat.yaml. A mistake fails the command, and a warning does not.
Give it the files of one account and region together, and it also warns of a group that two of them list.`,
		RunE: func(command *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				paths = []string{topology.ConfigFile}
			}
			return validate(paths, func(line string) { progress.PrintLine(command.OutOrStdout(), line) })
		},
	}
}

func validate(paths []string, say func(string)) error {
	type file struct {
		path string
		config.Config
	}
	var problems []error
	var earlier []file
	for _, path := range paths {
		settings, err := config.LoadForStack(path)
		if err != nil {
			problems = append(problems, err)
			continue
		}
		doubts := settings.Doubts()
		for _, other := range earlier {
			for _, group := range settings.SharedGroups(other.Config) {
				doubts = append(doubts, fmt.Sprintf("%s lists group %q too: in one account and region, both would drain it",
					other.path, group))
			}
		}
		for _, doubt := range doubts {
			say(path + ": warning: " + doubt)
		}
		say(path + " is valid.")
		earlier = append(earlier, file{path, settings})
	}
	return errors.Join(problems...)
}
