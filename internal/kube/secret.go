package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
)

// Deployed locates each cluster as the functions do: by its kubeconfig in Secrets Manager if it has one,
// and else through EKS.
func Deployed(account aws.Config, settings config.Config) Locator {
	eks, secrets := EKS(account), secretsmanager.NewFromConfig(account)
	return func(ctx context.Context, name string) (*rest.Config, error) {
		id := settings.Cluster(name).KubeconfigSecret
		if id == "" {
			return eks(ctx, name)
		}
		out, err := secrets.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &id})
		if err != nil {
			return nil, err
		}
		found, err := selfContained([]byte(cmp.Or(aws.ToString(out.SecretString), string(out.SecretBinary))))
		if err != nil {
			return nil, fmt.Errorf("the secret %s %w", id, err)
		}
		return found, nil
	}
}

// selfContained refuses a kubeconfig that would have the function run a program, or send one of its own files.
func selfContained(text []byte) (*rest.Config, error) {
	file, err := clientcmd.Load(text)
	// The parser's error could quote a credential.
	if err != nil || len(file.Contexts) == 0 {
		return nil, errors.New("is not a kubeconfig: store the file's own text, with no key or encoding around it")
	}
	current := file.Contexts[file.CurrentContext]
	if current == nil {
		return nil, errors.New("has no current context: store what `kubectl config view --minify --flatten` prints")
	}
	server, user := file.Clusters[current.Cluster], file.AuthInfos[current.AuthInfo]
	switch {
	case server == nil || user == nil || server.Server == "":
		return nil, errors.New("lacks the server or the user of its current context")
	case user.Exec != nil || user.AuthProvider != nil:
		return nil, errors.New("signs in through a plugin, which Lambda does not have: use a token or a client certificate")
	case cmp.Or(server.CertificateAuthority, user.ClientCertificate, user.ClientKey, user.TokenFile) != "":
		return nil, errors.New("refers to other files: store what `kubectl config view --minify --flatten` prints")
	}
	return clientcmd.NewNonInteractiveClientConfig(*file, file.CurrentContext,
		&clientcmd.ConfigOverrides{}, nil).ClientConfig()
}
