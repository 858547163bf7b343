package lab

import (
	"context"
	"net"

	toxiproxy "github.com/Shopify/toxiproxy/v2/client"
)

// Interpose puts a toxiproxy in front of an address. Its port is kept for it while it is disabled.
func (s *Site) Interpose(ctx context.Context, upstream string) (*toxiproxy.Proxy, error) {
	server, err := s.toxiproxy(ctx)
	if err != nil {
		return nil, err
	}
	address, release, err := holdAddress(ctx)
	if err != nil {
		return nil, err
	}
	s.stop = append(s.stop, release)
	return server.CreateProxy(upstream, address, upstream)
}

// toxiproxy starts the server when it is first called.
func (c *ControlPlane) toxiproxy(ctx context.Context) (*toxiproxy.Client, error) {
	c.toxicsMu.Lock()
	defer c.toxicsMu.Unlock()
	if c.toxics != nil {
		return c.toxics, nil
	}
	addresses, err := FreeAddresses(ctx, 1)
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(addresses[0])
	if err := c.run(ctx, Listening(addresses[0]), "toxiproxy", "-host", host, "-port", port); err != nil {
		return nil, err
	}
	c.toxics = toxiproxy.NewClient(addresses[0])
	return c.toxics, nil
}
