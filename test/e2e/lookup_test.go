package e2e

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

func TestNodeThatIsNamedAfterItsHostIsCordonedWithoutListingAll(t *testing.T) {
	s := newScene(t, lab.Settings{})
	s.must(s.Isolate())
	leaving := s.launch(s.Name, 1)
	var cordoned, listed atomic.Bool
	s.Observe(func(call lab.Call) {
		if strings.HasPrefix(call.What, "PATCH /api/v1/nodes/") {
			cordoned.Store(true)
		} else if call.What == "GET /api/v1/nodes " && !cordoned.Load() {
			listed.Store(true)
		}
	})

	byHook(s, leaving...)()

	if listed.Load() || !cordoned.Load() {
		t.Errorf("listed first: %v, cordoned: %v", listed.Load(), cordoned.Load())
	}
}

func TestNodeOfAnotherInstanceIsNotTakenForItsName(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 0, lab.Workload{Name: "web"})
	namesake := s.launch(s.Name, 1)[0]
	s.Cloud.Rename(leaving[0], lab.NodeName(namesake))

	byHook(s, leaving...)()

	s.expectNoDip()
	s.expectUntouched(namesake)
}
