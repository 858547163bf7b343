package kube

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"golang.org/x/oauth2"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

const (
	// EKS accepts a token for 15 minutes from its signing.
	tokenLifetime = 10 * time.Minute
	// signTimeout bounds the fetching of credentials, for which client-go passes no context.
	signTimeout = 5 * time.Second
)

// An Address is where an API server is, and by which certificates it is known. It is part of stored formats.
type Address struct {
	Endpoint  string `json:"endpoint"`
	Authority []byte `json:"authority"`
}

// A SignIn reaches a named cluster at an address that is known.
type SignIn func(name string, at Address) *rest.Config

// EKS locates clusters through the EKS API, and signs in as the caller's IAM identity.
func EKS(config aws.Config) Locator {
	client, signIn := eks.NewFromConfig(config), EKSSignIn(config)
	return func(ctx context.Context, name string) (*rest.Config, error) {
		out, err := client.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &name})
		if err != nil {
			return nil, err
		}
		if out.Cluster == nil || aws.ToString(out.Cluster.Endpoint) == "" || out.Cluster.CertificateAuthority == nil {
			return nil, errors.New("EKS gives it no endpoint yet")
		}
		authority, err := base64.StdEncoding.DecodeString(aws.ToString(out.Cluster.CertificateAuthority.Data))
		if err != nil {
			return nil, fmt.Errorf("decoding its certificate authority: %w", err)
		}
		return signIn(name, Address{*out.Cluster.Endpoint, authority}), nil
	}
}

// EKSSignIn makes no call to AWS.
func EKSSignIn(config aws.Config) SignIn {
	signer := sts.NewPresignClient(sts.NewFromConfig(config))
	return func(name string, at Address) *rest.Config {
		return &rest.Config{
			Host:            at.Endpoint,
			TLSClientConfig: rest.TLSClientConfig{CAData: at.Authority},
			// This transport signs again when the token is old, and after a 401.
			WrapTransport: transport.ResettableTokenSourceWrapTransport(transport.NewCachedTokenSource(eksTokens{signer, name})),
		}
	}
}

type eksTokens struct {
	signer  *sts.PresignClient
	cluster string
}

// Token presigns GetCallerIdentity for EKS to call. It sends nothing itself.
func (t eksTokens) Token() (*oauth2.Token, error) {
	ctx, cancel := context.WithTimeout(context.Background(), signTimeout)
	defer cancel()
	signed, err := t.signer.PresignGetCallerIdentity(ctx,
		&sts.GetCallerIdentityInput{}, sts.WithPresignClientFromClientOptions(
			sts.WithAPIOptions(
				smithyhttp.SetHeaderValue("x-k8s-aws-id", t.cluster),
				// EKS demands this parameter, and ignores its value.
				smithyhttp.SetHeaderValue("X-Amz-Expires", "60"),
			)))
	if err != nil {
		return nil, fmt.Errorf("signing a token for cluster %q: %w", t.cluster, err)
	}
	return &oauth2.Token{
		AccessToken: "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(signed.URL)),
		// Round drops the monotonic reading, which may stand still while Lambda has the process frozen.
		Expiry: time.Now().Round(0).Add(tokenLifetime),
	}, nil
}
