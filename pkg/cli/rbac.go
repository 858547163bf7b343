package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/cert"

	"github.com/lifeboat-k8s/lifeboat/internal/command/doctor"
	"github.com/lifeboat-k8s/lifeboat/internal/manifest"
)

func newRBAC() *cobra.Command {
	var policy, account bool
	var cluster, authorityFile string
	command := &cobra.Command{
		Use:   "rbac",
		Short: "Print the role that the functions need in each cluster, and the policies that go with it",
		Example: `  lifeboat rbac | kubectl apply -f -
  lifeboat rbac --webhook production | kubectl apply -f -`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			objects := manifest.Role()
			if account {
				objects = append(objects, manifest.ServiceAccount()...)
			}
			if policy {
				objects = append(objects, manifest.AdmissionPolicy()...)
			}
			if command.Flags().Changed("webhook") || authorityFile != "" {
				webhook, err := webhookObjects(command.Context(), cluster, authorityFile)
				if err != nil {
					return err
				}
				objects = append(objects, webhook...)
			}
			return manifest.Write(command.OutOrStdout(), objects)
		},
	}
	flags := command.Flags()
	flags.BoolVar(&policy, "admission-policy", true,
		"confine lifeboat's patches of pods, and keep a withdrawn pod out of its Services; needs Kubernetes 1.30")
	flags.BoolVar(&account, "service-account", false,
		"add the account kube-system/lifeboat and its token, for a cluster that is not EKS")
	flags.StringVar(&cluster, "webhook", "",
		"add the eviction webhook of this `cluster`; asks the deployed stack for its URL, which holds a secret")
	flags.StringVar(&authorityFile, "webhook-ca", "",
		"trust the certificates in this PEM `file` for the webhook, as behind a proxy that inspects TLS")
	return command
}

func webhookObjects(ctx context.Context, cluster, authorityFile string) ([]runtime.Object, error) {
	if cluster == "" {
		return nil, errors.New("name the cluster as lifeboat.yaml does: --webhook CLUSTER")
	}
	authority, err := readCertificates(authorityFile)
	if err != nil {
		return nil, fmt.Errorf("--webhook-ca: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, doctorTimeout)
	defer cancel()
	account, err := loadAccount(ctx)
	if err != nil {
		return nil, err
	}
	url, err := doctor.WebhookURL(ctx, account, cluster)
	return manifest.Webhook(url, authority), err
}

// readCertificates leaves out whatever else the file has, such as a private key.
func readCertificates(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	const limit = 1 << 20
	text, err := readText(path, os.Stdin, limit)
	if err != nil {
		return nil, err
	}
	if len(text) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of 1 MiB", path)
	}
	certificates, err := cert.ParseCertsPEM(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return cert.EncodeCertificates(certificates...)
}
