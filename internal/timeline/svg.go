package timeline

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"time"
)

// In pixels. Two drawings fit side by side in a README.
const (
	plotWidth, margin      = 320, 14
	top, bottom            = 72, 30
	laneHeight, rowPadding = 5, 3
	letterWidth            = 6
	longestLabel           = 48
)

const style = `text{font:10px sans-serif;fill:#444}.title{font-size:14px;font-weight:bold;fill:#111}` +
	`.name{font-family:monospace;text-anchor:end}.tick{text-anchor:middle}` +
	`line{stroke:#e2e2e2}.old .serving{fill:#56657a}.old .unready{fill:#c5ccd6}.new .serving{fill:#1f83d4}` +
	`.new .unready{fill:#b5dbf7}.outage{fill:#e02424}.dip{fill:#f59a9a}`

type drawing struct {
	bytes.Buffer
	Timeline
	left int
}

// SVG draws each workload's old pods over its new ones, and in red the times when it was short of Ready pods.
func (t Timeline) SVG(title string) []byte {
	d := &drawing{Timeline: t, left: 90}
	d.Length = max(t.Length, time.Second)
	height := top + bottom
	for _, r := range t.rows {
		d.left, height = max(d.left, margin+letterWidth*len([]rune(t.label(r)))+6), height+r.height()
	}
	width := d.left + plotWidth + margin
	d.printf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img">`,
		width, height)
	d.printf(`<title>%s</title><style>%s</style><rect width="100%%" height="100%%" fill="#fff"/>`, escaped(title), style)
	d.printf(`<text class="title" x="%d" y="22">%s</text><text x="%[1]d" y="38">%[3]s</text>`,
		margin, escaped(title), t.summary())
	d.legend()
	d.axis(height - bottom)
	y := top
	for _, r := range t.rows {
		d.row(r, y)
		y += r.height()
	}
	d.printf(`</svg>`)
	return d.Bytes()
}

func (d *drawing) printf(format string, args ...any) { d.Write(fmt.Appendf(nil, format+"\n", args...)) }

// escaped also replaces the characters that XML forbids, which an owner's name may hold.
func escaped(text string) string {
	var out strings.Builder
	// A Builder takes every write.
	_ = xml.EscapeText(&out, []byte(text))
	return out.String()
}

func (d *drawing) x(at time.Duration) float64 {
	return float64(d.left) + plotWidth*at.Seconds()/d.Length.Seconds()
}

// height leaves a lane for a replacement that never came.
func (r *row) height() int { return (len(r.old)+max(1, len(r.young)))*laneHeight + 2*rowPadding }

// label names the namespace only if there are several.
func (t Timeline) label(r *row) string {
	label := []rune(r.name)
	if t.rows[0].namespace != t.rows[len(t.rows)-1].namespace {
		label = []rune(r.namespace + "/" + r.name)
	}
	if len(label) > longestLabel {
		return "…" + string(label[len(label)-longestLabel+1:])
	}
	return string(label)
}

func (t Timeline) summary() string {
	count := func(of state) (n int) {
		for _, r := range t.rows {
			if slices.ContainsFunc(r.gaps, func(c change) bool { return c.to == of || c.to == darkness }) {
				n++
			}
		}
		return n
	}
	return fmt.Sprintf("Workloads: %d. Short of pods at some time: %d. Down altogether: %d.",
		len(t.rows), count(dip), count(darkness))
}

func (d *drawing) legend() {
	x := margin
	for _, entry := range []struct {
		age   string
		state state
		text  string
	}{
		{"old", serving, "old pod"},
		{"new", serving, "new pod"},
		{"new", unready, "pale: not serving"},
		{"key", dip, "fewer pods"},
		{"key", darkness, "no pod"},
	} {
		d.printf(`<g class="%s"><rect class="%s" x="%d" y="49" width="12" height="8"/></g><text x="%d" y="57">%s</text>`,
			entry.age, entry.state, x, x+16, entry.text)
		x += 28 + 5*len(entry.text)
	}
}

func (d *drawing) axis(y int) {
	const mostTicks = 8
	step := time.Second
	for factors := []time.Duration{2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600}; d.Length/step > mostTicks; {
		if step *= 2; len(factors) > 0 {
			step, factors = factors[0]*time.Second, factors[1:]
		}
	}
	for at := time.Duration(0); at <= d.Length; at += step {
		label := fmt.Sprintf("%.0f s", at.Seconds())
		if step >= time.Minute {
			label = fmt.Sprintf("%.0f min", at.Minutes())
		}
		d.printf(`<line x1="%.1f" x2="%.1[1]f" y1="%d" y2="%d"/><text class="tick" x="%.1[1]f" y="%[4]d">%s</text>`,
			d.x(at), top, y+4, y+16, label)
	}
}

func (d *drawing) row(r *row, y int) {
	d.printf(`<g class="row"><title>%s</title>`, escaped(r.kind+" "+r.namespace+"/"+r.name))
	d.printf(`<line x1="%d" x2="%d" y1="%d" y2="%[3]d"/>`, margin, d.left+plotWidth, y)
	d.printf(`<text class="name" x="%d" y="%d">%s</text>`, d.left-6, y+r.height()/2+3, escaped(d.label(r)))
	d.track(r.gaps, y+1, r.height()-1)
	for i, l := range slices.Concat(r.old, r.young) {
		age := "old"
		if i >= len(r.old) {
			age = "new"
		}
		d.printf(`<g class="%s"><title>%s</title>`, age, escaped(l.name))
		d.track(l.track, y+rowPadding+i*laneHeight+1, laneHeight-1)
		d.printf(`</g>`)
	}
	d.printf(`</g>`)
}

// track gives even the shortest gap a pixel.
func (d *drawing) track(t track, y, height int) {
	for i, c := range t {
		end := d.ended
		if i+1 < len(t) {
			end = t[i+1].at
		}
		if c.to != none {
			d.printf(`<rect class="%s" x="%.1f" y="%d" width="%.1f" height="%d"/>`,
				c.to, d.x(c.at), y, max(1, d.x(end)-d.x(c.at)), height)
		}
	}
}
