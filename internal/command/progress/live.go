package progress

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/lifeboat-k8s/lifeboat/internal/command/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/printable"
)

const (
	// redrawInterval looks live, and does not flicker.
	redrawInterval = 200 * time.Millisecond
	// eraseLines moves up by a number of lines, and clears from there on.
	eraseLines = "\r\x1b[%dA\x1b[J"
)

type live struct {
	terminal *os.File
	began    time.Time
	timer    *time.Timer

	mu     sync.Mutex
	nodes  map[string]drain.Node
	drawn  int
	closed bool
}

func newLive(terminal *os.File) *live {
	l := &live{terminal: terminal, began: time.Now(), nodes: map[string]drain.Node{}}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timer = time.AfterFunc(redrawInterval, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if !l.closed {
			l.draw("")
			l.timer.Reset(redrawInterval)
		}
	})
	return l
}

func (l *live) Update(node drain.Node) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.nodes[node.Name] = node
}

func (l *live) Note(text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.draw(printable.Text(text) + "\n")
}

func (l *live) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.draw("")
}

// draw replaces the last frame. What goes above it stays on the screen.
func (l *live) draw(above string) {
	width, height, err := term.GetSize(int(l.terminal.Fd()))
	if err != nil || width == 0 {
		width, height = 80, 24
	}
	var out strings.Builder
	if l.drawn > 0 {
		fmt.Fprintf(&out, eraseLines, l.drawn)
	}
	out.WriteString(above)
	lines := frame(slices.Collect(maps.Values(l.nodes)), time.Since(l.began), width, height)
	for _, line := range lines {
		out.WriteString(line + "\n")
	}
	l.drawn = len(lines)
	_, _ = l.terminal.WriteString(out.String())
}

// frame fits the screen, since lines that wrap or scroll away could not be erased. Busy nodes come first.
func frame(nodes []drain.Node, elapsed time.Duration, width, height int) []string {
	if len(nodes) == 0 {
		return nil
	}
	order := []drain.State{
		drain.Draining, drain.Settling, drain.Incomplete, drain.Waiting, drain.Drained, drain.StillCordoned, drain.Reopened,
	}
	slices.SortFunc(nodes, func(a, b drain.Node) int {
		return cmp.Or(cmp.Compare(slices.Index(order, a.State), slices.Index(order, b.State)), cmp.Compare(a.Name, b.Name))
	})
	var lines, totals []string
	states := map[drain.State]int{}
	for _, node := range nodes {
		states[node.State]++
		lines = append(lines, describe(node)...)
	}
	for _, state := range order {
		if states[state] > 0 {
			totals = append(totals, fmt.Sprintf("%d %s", states[state], state))
		}
	}
	lines = append(lines[:min(len(lines), max(0, height-2))],
		fmt.Sprintf("Nodes after %s: %s", elapsed.Truncate(time.Second), strings.Join(totals, ", ")))
	for i, line := range lines {
		runes := []rune(printable.Text(line))
		lines[i] = string(runes[:min(len(runes), width-1)])
	}
	return lines
}

// describe gives a node a line, and a busy one a second for what it waits for.
func describe(node drain.Node) []string {
	lines := []string{fmt.Sprintf("%s  %s", node.Name, node.State)}
	if node.State != drain.Draining && node.State != drain.Settling {
		return lines
	}
	if node.State == drain.Draining {
		toMove := len(node.Pods) - node.Count(drain.Has(drain.Ignored))
		lines[0] += fmt.Sprintf("  %d of %d pods gone", toMove-node.Count(drain.Pod.IsLeft), toMove)
	}
	if node.Error != "" {
		return append(lines, "  "+node.Error)
	}
	for _, result := range []drain.Result{drain.Released, drain.Remaining} {
		if i := slices.IndexFunc(node.Pods, drain.Has(result)); i >= 0 {
			return append(lines, fmt.Sprintf("  %s: %s", nameOf(node.Pods[i]), node.Pods[i].Reason))
		}
	}
	if i := slices.IndexFunc(node.Pods, drain.Pod.IsLeft); i >= 0 {
		return append(lines, fmt.Sprintf("  %s: it is stopping", nameOf(node.Pods[i])))
	}
	return lines
}
