// Package kube gives access to Kubernetes clusters, and finds an instance's Node.
package kube

import (
	"errors"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	appsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	authorizationv1 "k8s.io/client-go/kubernetes/typed/authorization/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	discoveryv1 "k8s.io/client-go/kubernetes/typed/discovery/v1"
	networkingv1 "k8s.io/client-go/kubernetes/typed/networking/v1"
	policyv1 "k8s.io/client-go/kubernetes/typed/policy/v1"
	storagev1 "k8s.io/client-go/kubernetes/typed/storage/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
)

// DefaultQPS replaces client-go's 5 requests a second, at which cordoning a large fleet outlasts a spot warning.
const DefaultQPS = 500

// A Client reaches one cluster. It leaves out the API groups that would only add to a cold start.
type Client struct {
	Core          corev1.CoreV1Interface
	Apps          appsv1.AppsV1Interface
	Policy        policyv1.PolicyV1Interface
	Networking    networkingv1.NetworkingV1Interface
	Discovery     discoveryv1.DiscoveryV1Interface
	Storage       storagev1.StorageV1Interface
	Authorization authorizationv1.AuthorizationV1Interface
	// Metadata lists objects without their bulk.
	Metadata metadata.Interface
	// Dynamic reaches custom resources.
	Dynamic dynamic.Interface
	// Limiter is for watches to wait on, which client-go lets pass.
	Limiter flowcontrol.RateLimiter
	Address Address
}

// NewClient makes no call. All its requests share one limit, with bursts of two seconds' worth.
func NewClient(config *rest.Config, qps float32) (*Client, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = "lifeboat"
	config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(qps, max(1, int(2*qps)))
	config.ContentType = runtime.ContentTypeProtobuf
	if config.Timeout == 0 {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return &impatient{next: next} })
	}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	c := Client{Limiter: config.RateLimiter, Address: Address{config.Host, config.CAData}}
	var errs [9]error
	c.Core, errs[0] = corev1.NewForConfigAndClient(config, httpClient)
	c.Apps, errs[1] = appsv1.NewForConfigAndClient(config, httpClient)
	c.Policy, errs[2] = policyv1.NewForConfigAndClient(config, httpClient)
	c.Networking, errs[3] = networkingv1.NewForConfigAndClient(config, httpClient)
	c.Storage, errs[4] = storagev1.NewForConfigAndClient(config, httpClient)
	c.Authorization, errs[5] = authorizationv1.NewForConfigAndClient(config, httpClient)
	c.Metadata, errs[6] = metadata.NewForConfigAndClient(config, httpClient)
	c.Dynamic, errs[7] = dynamic.NewForConfigAndClient(config, httpClient)
	c.Discovery, errs[8] = discoveryv1.NewForConfigAndClient(config, httpClient)
	return &c, errors.Join(errs[:]...)
}
