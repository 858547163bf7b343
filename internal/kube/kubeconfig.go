package kube

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
)

// Kubeconfig locates clusters as kubectl would. A lone cluster is the current context.
// Several need a context each, by name: in the wrong cluster a busy instance would seem to have no Node.
func Kubeconfig(clusters []config.Cluster) (Locator, error) {
	file, err := clientcmd.NewDefaultClientConfigLoadingRules().Load()
	if err != nil {
		return nil, err
	}
	open := func(name string) (*rest.Config, error) {
		if len(clusters) <= 1 {
			name = file.CurrentContext
		}
		if name == "" {
			return nil, errors.New("no kubeconfig has a current context: set KUBECONFIG")
		}
		if file.Contexts[name] == nil {
			return nil, fmt.Errorf("the kubeconfig has no context named %q", name)
		}
		return clientcmd.NewNonInteractiveClientConfig(*file, name, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	}
	// A mistake here is refused now. Later it would pass for an outage, and be waited out.
	if len(clusters) == 0 {
		clusters = []config.Cluster{{}}
	}
	for _, cluster := range clusters {
		if _, err := open(cluster.Name); err != nil {
			return nil, err
		}
	}
	return func(_ context.Context, name string) (*rest.Config, error) { return open(name) }, nil
}
