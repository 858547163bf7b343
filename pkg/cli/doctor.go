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

type doctorFlags struct {
	connection
	configFile, installation, output string
}

func newDoctor() *cobra.Command {
	f := doctorFlags{connection: newConnection()}
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check an installation, and say how to fix what is wrong",
		Long: `Check each installation's rules, queues and dead letters, and its groups' hooks and tags. Then check from
inside Lambda that each cluster can be reached, that lifeboat has its rights there, and that no other
drainer runs. It needs the AWS SDK's usual variables, and changes nothing.
Where no stack answers, it goes by the local lifeboat.yaml and kubeconfig.` + servedHelp,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              f.run,
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.configFile, "config", "",
		"check only this lifeboat.yaml's installation, and that it was deployed with the file")
	flags.StringVar(&f.installation, "installation", "", "check only the installation of this `name`")
	flags.StringVarP(&f.output, "output", "o", "text", "text or json")
	f.AddFlags(flags)
	command.MarkFlagsMutuallyExclusive("config", "installation", "kubeconfig")
	command.MarkFlagsMutuallyExclusive("config", "installation", "context")
	return command
}

func (f *doctorFlags) run(command *cobra.Command, _ []string) error {
	if _, err := watcherFor(command, f.output); err != nil {
		return err
	}
	report, err := f.examine(command)
	if err != nil {
		return err
	}
	if f.output == "json" {
		err = writeJSON(command.OutOrStdout(), report)
	} else {
		err = progress.WriteFindings(command.OutOrStdout(), report)
	}
	if failed := report.Count(doctor.Failed); failed > 0 {
		return errors.Join(err, fmt.Errorf("%d of %d checks failed", failed, len(report.Checks)))
	}
	return err
}

func (f *doctorFlags) examine(command *cobra.Command) (doctor.Report, error) {
	ctx, cancel := context.WithTimeout(command.Context(), doctorTimeout)
	defer cancel()
	isNamed := command.Flags().Changed("installation")
	if !isNamed && f.configFile == "" {
		if s, err := f.findServed(command); err != nil {
			return doctor.Report{}, err
		} else if s != nil {
			return doctor.ExamineServe(ctx, s.client, s.pods), nil
		}
	}
	d, err := prepareDoctor(ctx, f.configFile)
	if err != nil {
		return doctor.Report{}, err
	}
	if isNamed {
		d.Only = new(topology.Installation(strings.TrimSpace(f.installation)))
	} else if d.Compare {
		d.Only = new(topology.InstallationOf(d.Local))
	}
	return d.Examine(ctx), nil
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
