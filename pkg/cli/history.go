package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lifeboat-k8s/lifeboat/internal/command/doctor"
	"github.com/lifeboat-k8s/lifeboat/internal/command/history"
)

type historyFlags struct {
	connection
	workload, node, since, output string
}

func newHistory() *cobra.Command {
	f := historyFlags{connection: newConnection()}
	command := &cobra.Command{
		Use:   "history",
		Short: "Show drains, past and under way: what was done to each workload, why, and how long it was short of pods",
		Long: `Show the record of each drain of the functions, oldest first, and then those under way. The records
are in their logs. It needs the AWS SDK's usual variables, and changes nothing. Times are in UTC.` + servedHelp,
		Example: `  lifeboat history --workload shop/checkout
  lifeboat history --node i-0a1b2c3d4e5f60718 --since 30d`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              f.run,
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.workload, "workload", "", "only this `NAMESPACE/NAME`, or this NAME in any namespace")
	flags.StringVar(&f.node, "node", "", "only this node, by its name or its instance's ID")
	flags.StringVar(&f.since, "since", "7d", "only drains that ended within this `time`, such as 90m, 12h or 30d")
	flags.StringVarP(&f.output, "output", "o", "text", "text or json")
	f.AddFlags(flags)
	return command
}

func (f *historyFlags) run(command *cobra.Command, _ []string) error {
	_, outputErr := watcherFor(command, f.output)
	query, err := f.query(command.Flags().Changed, time.Now())
	if err := errors.Join(outputErr, err); err != nil {
		return err
	}
	switch report, err := f.find(command, query); {
	case err != nil:
		return err
	case f.output == "json":
		return writeJSON(command.OutOrStdout(), report)
	default:
		return history.Write(command.OutOrStdout(), report, query.Since)
	}
}

func (f *historyFlags) find(command *cobra.Command, query history.Query) (history.Report, error) {
	ctx := command.Context()
	if s, err := f.findServed(command); err != nil {
		return history.Report{}, err
	} else if s != nil {
		return history.FindServed(ctx, s.client, query)
	}
	account, err := loadAccount(ctx)
	if err != nil {
		return history.Report{}, err
	}
	groups, err := doctor.RecordLogGroups(ctx, account)
	if err != nil {
		return history.Report{}, err
	}
	return history.Find(ctx, account, groups, query)
}

func (f *historyFlags) query(isSet func(flag string) bool, now time.Time) (q history.Query, err error) {
	if q.Since, err = parseSince(strings.TrimSpace(f.since), now); err != nil {
		return q, err
	}
	if isSet("node") {
		names, err := nodeNames([]string{f.node})
		if err != nil {
			return q, err
		}
		q.Node = names[0]
	}
	parts := strings.Split(strings.TrimSpace(f.workload), "/")
	if q.Workload = parts[len(parts)-1]; len(parts) == 2 {
		q.Namespace = parts[0]
	}
	if isSet("workload") && (q.Workload == "" || len(parts) > 2) {
		return q, fmt.Errorf("--workload is %q: use NAMESPACE/NAME, or NAME", f.workload)
	}
	return q, nil
}

// parseSince takes days too, which Go's durations lack.
func parseSince(text string, now time.Time) (time.Time, error) {
	number, isDays := strings.CutSuffix(text, "d")
	if days, err := strconv.ParseUint(number, 10, 16); isDays && err == nil && days > 0 {
		return now.UTC().AddDate(0, 0, -int(days)), nil
	}
	if duration, err := time.ParseDuration(text); err == nil && duration > 0 {
		return now.Add(-duration), nil
	}
	return time.Time{}, fmt.Errorf("--since is %q: write a number and a unit, such as 90m, 12h or 30d", text)
}
