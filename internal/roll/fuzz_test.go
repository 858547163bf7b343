package roll

import (
	"maps"
	"testing"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

func FuzzTags(f *testing.F) {
	const at = "2026-03-01T12:00:00Z"
	f.Add("roll since="+at+" force=true", "draining admitted="+at+" since="+at, "g")
	f.Add("maintenance since="+at+" by="+at, "", "")
	f.Add("maintenance since="+at+" events=0a1b2c@1772366400@1772000000 by="+at, "retained admitted="+at+" since="+at, "g")
	f.Add("", "returning admitted="+at+" since="+at+" desired=-3", "g")
	f.Add("roll since="+at+" newer=1", "reclaimed", "g")
	f.Add("roll since=0001-01-01T00:00:00Z", "", "")
	f.Fuzz(func(t *testing.T, due, replacing, from string) {
		record, err := Read(map[string]string{
			topology.DueTag: due, topology.ReplacingTag: replacing, topology.DetachedTag: from,
		})
		if err != nil {
			if record != (Record{DetachedFrom: from}) {
				t.Fatalf("unreadable tags gave %+v", record)
			}
			return
		}
		if again, err := Read(record.Tags()); err != nil || !maps.Equal(again.Tags(), record.Tags()) {
			t.Fatalf("%v became %v, %v", record.Tags(), again.Tags(), err)
		}
		m := machine("a")
		m.Record = record
		for _, plan := range Next([]Group{group(2, m, machine("b"))}, clock) {
			for _, step := range plan.Steps {
				if step.ID != "a" || step.Act == Terminate || step.Act == Drain && !step.Record.IsDue() {
					t.Fatalf("%v led to %+v", record.Tags(), step)
				}
			}
		}
	})
}
