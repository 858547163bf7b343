package fleet

import (
	"testing"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
)

func TestOnlyGivenInstancesHaveACluster(t *testing.T) {
	const stranger = "(stranger)"
	two := []config.Cluster{{Name: "blue", Groups: []config.Group{{Name: "workers"}}}, {Name: "green"}}
	for name, tc := range map[string]struct {
		instance Instance
		clusters []config.Cluster
		want     string
	}{
		"its group is listed":             {Instance{Group: "workers", Clusters: []string{"green"}}, two, "blue"},
		"a cluster tag is not enough":     {Instance{Group: "other", Clusters: []string{"blue"}}, two, stranger},
		"tagged, with no configuration":   {Instance{Managed: true}, nil, ""},
		"tagged, with one cluster":        {Instance{Managed: true}, two[:1], "blue"},
		"tagged for one of two":           {Instance{Managed: true, Clusters: []string{"green"}}, two, "green"},
		"tagged for neither":              {Instance{Managed: true, Clusters: []string{"red"}}, two, stranger},
		"tagged for both":                 {Instance{Managed: true, Clusters: []string{"blue", "green"}}, two, stranger},
		"untagged, with no configuration": {Instance{}, nil, stranger},
	} {
		got, err := tc.instance.Cluster(config.Config{Clusters: tc.clusters})
		if err != nil {
			got = stranger
		}
		if got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
