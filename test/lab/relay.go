package lab

import (
	"context"
	"io"
	"net"
	"sync/atomic"
)

// A Relay passes connections on, and counts the bytes that come back.
type Relay struct {
	net.Listener
	Read atomic.Int64
}

// StartRelay listens on loopback, and asks for each connection where it is to go.
func StartRelay(ctx context.Context, upstream func() string) (*Relay, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &Relay{Listener: listener}
	go func() {
		for client, err := r.Accept(); err == nil; client, err = r.Accept() {
			go func() { r.serve(ctx, client, upstream()) }()
		}
	}()
	return r, nil
}

// serve leaves errors to the two ends, which see the connection close.
func (r *Relay) serve(ctx context.Context, client net.Conn, upstream string) {
	defer client.Close() //nolint:errcheck
	server, err := new(net.Dialer).DialContext(ctx, "tcp", upstream)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, io.TeeReader(server, r))
}

func (r *Relay) Write(p []byte) (int, error) {
	r.Read.Add(int64(len(p)))
	return len(p), nil
}
