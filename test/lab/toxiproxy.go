package lab

import (
	"context"
	"net"

	toxiproxy "github.com/Shopify/toxiproxy/v2/client"
)

// Interpose puts a toxiproxy in front of an address. The control plane's first call starts the server.
func (c *ControlPlane) Interpose(ctx context.Context, upstream string) (*toxiproxy.Proxy, error) {
	c.toxicsMu.Lock()
	defer c.toxicsMu.Unlock()
	addresses, err := FreeAddresses(ctx, 1)
	if err != nil {
		return nil, err
	}
	if c.toxics == nil {
		host, port, _ := net.SplitHostPort(addresses[0])
		if err := c.run(ctx, Listening(addresses[0]), "toxiproxy", "-host", host, "-port", port); err != nil {
			return nil, err
		}
		c.toxics = toxiproxy.NewClient(addresses[0])
	}
	return c.toxics.CreateProxy(upstream, "127.0.0.1:0", upstream)
}
