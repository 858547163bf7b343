package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/command/doctor"
	"github.com/lifeboat-k8s/lifeboat/internal/command/progress"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/manifest"
)

// servedHelp ends the help of the commands that call findServed.
const servedHelp = `
With --kubeconfig or --context, or where no stack is found, it turns to lifeboat serve in the cluster.`

// A served cluster runs `lifeboat serve`.
type served struct {
	client *kube.Client
	pods   *appsv1.Deployment
}

// findServed is nil if the command is about the stack.
func (c connection) findServed(command *cobra.Command) (*served, error) {
	ctx := command.Context()
	client, host, err := c.connect(kube.DefaultQPS)
	if *c.KubeConfig != "" || *c.Context != "" {
		if err != nil {
			return nil, err
		}
		found, err := servedBy(ctx, client)
		return found, explain(err, host)
	}
	var found *served
	if err == nil && !hasStack(ctx) {
		// Whatever fails here, the search for the stack has more to say.
		found, _ = servedBy(ctx, client)
	}
	if found != nil {
		progress.PrintLine(command.ErrOrStderr(), "No stack was found, so this is about lifeboat serve at "+host+".")
	}
	return found, nil
}

func hasStack(ctx context.Context) bool {
	account, err := loadAccount(ctx)
	return err == nil && doctor.IsDeployed(ctx, account)
}

func servedBy(ctx context.Context, client *kube.Client) (*served, error) {
	pods, err := client.Apps.Deployments(manifest.Namespace).Get(ctx, manifest.ServeName, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("looking for lifeboat serve in %s: %w", manifest.Namespace, err)
	}
	return &served{client, pods}, nil
}
