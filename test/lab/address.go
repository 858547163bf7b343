package lab

import (
	"context"
	"errors"
	"net"
)

// Loopback is where the lab listens, unless it is told otherwise.
const Loopback = "127.0.0.1"

// Listening is a readiness check for Await.
func Listening(address string) func(context.Context) bool {
	return func(ctx context.Context) bool {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		return err == nil && conn.Close() == nil
	}
}

// FreeAddresses finds distinct loopback addresses that nothing listens on, and keeps them free for a minute.
func FreeAddresses(ctx context.Context, n int) ([]string, error) {
	addresses := make([]string, n)
	for i := range addresses {
		address, release, err := holdAddress(ctx)
		if err != nil {
			return nil, err
		}
		release()
		addresses[i] = address
	}
	return addresses, nil
}

// holdAddress keeps a connection on a port, so that the kernel gives it only to a server that asks for it by number.
// Otherwise another socket could get it while that server does not listen. TIME_WAIT holds it a minute past release.
func holdAddress(ctx context.Context) (address string, release func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	defer listener.Close()
	client, err := new(net.Dialer).DialContext(ctx, "tcp", listener.Addr().String())
	if err != nil {
		return "", nil, err
	}
	server, err := listener.Accept()
	if err != nil {
		return "", nil, errors.Join(err, client.Close())
	}
	return listener.Addr().String(), func() {
		// The side that closes first is the one that waits.
		_, _ = server.Close(), client.Close()
	}, nil
}
