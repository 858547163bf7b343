package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strconv"

	"github.com/aws/smithy-go"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
)

// A connection is kubectl's flags.
type connection struct {
	*genericclioptions.ConfigFlags
	verbosity uint16
}

func newConnection() connection {
	return connection{ConfigFlags: genericclioptions.NewConfigFlags(true)}
}

func (c connection) connect(qps float32) (client *kube.Client, host string, err error) {
	config, err := c.restConfig()
	if err != nil {
		return nil, "", err
	}
	if c.verbosity == 0 {
		silenceClientLog()
	} else if err := new(klog.Level).Set(strconv.Itoa(int(c.verbosity))); err != nil {
		return nil, "", err
	}
	client, err = kube.NewClient(config, qps)
	return client, config.Host, err
}

// silenceClientLog keeps client-go from tearing the display. Its errors reach us anyway.
func silenceClientLog() { klog.SetSlogLogger(slog.New(slog.DiscardHandler)) }

func (c connection) restConfig() (*rest.Config, error) {
	config, err := c.ToRESTConfig()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	// With nothing configured kubectl tries localhost:8080, and its error hides the cause.
	if config.Host == clientcmd.ClusterDefaults.Server && *c.APIServer == "" {
		file, err := c.ToRawKubeConfigLoader().RawConfig()
		for _, named := range file.Clusters {
			if named.Server == config.Host {
				return config, err
			}
		}
		return nil, errors.New(
			"no cluster is configured: set KUBECONFIG to a kubeconfig with a current context, or pass --kubeconfig or --context")
	}
	return config, nil
}

// explain names the cause of the errors that the first request can meet.
func explain(err error, host string) error {
	if _, ofAWS := errors.AsType[*smithy.OperationError](err); ofAWS {
		return err
	}
	if transport, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("cannot reach the cluster at %s: %w", host, transport.Err)
	}
	if apierrors.IsUnauthorized(err) {
		return fmt.Errorf("the cluster at %s does not accept your credentials (Unauthorized): sign in again", host)
	}
	return err
}
