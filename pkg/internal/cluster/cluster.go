// Package cluster gives access to Kubernetes clusters, and finds an instance's Node.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	appsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
)

// At client-go's default of 5 requests a second, cordoning a large fleet outlasts a spot warning.
const (
	requestsPerSecond = 200
	requestBurst      = 400
)

// A Client reaches one cluster. It leaves out the API groups that would only add to a cold start.
type Client struct {
	Core corev1.CoreV1Interface
	Apps appsv1.AppsV1Interface
	// Metadata lists objects without their bulk.
	Metadata metadata.Interface
}

// A Locator says where a named cluster is, and how to sign in.
type Locator func(ctx context.Context, name string) (*rest.Config, error)

// A Pool keeps clients warm between invocations.
type Pool struct {
	locate  Locator
	mu      sync.Mutex
	clients map[string]*Client
}

// NewPool makes no call.
func NewPool(locate Locator) *Pool {
	return &Pool{locate: locate, clients: map[string]*Client{}}
}

// Get returns the cluster's client. A cluster that is slow to locate holds up no other.
func (p *Pool) Get(ctx context.Context, name string) (*Client, error) {
	p.mu.Lock()
	client := p.clients[name]
	p.mu.Unlock()
	if client != nil {
		return client, nil
	}
	config, err := p.locate(ctx, name)
	if err == nil {
		client, err = newClient(config)
	}
	if err != nil {
		return nil, fmt.Errorf("connecting to cluster %q: %w", name, err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.clients[name] == nil {
		p.clients[name] = client
	}
	return p.clients[name], nil
}

func newClient(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = "lifeboat"
	config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(requestsPerSecond, requestBurst)
	config.ContentType = runtime.ContentTypeProtobuf
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	core, coreErr := corev1.NewForConfigAndClient(config, httpClient)
	apps, appsErr := appsv1.NewForConfigAndClient(config, httpClient)
	meta, metaErr := metadata.NewForConfigAndClient(config, httpClient)
	return &Client{Core: core, Apps: apps, Metadata: meta}, errors.Join(coreErr, appsErr, metaErr)
}
