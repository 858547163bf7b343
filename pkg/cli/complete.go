package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
)

// completionTimeout is how long a shell may hang on the tab key.
const completionTimeout = 5 * time.Second

func completing(list func(context.Context) ([]string, error)) cobra.CompletionFunc {
	return func(command *cobra.Command, given []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		// A shell has no place for the error, which the command itself will give.
		names, _ := list(ctx)
		return slices.DeleteFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, typed) || slices.Contains(given, name)
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

var completeGroups = completing(func(ctx context.Context) ([]string, error) {
	account, err := loadAccount(ctx)
	if err != nil {
		return nil, err
	}
	groups, err := fleet.New(account).AllGroups(ctx)
	return slices.Sorted(maps.Keys(groups)), err
})

func (c connection) completeNodes() cobra.CompletionFunc {
	return completing(func(ctx context.Context) (names []string, _ error) {
		client, _, err := c.connect(kube.DefaultQPS)
		if err == nil {
			err = client.EachNode(ctx, kube.AllNodes, func(node *corev1.Node) { names = append(names, node.Name) })
		}
		return names, err
	})
}
