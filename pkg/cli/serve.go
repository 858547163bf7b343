package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/spf13/cobra"
	admissionv1 "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	"k8s.io/klog/v2"

	"github.com/lifeboat-k8s/lifeboat/internal/command/serve"
	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/manifest"
	"github.com/lifeboat-k8s/lifeboat/internal/printable"
)

// serveQPS leaves the limit to the API server, since a request that waits here lets its eviction pass.
const serveQPS = 10 * kube.DefaultQPS

func newServe() *cobra.Command {
	var webhookAddress, metricsAddress string
	server, connection := &serve.Server{}, newConnection()
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the eviction webhook in a cluster, with no AWS",
		Long: `Hold the evictions of kubectl drain, Karpenter, cluster-autoscaler and any other drainer until each pod's
replacement is available. This is what the pods run that "lifeboat serve manifests" prints.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := checkSurgeTimeout(server); err != nil {
				return err
			}
			server.Log = slog.New(slog.NewJSONHandler(printable.JSON(command.OutOrStdout()), nil))
			klog.SetSlogLogger(server.Log)
			if err := connectServer(server, connection); err != nil {
				return err
			}
			webhook, webhookErr := new(net.ListenConfig).Listen(command.Context(), "tcp", webhookAddress)
			metrics, metricsErr := new(net.ListenConfig).Listen(command.Context(), "tcp", metricsAddress)
			if err := errors.Join(webhookErr, metricsErr); err != nil {
				return err
			}
			return server.Run(command.Context(), webhook, metrics)
		},
	}
	command.PersistentFlags().DurationVar(&server.SurgeTimeout, "surge-timeout", config.Default().SurgeTimeout,
		"the longest that an eviction is held, from its pod's turn")
	addWithdrawDelay(command.PersistentFlags(), &server.WithdrawDelay)
	command.PersistentFlags().BoolVar(&server.Observe, "observe", false,
		"allow every eviction, log what it would do, and write to no pod or node")
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&webhookAddress, "listen", fmt.Sprint("127.0.0.1:", manifest.WebhookPort),
		"the `address` that the API server calls")
	flags.StringVar(&metricsAddress, "metrics-listen", fmt.Sprint("127.0.0.1:", manifest.MetricsPort),
		"the `address` of /metrics, /healthz and /readyz")
	flags.DurationVar(&server.ShutdownDelay, "shutdown-delay", 5*time.Second, "how long to go on answering after SIGTERM")
	connection.AddFlags(flags)
	command.AddCommand(newServeManifests(server))
	return command
}

func checkSurgeTimeout(server *serve.Server) error {
	if server.SurgeTimeout < time.Second || server.SurgeTimeout > config.MaxHookWait {
		return fmt.Errorf("--surge-timeout is %s: use from 1s to 48h", server.SurgeTimeout)
	}
	return nil
}

func connectServer(server *serve.Server, c connection) error {
	settings, err := c.restConfig()
	if err != nil {
		return err
	}
	if server.Client, err = kube.NewClient(settings, serveQPS); err != nil {
		return err
	}
	admission, err := admissionv1.NewForConfig(settings)
	if err == nil {
		server.Webhooks = admission.ValidatingWebhookConfigurations()
	}
	return err
}

func newServeManifests(server *serve.Server) *cobra.Command {
	var image string
	command := &cobra.Command{
		Use:               "manifests",
		Short:             "Print all that runs two replicas of lifeboat serve, with no secret in it",
		Example:           "  lifeboat serve manifests --image registry.example.com/lifeboat:1 | kubectl apply -f -",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			if image == "" {
				return errors.New("name the image with --image: `make image IMAGE=NAME` builds and pushes one")
			}
			if err := checkSurgeTimeout(server); err != nil {
				return err
			}
			flags := []string{fmt.Sprint("--surge-timeout=", server.SurgeTimeout)}
			if server.WithdrawDelay != nil {
				flags = append(flags, fmt.Sprint("--withdraw-delay=", *server.WithdrawDelay))
			}
			if server.Observe {
				flags = append(flags, "--observe")
			}
			return manifest.Write(command.OutOrStdout(), manifest.Serve(image, flags))
		},
	}
	command.Flags().StringVar(&image, "image", "", "the `name` of lifeboat's image")
	return command
}
