package kube

import (
	"context"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
)

func TestConnectionIsKeptBetweenInvocationsButNotPastARestOrAFailure(t *testing.T) {
	var opened atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.EnableHTTP2, server.Config.ConnState = true, func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			opened.Add(1)
		}
	}
	server.StartTLS()
	defer server.Close()
	pool := NewPool(func(context.Context, string) (*rest.Config, error) {
		authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
		return &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{CAData: authority}}, nil
	})
	expect := func(connections int32) {
		t.Helper()
		client, err := pool.Get(t.Context(), "")
		if err == nil {
			err = client.Core.RESTClient().Get().Do(t.Context()).Error()
		}
		if err != nil || opened.Load() != connections {
			t.Fatalf("%d connections, want %d: %v", opened.Load(), connections, err)
		}
	}

	expect(1)
	expect(1)
	pool.entries[""].idle.used.Add(-2 * longestRest.Milliseconds())
	expect(2)
	pool.entries[""].suspect.Store(true)
	expect(3)
	expect(3)
}
