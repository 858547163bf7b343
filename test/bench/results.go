package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

type key struct{ work, contender string }

// results are shared between rows, so that the fleet is run once for all that compare with it.
type results map[key][]outcome

func (r results) sorted(w work, c contender, figure func(outcome) float64) (values []float64) {
	for _, o := range r[key{w.name, c.name}] {
		values = append(values, figure(o))
	}
	slices.Sort(values)
	return values
}

func (r results) median(w work, c contender, figure func(outcome) float64) float64 {
	values := r.sorted(w, c, figure)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func (r results) most(w work, c contender, figure func(outcome) float64) float64 {
	return slices.Max(r.sorted(w, c, figure))
}

// report writes two tables in Markdown, and counts the targets that were missed.
func (r results) report(out io.Writer, chosen []row) (missed int, _ error) {
	var text strings.Builder
	text.WriteString("\n| Row | Measure | Measured | Target | |\n|---|---|--:|--:|---|\n")
	for _, row := range chosen {
		for _, v := range row.judge(r) {
			target, result := fmt.Sprint(v.sign, " ", v.target), "met"
			if v.sign == "" {
				target, result = "", ""
			} else if !v.holds() {
				missed, result = missed+1, "**missed**"
			}
			fmt.Fprintf(&text, "| `%s` | %s | %.3g | %s | %s |\n", row.name, v.what, v.value, target, result)
		}
	}
	text.WriteString("\n| Work | Contender | Runs | Seconds (spread) | Outages | Requests (writes) per pod | " +
		"MB read | Peak MB | Processor seconds: contender, control plane, lab |\n|---|---|--:|--:|--:|--:|--:|--:|--:|\n")
	shown := map[key]bool{}
	for _, row := range chosen {
		for _, h := range row.heats {
			if k := (key{h.work.name, h.name}); !shown[k] {
				shown[k] = true
				text.WriteString(r.line(h))
			}
		}
	}
	_, err := io.WriteString(out, text.String())
	return missed, err
}

func (r results) line(h heat) string {
	clock := seconds
	if h.cordonsOnly {
		clock = func(o outcome) float64 { return o.cordonSeconds }
	}
	median := func(figure func(outcome) float64) float64 { return r.median(h.work, h.contender, figure) }
	times, spread := r.sorted(h.work, h.contender, clock), ""
	if len(times) > 1 {
		spread = fmt.Sprintf(" (%.1f–%.1f)", times[0], times[len(times)-1])
	}
	return fmt.Sprintf("| %s | %s | %d | %.1f%s | %.0f | %.1f (%.1f) | %.1f | %.0f | %.1f, %.1f, %.1f |\n",
		h.work.name, h.name, len(times), median(clock), spread, median(outages),
		median(requests), median(func(o outcome) float64 { return o.writes }), median(read), median(memory),
		median(func(o outcome) float64 { return o.processor.contender }),
		median(func(o outcome) float64 { return o.processor.controlPlane }),
		median(func(o outcome) float64 { return o.processor.lab }))
}

// chart draws the fleet's medians as bars.
func (r results) chart() []byte {
	const left, width, pitch = 190, 300, 30
	contenders := []contender{kubectlAtOnce, command, onHooks}
	longest := 0.0
	for _, c := range contenders {
		longest = max(longest, r.median(fleet, c, seconds))
	}
	svg := fmt.Appendf(nil,
		`<svg xmlns="http://www.w3.org/2000/svg" width="650" height="140" role="img" `+
			`font-family="sans-serif" font-size="13">`+
			`<rect width="100%%" height="100%%" fill="#fff"/>`+
			"\n"+`<text x="12" y="24" font-weight="bold">Draining %d nodes with %d pods</text>`+"\n", fleet.nodes, fleet.pods())
	for i, c := range contenders {
		took, dark, y := r.median(fleet, c, seconds), r.median(fleet, c, outages), 42+i*pitch
		colour := map[bool]string{true: "#e02424", false: "#1f83d4"}[dark > 0]
		svg = fmt.Appendf(svg,
			`<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.0f" height="20" fill="%s"/>`+
				`<text x="%.0f" y="%[2]d">%.1[9]f s, %.0f outages</text>`+
				"\n",
			left-8, y+15, c.name, left, y, width*took/longest, colour, left+width*took/longest+8, took, dark)
	}
	return append(svg, "</svg>\n"...)
}
