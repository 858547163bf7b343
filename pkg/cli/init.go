package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/spf13/cobra"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/quota"
	"github.com/lifeboat-k8s/lifeboat/internal/command/discover"
	"github.com/lifeboat-k8s/lifeboat/internal/command/progress"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

type initFlags struct {
	connection
	path  string
	force bool
}

func newInit() *cobra.Command {
	f := initFlags{connection: newConnection()}
	command := &cobra.Command{
		Use:   "init [CLUSTER...]",
		Short: "Write a lifeboat.yaml from a cluster's Auto Scaling groups",
		Long: `Write a lifeboat.yaml, in observe mode, for the named clusters or else for the kubeconfig's.
It needs the AWS SDK's usual variables, and changes nothing but that file.`,
		Example:           "  lifeboat init\n  lifeboat init production staging --write -",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              f.run,
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.path, "write", topology.ConfigFile, "the file to write, or - for standard output")
	flags.BoolVar(&f.force, "force", false, "replace the file if it exists")
	f.AddFlags(flags)
	return command
}

func (f *initFlags) run(command *cobra.Command, names []string) error {
	if _, err := os.Lstat(f.path); err == nil && f.path != "-" && !f.force {
		return fmt.Errorf("%s exists: pass --force to replace it, or --write - to print the new one", f.path)
	}
	account, err := loadAccount(command.Context())
	if err != nil {
		return err
	}
	clusters, err := f.discover(command.Context(), fleet.New(account), names)
	if err != nil {
		return err
	}
	text, notes, err := discover.Draft(clusters, unreservedIn(command, account))
	for _, note := range notes {
		progress.PrintLine(command.ErrOrStderr(), note)
	}
	switch {
	case err != nil:
	case f.path == "-":
		_, err = command.OutOrStdout().Write(text)
	default:
		if err = replaceFile(f.path, text); err == nil {
			progress.PrintLine(command.OutOrStdout(), "Wrote "+f.path+", in observe mode.")
		}
	}
	return err
}

// unreservedIn is nil after a failure, since only the webhook depends on it.
func unreservedIn(command *cobra.Command, account aws.Config) *int {
	unreserved, err := quota.Unreserved(command.Context(), lambda.NewFromConfig(account))
	if err != nil {
		progress.PrintLine(command.ErrOrStderr(), fmt.Sprintf(
			"Left out webhookConcurrency, whose default may not fit the account: that needs the right %s: %v", quota.Right, err))
		return nil
	}
	return &unreserved
}

func (f *initFlags) discover(ctx context.Context, machines *fleet.Fleet, names []string) ([]discover.Cluster, error) {
	if len(names) == 0 {
		client, host, err := f.connect(kube.DefaultQPS)
		if err != nil {
			return nil, err
		}
		found, err := discover.ByNodes(ctx, machines, client)
		return []discover.Cluster{found}, explain(err, host)
	}
	var clusters []discover.Cluster
	for _, name := range names {
		name = strings.TrimSpace(name)
		if slices.ContainsFunc(clusters, func(c discover.Cluster) bool { return c.Name == name }) {
			continue
		}
		found, err := discover.ByName(ctx, machines, name)
		if err != nil {
			return nil, err
		}
		clusters = append(clusters, found)
	}
	return clusters, nil
}
