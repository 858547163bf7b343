package fleet

import (
	"slices"
	"testing"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
)

func TestOnlyGivenInstancesHaveACluster(t *testing.T) {
	const stranger = "(stranger)"
	managed := topology.ClaimIn(map[string]string{"lifeboat:managed": "true"})
	two := []config.Cluster{{Name: "blue", Groups: []config.Group{{Name: "workers"}}}, {Name: "green"}}
	for name, tc := range map[string]struct {
		instance Instance
		clusters []config.Cluster
		want     string
	}{
		"its group is listed":             {Instance{Group: "workers", Clusters: []string{"green"}}, two, "blue"},
		"a cluster tag is not enough":     {Instance{Group: "other", Clusters: []string{"blue"}}, two, stranger},
		"tagged, with no configuration":   {Instance{Claim: managed}, nil, ""},
		"tagged, with one cluster":        {Instance{Claim: managed}, two[:1], "blue"},
		"tagged for one of two":           {Instance{Claim: managed, Clusters: []string{"green"}}, two, "green"},
		"tagged for neither":              {Instance{Claim: managed, Clusters: []string{"red"}}, two, stranger},
		"tagged for both":                 {Instance{Claim: managed, Clusters: []string{"blue", "green"}}, two, stranger},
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

func TestNoTagsGiveAnInstanceToTwoInstallations(t *testing.T) {
	const managed, named = "lifeboat:managed", "lifeboat:installation"
	type tags = map[string]string
	for name, tc := range map[string]struct {
		own, groups tags
		want        []string
	}{
		"the first release's tag":    {tags{managed: "true"}, nil, []string{""}},
		"a name":                     {tags{named: "blue"}, nil, []string{"blue"}},
		"both":                       {tags{managed: "true", named: "blue"}, nil, []string{"blue"}},
		"only its group's":           {nil, tags{named: "blue"}, []string{"blue"}},
		"its own before its group's": {tags{managed: "true"}, tags{named: "blue"}, []string{""}},
		"an opt-out":                 {tags{managed: "false"}, tags{managed: "true"}, []string{"lister"}},
		"no tag":                     {nil, nil, []string{"lister"}},
	} {
		instance := Instance{Group: "g", Claim: topology.ClaimIn(tc.own)}.In(Group{Claim: topology.ClaimIn(tc.groups)})
		var owners []string
		for installation, groups := range map[string][]config.Group{"": nil, "blue": nil, "lister": {{Name: "g"}}} {
			c := config.Config{Clusters: []config.Cluster{{Name: "c", Groups: groups}}}
			c.Name = installation
			if _, err := instance.Cluster(c); err == nil {
				owners = append(owners, installation)
			}
		}
		if !slices.Equal(owners, tc.want) {
			t.Errorf("%s: it belongs to %q", name, owners)
		}
	}
}
