package e2e

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// A shape is a group or a rectangle of a drawing.
type shape struct {
	Class  string  `xml:"class,attr"`
	X      float64 `xml:"x,attr"`
	Y      float64 `xml:"y,attr"`
	Title  string  `xml:"title"`
	Groups []shape `xml:"g"`
	Bars   []shape `xml:"rect"`
}

func TestTimelineDrawsOldOverNewAndOnlyTheGapsThatTheWitnessSaw(t *testing.T) {
	s := newBareScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web"}, lab.Workload{Name: "alone", Adjust: recreate})
	s.drain(leaving, "--timeline", s.Dir).expectExit(1, "is not a regular file")
	s.expectUntouched(leaving[0])

	s.drain(leaving, "--timeline", "out/drain.svg").expectDrained()

	if outages := s.expectGraceful().Outages; len(outages) != 1 || outages[0].Workload != "alone" {
		t.Fatalf("outages: %v", outages)
	}
	data, err := os.ReadFile(filepath.Join(s.Dir, "out", "drain.svg"))
	s.must(err)
	var drawing shape
	s.must(xml.Unmarshal(data, &drawing))
	rows := map[string]shape{}
	for _, group := range drawing.Groups {
		rows[strings.TrimPrefix(group.Title, "Deployment "+s.Name+"/")] = group
	}
	if gaps := rows["alone"].Bars; len(gaps) != 1 || gaps[0].Class != "outage" {
		t.Errorf("the gaps of alone are %+v", gaps)
	}
	web := rows["web"]
	if len(web.Bars) > 0 || len(web.Groups) != 2 || web.Groups[0].Class != "old" || web.Groups[1].Class != "new" {
		t.Fatalf("web is %+v", web)
	}
	// The old pod serves, then stops. The new one starts, then serves.
	stops, serves := web.Groups[0].Bars[1], web.Groups[1].Bars[1]
	if stops.Class != "unready" || serves.Class != "serving" || serves.X > stops.X || serves.Y <= stops.Y {
		t.Errorf("the old pod stops at %+v, and the new one serves at %+v", stops, serves)
	}
}
