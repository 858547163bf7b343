package doctor

import (
	"context"
	"maps"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/handlertest"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

func TestEachFaultChangesItsOwnCheckAndComesWithAFix(t *testing.T) {
	// With no stack, the file at hand is still checked against the groups and the cluster.
	sound := map[Check]Result{Stack: Failed, Hooks: OK, Reach: OK, Pauses: OK}
	for name, c := range map[string]struct {
		spoil  func(*handlertest.World)
		check  Check
		result Result
	}{
		"a missing hook":         {func(w *handlertest.World) { w.Cloud.RemoveHooks(handlertest.Workers) }, Hooks, Failed},
		"a cluster that is down": {func(w *handlertest.World) { w.Cluster.SetDown(true) }, Reach, Failed},
		"a pause": {func(w *handlertest.World) {
			w.Cloud.UpdateGroup(handlertest.Workers, func(g *cloud.Group) {
				g.OwnTags = map[string]string{topology.PausedTag: "true"}
			})
		}, Pauses, Warning},
	} {
		t.Run(name, func(t *testing.T) {
			w := handlertest.New(t)
			c.spoil(w)
			locate := func(context.Context, string) (*rest.Config, error) { return w.Cluster.Config(), nil }

			report := Doctor{AWS: w.Cloud.Config(), Local: w.Config, Locate: locate}.Examine(t.Context())

			want, got := maps.Clone(sound), map[Check]Result{}
			want[c.check] = c.result
			for _, finding := range report.Checks {
				if want[finding.Check] != "" {
					got[finding.Check] = finding.Result
				}
				if finding.Check == c.check && finding.Fix == "" {
					t.Errorf("%+v has no fix", finding)
				}
			}
			if !maps.Equal(got, want) {
				t.Errorf("got %+v, want %v", report.Checks, want)
			}
		})
	}
}
