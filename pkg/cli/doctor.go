package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/lifeboat-k8s/lifeboat/internal/command/doctor"
	"github.com/lifeboat-k8s/lifeboat/internal/command/progress"
	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// doctorTimeout outlasts the hooks of a few hundred groups.
const doctorTimeout = 2 * time.Minute

func newDoctor() *cobra.Command {
	var configFile, installation, output string
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check an installation, and say how to fix what is wrong",
		Long: `Check each installation's rules, queues and dead letters, and its groups' hooks and tags. Then check from
inside Lambda that each cluster can be reached, that lifeboat has its rights there, and that no other
drainer runs. It needs the AWS SDK's usual variables, and changes nothing.
Where no stack answers, it goes by the local lifeboat.yaml and kubeconfig.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			if _, err := watcherFor(command, output); err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(command.Context(), doctorTimeout)
			defer cancel()
			d, err := prepareDoctor(ctx, configFile)
			if err != nil {
				return err
			}
			if command.Flags().Changed("installation") {
				d.Only = new(topology.Installation(strings.TrimSpace(installation)))
			} else if d.Compare {
				d.Only = new(topology.InstallationOf(d.Local))
			}
			report := d.Examine(ctx)
			if output == "json" {
				err = writeJSON(command.OutOrStdout(), report)
			} else {
				err = progress.WriteFindings(command.OutOrStdout(), report)
			}
			if failed := report.Count(doctor.Failed); failed > 0 {
				return errors.Join(err, fmt.Errorf("%d of %d checks failed", failed, len(report.Checks)))
			}
			return err
		},
	}
	command.Flags().StringVar(&configFile, "config", "",
		"check only this lifeboat.yaml's installation, and that it was deployed with the file")
	command.Flags().StringVar(&installation, "installation", "", "check only the installation of this `name`")
	command.MarkFlagsMutuallyExclusive("config", "installation")
	command.Flags().StringVarP(&output, "output", "o", "text", "text or json")
	return command
}

func prepareDoctor(ctx context.Context, configFile string) (d doctor.Doctor, err error) {
	if d.Compare = configFile != ""; d.Compare {
		d.Local, err = config.Load(configFile)
	} else if d.Local, err = config.Load(topology.ConfigFile); errors.Is(err, fs.ErrNotExist) {
		d.Local, err = config.Default(), nil
	}
	if err != nil {
		return d, err
	}
	silenceClientLog()
	d.Locate = func(ctx context.Context, name string) (*rest.Config, error) {
		locate, err := kube.Kubeconfig(d.Local.Clusters)
		if err != nil {
			return nil, err
		}
		found, err := locate(ctx, name)
		if err == nil {
			found.Impersonate = rest.ImpersonationConfig{UserName: "lifeboat-doctor", Groups: []string{topology.KubernetesGroup}}
		}
		return found, err
	}
	d.AWS, err = loadAccount(ctx)
	return d, err
}
