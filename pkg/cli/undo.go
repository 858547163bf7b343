package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/lifeboat-k8s/lifeboat/internal/command/drain"
)

func newUndo() *cobra.Command {
	var all bool
	var flags *clusterFlags
	command := &cobra.Command{
		Use:   "undo NODE... | --all",
		Short: "Settle the pods that a drain left released, and uncordon the nodes",
		Long: `Clean up after a drain that was killed. Each released pod is given back to its ReplicaSet or,
if its replacement is already Ready, evicted. Neither causes a dip. Then the node is uncordoned.
A NODE is a node's name, or the ID of its instance.

This does not stop a drain that is still running, which would cordon the node again.`,
		RunE: func(command *cobra.Command, args []string) error {
			names, err := nodeNames(args)
			if err != nil {
				return err
			}
			if all == (len(names) > 0) {
				return errors.New("either name the nodes, or pass --all")
			}
			return flags.withCluster(command, drain.Has(drain.Released), func(c drain.Command) (drain.Report, error) {
				report, err := c.Undo(command.Context(), names)
				if err == nil && len(report.Nodes) == 0 {
					c.Observer.Note("No node has lifeboat's marks. After a drain that ended, name its nodes or use kubectl uncordon.")
				}
				return report, err
			})
		},
	}
	command.Flags().BoolVar(&all, "all", false,
		"every node that a drain has labelled; one that was cordoned before its drain stays so")
	flags = addClusterFlags(command)
	return command
}
