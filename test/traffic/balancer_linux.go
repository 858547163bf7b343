package main

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

const (
	// lag is how long after a change in the cluster the balancer registers or deregisters a target.
	lag = 25 * time.Second
	// It needs so many health checks in a row to change its mind, at that interval.
	checks, checkInterval = 2, 10 * time.Second
)

// A balancer is played: it only picks the address of each request.
type balancer struct {
	mu      sync.Mutex
	targets map[string]*target
	turn    int
}

type target struct {
	isHealthy bool
	// dissent counts the latest checks that have said otherwise.
	dissent int
}

// startBalancer follows the addresses that list gives. With a check, a new target gets nothing until it has passed.
func startBalancer(
	ctx context.Context, list func(context.Context) ([]string, error), check func(context.Context, string) bool,
) *balancer {
	b := &balancer{targets: map[string]*target{}}
	go func() {
		for lab.Sleep(ctx, 250*time.Millisecond) {
			if addresses, err := list(ctx); err == nil {
				time.AfterFunc(lag, func() { b.register(addresses, check == nil) })
			}
		}
	}()
	go func() {
		for check != nil && lab.Sleep(ctx, checkInterval) {
			b.mu.Lock()
			for address, t := range b.targets {
				go func() { b.note(t, check(ctx, address)) }()
			}
			b.mu.Unlock()
		}
	}()
	return b
}

func (b *balancer) register(addresses []string, isHealthy bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.targets, func(address string, _ *target) bool { return !slices.Contains(addresses, address) })
	for _, address := range addresses {
		if b.targets[address] == nil {
			b.targets[address] = &target{isHealthy: isHealthy}
		}
	}
}

func (b *balancer) note(t *target, isHealthy bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if t.dissent++; isHealthy == t.isHealthy || t.dissent == checks {
		*t = target{isHealthy: isHealthy}
	}
}

// next is empty if no target is healthy.
func (b *balancer) next() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	all := slices.Sorted(maps.Keys(b.targets))
	healthy := slices.DeleteFunc(all, func(address string) bool { return !b.targets[address].isHealthy })
	if b.turn++; len(healthy) == 0 {
		return ""
	}
	return healthy[b.turn%len(healthy)]
}

func (t *trial) podTargets(ctx context.Context) (addresses []string, _ error) {
	listed, err := t.Client.DiscoveryV1().EndpointSlices(t.Name).
		List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=pods"})
	for _, slice := range listed.Items {
		for _, endpoint := range slice.Endpoints {
			if *endpoint.Conditions.Ready {
				addresses = append(addresses, fmt.Sprint(endpoint.Addresses[0], ":", port))
			}
		}
	}
	return addresses, err
}

func (t *trial) nodeTargets(ctx context.Context) (addresses []string, _ error) {
	listed, err := t.Client.CoreV1().Nodes().
		List(ctx, metav1.ListOptions{LabelSelector: "!" + corev1.LabelNodeExcludeBalancers})
	for _, node := range listed.Items {
		for _, address := range node.Status.Addresses {
			if address.Type == corev1.NodeInternalIP {
				addresses = append(addresses, fmt.Sprint(address.Address, ":", nodePort))
			}
		}
	}
	return addresses, err
}

// isHealthy asks the node's kube-proxy whether it has a Ready pod.
func isHealthy(ctx context.Context, address string) bool {
	host, _, _ := net.SplitHostPort(address)
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: requestTimeout}
	return ask(ctx, client, fmt.Sprint(host, ":", healthCheckPort)) == nil
}
