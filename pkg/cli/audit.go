package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/lifeboat-k8s/lifeboat/internal/audit"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/notice"
	auditcommand "github.com/lifeboat-k8s/lifeboat/internal/command/audit"
	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

type auditFlags struct {
	connection
	configFile, failOn, output string
}

func newAudit() *cobra.Command {
	f := auditFlags{connection: newConnection()}
	command := &cobra.Command{
		Use:   "audit [-n NAMESPACE]",
		Short: "Say which workloads a drain would hurt, and what their owners can change",
		Long: `Say what would happen to each workload if any one of its nodes went, in a scale-in or on spot:

  safe     it keeps all its Ready pods
  dips     it has fewer for a while
  outage   it has none for a while
  blocks   a budget or an annotation holds a pod until the machine is about to go

It reads the whole cluster unless -n names a namespace. It needs only a kubeconfig, and writes nothing.`,
		Example: `  lifeboat audit
  lifeboat audit -n shop --fail-on outage`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              f.run,
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.configFile, "config", "", "take the timeouts from this lifeboat.yaml, and not the defaults")
	flags.StringVar(&f.failOn, "fail-on", "",
		"fail if a workload has this `verdict` or a worse one: dips, outage or blocks")
	flags.StringVarP(&f.output, "output", "o", "text", "text or json")
	f.AddFlags(flags)
	return command
}

func (f *auditFlags) run(command *cobra.Command, _ []string) (err error) {
	if _, err := watcherFor(command, f.output); err != nil {
		return err
	}
	failOn := plan.Verdict(slices.Index(plan.VerdictNames, strings.ToLower(strings.TrimSpace(f.failOn))))
	if command.Flags().Changed("fail-on") && failOn <= plan.Safe {
		return fmt.Errorf("--fail-on is %q: use dips, outage or blocks", f.failOn)
	}
	namespace := strings.TrimSpace(*f.Namespace)
	if command.Flags().Changed("namespace") && len(content.IsDNS1123Label(namespace)) > 0 {
		return fmt.Errorf("%q is not the name of a namespace", *f.Namespace)
	}
	settings := config.Default()
	if f.configFile != "" {
		if settings, err = config.Load(f.configFile); err != nil {
			return err
		}
	}
	client, host, err := f.connect(kube.DefaultQPS)
	if err != nil {
		return err
	}
	report, err := auditcommand.Run(command.Context(), client, namespace, audit.Times{
		ScaleIn: settings.ShortestDrainTimeout(), Spot: notice.SpotWarning, SurgeTimeout: settings.SurgeTimeout,
	})
	switch {
	case err != nil:
		return explain(err, host)
	case f.output == "json":
		err = writeJSON(command.OutOrStdout(), report)
	default:
		err = auditcommand.Write(command.OutOrStdout(), report)
	}
	switch {
	case err != nil || failOn <= plan.Safe:
		return err
	case namespace != "" && len(report.Workloads) == 0:
		// A mistyped name must not pass a check.
		return fmt.Errorf("namespace %s has no workload to check: is its name right?", namespace)
	case report.AtLeast(failOn) > 0:
		return fmt.Errorf("workloads whose verdict is %s or worse: %d", failOn, report.AtLeast(failOn))
	}
	return nil
}
