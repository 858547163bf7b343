package config

import (
	"bytes"
	"os"
	"strings"
	"testing"
)

func FuzzRead(f *testing.F) {
	example, err := os.ReadFile("../../lifeboat.yaml")
	if err != nil {
		f.Fatal(err)
	}
	for _, seed := range []string{
		string(example), withReservations, "version: 1\nclusters: [&a {name: a}, {<<: *a, name: b}]\n---\n", "&a [*a]",
		"version: 1\nclusters: [~]\nvpc:", "\xff\xfev\x00",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := Read(bytes.NewReader(data))
		if err != nil {
			if message := err.Error(); strings.Contains(message, "config.") && !bytes.Contains(data, []byte("config")) {
				t.Fatalf("the message speaks of Go's types: %s", message)
			}
			return
		}
		if len(got.Clusters) == 0 || got.DrainTimeout <= 0 || got.HeartbeatTimeout < MinHeartbeatTimeout {
			t.Fatalf("got %+v", got)
		}
		for _, group := range got.GroupNames() {
			if cluster, found := got.ClusterOf(group); !found || cluster == "" || strings.ContainsAny(group, ":\n") {
				t.Fatalf("group %q is in %q", group, cluster)
			}
		}
	})
}
