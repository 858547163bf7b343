// Command chart prints docs/reservations.svg, from the profiles themselves.
package main

import (
	"fmt"
	"log"
	"strings"

	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
)

const (
	width, height         = 920, 400
	plotWidth, plotHeight = 370, 250
	plotTop, gridLines    = 70, 5
)

// machines are the m5 family, with 4 GiB a vCPU, and the limits on pods that EKS gives them.
var machines = []struct{ cpus, pods int }{
	{2, 29}, {4, 58}, {8, 58}, {16, 234}, {32, 234}, {48, 234}, {64, 737}, {96, 737},
}

// Lines differ in their dashes too, since some lie on top of each other.
var pens = []struct{ color, dashes string }{
	{"#d55e00", "none"}, {"#e69f00", "7 5"}, {"#0072b2", "none"}, {"#56b4e9", "7 5"}, {"#009e73", "none"}, {"#666", "2 4"},
}

type panel struct {
	title string
	left  int
	top   float64
	value func(reserve.Reservation) float64
}

var panels = []panel{
	{"Reserved memory, GiB", 60, 15, func(r reserve.Reservation) float64 {
		return float64(r.Memory) / float64(reserve.Gi)
	}},
	{"Reserved CPU, millicores", 515, 1250, func(r reserve.Reservation) float64 { return float64(r.CPU) }},
}

func main() {
	svg, err := draw()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(svg)
}

type canvas struct{ strings.Builder }

func (c *canvas) add(format string, args ...any) { fmt.Fprintf(&c.Builder, format+"\n", args...) }

func (c *canvas) line(pen int, points string) {
	c.add(`<polyline points="%s" fill="none" stroke="%s" stroke-width="2.5" stroke-dasharray="%s"/>`,
		points, pens[pen].color, pens[pen].dashes)
}

func draw() (string, error) {
	var c canvas
	c.add(
		`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12" fill="#222">`,
		width, height)
	c.add(`<title>Reservation against node size, by profile</title>`)
	c.add(`<rect width="%d" height="%d" fill="#fff"/>`, width, height)
	for i, profile := range reserve.BuiltIn() {
		x := 60 + i*143
		c.line(i, fmt.Sprintf("%d,20 %d,20", x, x+30))
		c.add(`<text x="%d" y="24">%s</text>`, x+36, profile.Name)
	}
	for _, p := range panels {
		p.drawAxes(&c)
		if err := p.drawProfiles(&c); err != nil {
			return "", err
		}
	}
	c.add(`</svg>`)
	return c.String(), nil
}

func (p panel) x(machine int) int { return p.left + 15 + machine*(plotWidth-30)/(len(machines)-1) }

func (p panel) y(value float64) float64 { return plotTop + plotHeight*(1-value/p.top) }

func (p panel) drawAxes(c *canvas) {
	c.add(`<text x="%d" y="%d" font-size="14" font-weight="bold">%s</text>`, p.left, plotTop-14, p.title)
	for i := range gridLines + 1 {
		value := p.top * float64(i) / gridLines
		c.add(`<path d="M%d %.1fh%d" stroke="#ddd"/>`, p.left, p.y(value), plotWidth)
		c.add(`<text x="%d" y="%.1f" text-anchor="end">%.0f</text>`, p.left-6, p.y(value)+4, value)
	}
	for row, name := range []string{"vCPUs", "GiB", "pods"} {
		y := plotTop + plotHeight + 22 + 17*row
		c.add(`<text x="%d" y="%d" text-anchor="end" fill="#666">%s</text>`, p.left-6, y, name)
		for i, m := range machines {
			c.add(`<text x="%d" y="%d" text-anchor="middle">%d</text>`, p.x(i), y, []int{m.cpus, 4 * m.cpus, m.pods}[row])
		}
	}
}

func (p panel) drawProfiles(c *canvas) error {
	for pen, profile := range reserve.BuiltIn() {
		var points []string
		for i, m := range machines {
			r, err := profile.Reserve(reserve.Size{CPUs: m.cpus, Memory: reserve.Bytes(4*m.cpus) * reserve.Gi, MaxPods: m.pods})
			if err != nil {
				return err
			}
			if p.value(r) > p.top {
				return fmt.Errorf("%s: %s goes past the top of the axis", p.title, profile.Name)
			}
			points = append(points, fmt.Sprintf("%d,%.1f", p.x(i), p.y(p.value(r))))
		}
		c.line(pen, strings.Join(points, " "))
	}
	return nil
}
