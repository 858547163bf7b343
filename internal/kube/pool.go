package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
)

// relocateAfter bounds how often AWS is asked about a cluster that stays down.
const relocateAfter = 10 * time.Second

// A Locator says where a named cluster is, and how to sign in.
type Locator func(ctx context.Context, name string) (*rest.Config, error)

// A Pool keeps clients warm between invocations.
type Pool struct {
	locate  Locator
	mu      sync.Mutex
	entries map[string]*entry
}

type entry struct {
	client  *Client
	located time.Time
	// suspect is whether its last request suggests that the credentials were rotated, or that the cluster has moved.
	suspect atomic.Bool
	idle    Idleness
}

// NewPool makes no call.
func NewPool(locate Locator) *Pool {
	return &Pool{locate: locate, entries: map[string]*entry{}}
}

// Get returns the cluster's client. A cluster that is slow to locate holds up no other.
func (p *Pool) Get(ctx context.Context, name string) (*Client, error) {
	known, usable := p.known(name, time.Now())
	if usable {
		return known.client, nil
	}
	fresh, err := p.connect(ctx, name)
	switch {
	case err != nil && known != nil:
		// AWS may be the one that is failing.
		return known.client, nil
	case err != nil:
		return nil, fmt.Errorf("connecting to cluster %q: %w", name, err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.entries[name] == known {
		p.entries[name] = fresh
	}
	return p.entries[name].client, nil
}

// Start spares the first Get its search. If the cluster fails to answer there, the next looks for it at once.
func (p *Pool) Start(name string, config *rest.Config) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.entries[name] != nil {
		return
	}
	if e, err := newEntry(config, time.Time{}); err == nil {
		p.entries[name] = e
	}
}

// known has one caller at a time locate a suspect cluster again.
func (p *Pool) known(name string, now time.Time) (_ *entry, usable bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	e := p.entries[name]
	if e != nil && e.suspect.Load() && now.Sub(e.located) >= relocateAfter {
		e.located = now.Round(0)
		return e, false
	}
	return e, e != nil
}

func (p *Pool) connect(ctx context.Context, name string) (*entry, error) {
	config, err := p.locate(ctx, name)
	if err != nil {
		return nil, err
	}
	// Round drops the monotonic reading, which may stand still while Lambda has the process frozen.
	return newEntry(config, time.Now().Round(0))
}

func newEntry(config *rest.Config, located time.Time) (_ *entry, err error) {
	e := &entry{located: located}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return watchful{next, e} })
	if config.Proxy == nil {
		// This is the default. Naming it keeps client-go from sharing one transport, and its dead connections,
		// with the last client.
		config.Proxy = http.ProxyFromEnvironment
	}
	e.client, err = NewClient(config, DefaultQPS)
	return e, err
}

type watchful struct {
	next http.RoundTripper
	*entry
}

func (w watchful) RoundTrip(request *http.Request) (*http.Response, error) {
	// HTTP/2 would put every request on a dead connection, until its own check ends that after 45 s.
	if w.idle.End() || w.suspect.Load() {
		utilnet.CloseIdleConnectionsFor(w.next)
	}
	response, err := w.next.RoundTrip(request)
	if !errors.Is(err, context.Canceled) {
		w.suspect.Store(err != nil || response.StatusCode == http.StatusUnauthorized)
	}
	return response, err
}
