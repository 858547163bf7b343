package notify

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/rank"
)

const (
	drainsShown, workloadsShown = 10, 5
	// maxRecordBytes keeps a message within the 256 KB of SNS, whose envelope escapes it once more.
	maxRecordBytes = 100_000
)

// A digest is one message about any number of drains. It is the JSON that receivers get:
// add fields, but never rename one or change its meaning.
type digest struct {
	Version int    `json:"version"`
	Text    string `json:"text"`
	// Drains have ended, and those with trouble come first. UnderWay have warnings. Omitted counts those that did not fit.
	Drains   []history.Record `json:"drains"`
	UnderWay []history.Record `json:"underWay,omitempty"`
	Omitted  int              `json:"omitted"`

	subject string
}

func digestOf(records []history.Record) digest {
	records = history.Merge(records)
	slices.SortStableFunc(records, func(a, b history.Record) int {
		return cmp.Or(rank.TrueFirst(a.Outcome == history.UnderWay, b.Outcome == history.UnderWay),
			rank.TrueFirst(a.HasTrouble(), b.HasTrouble()))
	})
	d := digest{Version: history.Version, Drains: []history.Record{}, subject: subjectOf(records)}
	lines, size := []string{d.subject}, 0
	for i, r := range records {
		if i < drainsShown {
			lines = append(lines, linesOf(r)...)
		}
		// A record always encodes.
		encoded, _ := json.Marshal(r)
		switch {
		case size+len(encoded) > maxRecordBytes:
			d.Omitted++
		case r.Outcome == history.UnderWay:
			d.UnderWay, size = append(d.UnderWay, r), size+len(encoded)
		default:
			d.Drains, size = append(d.Drains, r), size+len(encoded)
		}
	}
	if more := len(records) - drainsShown; more > 0 {
		lines = append(lines, fmt.Sprintf("And %d more: see lifeboat history.", more))
	}
	d.Text = strings.Join(lines, "\n")
	return d
}

// subjectOf has no text from a cluster, since SNS takes only one short line of ASCII.
func subjectOf(records []history.Record) string {
	urgent, troubled, nodeless := 0, 0, 0
	for _, r := range records {
		switch {
		case r.Outcome == history.UnderWay:
			urgent++
		case r.HasTrouble():
			troubled++
		case r.Outcome == history.NoNode:
			nodeless++
		}
	}
	drains := fmt.Sprint(len(records), " drains")
	if len(records) == 1 {
		drains = "1 drain"
	}
	switch {
	case urgent > 0:
		return fmt.Sprintf("lifeboat: %s, %d about to do harm unless you act", drains, urgent)
	case troubled > 0:
		return fmt.Sprintf("lifeboat: %s, %d with trouble", drains, troubled)
	case nodeless > 0:
		return fmt.Sprintf("lifeboat: %s, %d with no node", drains, nodeless)
	}
	return "lifeboat: " + drains + ", with no dip"
}

func linesOf(r history.Record) []string {
	lines, hurt := []string{r.Headline()}, 0
	for _, w := range r.Workloads {
		if w.IsTroubled() {
			if hurt++; hurt <= workloadsShown {
				lines = append(lines, fmt.Sprintf("  %s: %s, %s: %s", w.Title(), w.Pods(), r.DipOf(w), w.Why()))
			}
		}
	}
	if hurt > workloadsShown {
		lines = append(lines, fmt.Sprintf("  Further workloads with trouble: %d", hurt-workloadsShown))
	}
	if well := len(r.Workloads) - hurt; well > 0 {
		lines = append(lines, fmt.Sprintf("  Workloads with no dip: %d", well))
	}
	return lines
}

// forSlack switches markup off, and escapes the three characters that make mentions and links even so.
// https://docs.slack.dev/messaging/formatting-message-text/#escaping
func (d digest) forSlack() slackMessage {
	return slackMessage{Text: strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(d.Text)}
}

type slackMessage struct {
	Text        string `json:"text"`
	Markup      bool   `json:"mrkdwn"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}
