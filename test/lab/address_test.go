package lab_test

import (
	"net"
	"testing"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// The kernel picks at random among some thousands of ports, so a thousand picks that reserve nothing repeat one.
func TestFreeAddressIsKeptForTheServerThatItWasFoundFor(t *testing.T) {
	given := map[string]bool{}
	for range 1000 {
		found, err := lab.FreeAddresses(t.Context(), 1)
		if err != nil {
			t.Fatal(err)
		}
		if given[found[0]] {
			t.Fatalf("%s was given out twice among %d addresses", found[0], len(given))
		}
		given[found[0]] = true
	}
	for address := range given {
		server, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		server.Close()
	}
}
