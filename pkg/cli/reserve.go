package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
)

// reserveFlags keep sizes as they were typed, so that a mistake gets our words.
type reserveFlags struct {
	connection
	flags                               *pflag.FlagSet
	cpus, memory, maxPods, instanceType string
	local, check                        bool
	profile, configFile, cluster, group string
	kubeletConfig, selector             string
	output, write                       string
}

func newReserve() *cobra.Command {
	f := reserveFlags{connection: newConnection()}
	command := &cobra.Command{
		Use:   "reserve (--cpus N --memory SIZE | --instance-type TYPE | --local | --check)",
		Short: "Work out what a node should reserve for its own daemons, or check a cluster's nodes",
		Example: `  lifeboat reserve --cpus 16 --memory 64Gi --profile gke
  lifeboat reserve --instance-type m5.4xlarge --profile eks -o json
  lifeboat reserve --local -o kubelet --write /etc/kubernetes/kubelet.conf.d/50-lifeboat.conf
  lifeboat reserve --check --config lifeboat.yaml`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("%q belongs to no flag: if it is a size's unit, leave out the space before it, or quote the size",
					args[0])
			}
			return nil
		},
		RunE: f.run,
	}
	f.flags = command.Flags()
	f.flags.SortFlags = false
	f.flags.StringVar(&f.cpus, "cpus", "", "the machine's vCPUs")
	f.flags.StringVar(&f.memory, "memory", "", "the machine's memory, such as 16Gi")
	f.flags.StringVar(&f.instanceType, "instance-type", "", "ask EC2 for the size of this type")
	f.flags.BoolVar(&f.local, "local", false, "measure this machine, with no AWS call")
	f.flags.BoolVar(&f.check, "check", false,
		"compare a cluster's nodes with the profile, and fail if any reserves too little")
	f.flags.StringVar(&f.maxPods, "max-pods", "",
		"the limit on pods; by default the instance type's or the node's, else 110")
	f.flags.StringVar(&f.profile, "profile", "",
		"openshift (the default), openshift-4.20, gke, eks, aks, static, or one from --config")
	f.flags.StringVar(&f.configFile, "config", "", "a lifeboat.yaml, for its cluster's settings and its own profiles")
	f.flags.StringVar(&f.cluster, "cluster", "", "which of that file's clusters, if it has several")
	f.flags.StringVar(&f.group, "group", "", "which of that file's groups, for a profile of the group's own")
	f.flags.StringVar(&f.kubeletConfig, "kubelet-config", "",
		"the kubelet's configuration `file`, read with the drop-ins in FILE.d, for its maxPods and what it reserves")
	f.flags.StringVarP(&f.output, "output", "o", "table",
		"table, json, env, kubelet (a drop-in), nodeadm (a NodeConfig) or bottlerocket (TOML)")
	f.flags.StringVar(&f.write, "write", "", "replace this file atomically, instead of printing")
	f.flags.StringVarP(&f.selector, "selector", "l", "", "check only the nodes with these labels")
	// Here --cluster is lifeboat.yaml's, and not the kubeconfig's.
	f.ClusterName = nil
	f.AddFlags(f.flags)
	return command
}

func (f *reserveFlags) run(command *cobra.Command, _ []string) error {
	if err := f.checkCombination(); err != nil {
		return err
	}
	policy, err := f.policy()
	if err != nil {
		return err
	}
	if f.check {
		return f.checkNodes(command, policy)
	}
	format, err := f.format()
	if err != nil {
		return err
	}
	sized, err := f.size(command, policy)
	if err != nil {
		return err
	}
	text, err := format(sized)
	if err != nil {
		return err
	}
	if f.flags.Changed("write") {
		return replaceFile(f.write, text)
	}
	_, err = command.OutOrStdout().Write(text)
	return err
}

func (f *reserveFlags) checkCombination() error {
	given := f.flags.Changed
	sources := 0
	for _, chosen := range []bool{given("cpus") || given("memory"), given("instance-type"), f.local, f.check} {
		if chosen {
			sources++
		}
	}
	switch {
	case sources != 1:
		return errors.New("pass exactly one of: --cpus with --memory, --instance-type, --local, --check")
	case given("cpus") != given("memory"):
		return errors.New("--cpus and --memory go together: pass both")
	case f.check && (given("write") || given("kubelet-config")):
		return errors.New("--check takes neither --write nor --kubelet-config")
	case given("selector") && !f.check:
		return errors.New("--selector is for --check")
	case given("group") && (!given("config") || given("cluster")):
		return errors.New("--group names a group of lifeboat.yaml, so it needs --config, and no --cluster")
	case given("cluster") && !given("config"):
		return errors.New("--cluster names a cluster of lifeboat.yaml, " +
			"so it needs --config; for the kubeconfig's, use --context")
	}
	return nil
}

// policy is the configured cluster's, with the flags on top.
func (f *reserveFlags) policy() (policy reserve.Policy, err error) {
	settings := config.Default()
	if f.flags.Changed("config") {
		if settings, err = config.Load(f.configFile); err != nil {
			return policy, err
		}
	}
	if policy, err = f.clusterPolicy(settings); err != nil {
		return policy, err
	}
	return policy, errors.Join(
		parseFlag(f.flags, "profile", &policy.Profile, func(name string) (reserve.Profile, error) {
			return reserve.Find(name, settings.Profiles)
		}),
		parseFlag(f.flags, "max-pods", &policy.MaxPods, reserve.ParsePods),
	)
}

func (f *reserveFlags) clusterPolicy(settings config.Config) (reserve.Policy, error) {
	if f.flags.Changed("group") {
		cluster, isListed := settings.ClusterOf(groupName(f.group))
		if !isListed {
			return reserve.Policy{}, fmt.Errorf("%s lists no group %q", f.configFile, f.group)
		}
		return settings.Cluster(cluster).ReservationsOf(groupName(f.group)), nil
	}
	var names []string
	for _, c := range settings.Clusters {
		if c.Name == f.cluster || f.cluster == "" && len(settings.Clusters) == 1 {
			return c.Reservations, nil
		}
		names = append(names, c.Name)
	}
	if names == nil || f.cluster == "" && f.flags.Changed("profile") {
		return settings.Cluster("").Reservations, nil
	}
	return reserve.Policy{}, fmt.Errorf("pass --cluster with one of the clusters in %s: %s",
		f.configFile, strings.Join(names, ", "))
}

// parseFlag leaves the target alone if the flag was not given.
func parseFlag[T any](flags *pflag.FlagSet, name string, target *T, parse func(string) (T, error)) error {
	if !flags.Changed(name) {
		return nil
	}
	text := flags.Lookup(name).Value.String()
	value, err := parse(text)
	if err != nil {
		return fmt.Errorf("--%s is %.80q: %w", name, text, err)
	}
	*target = value
	return nil
}
