// Package progress shows a drain to the person, or the log, that is watching it.
package progress

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/lifeboat-k8s/lifeboat/internal/command/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/printable"
)

// A Display follows a command. It ignores failed writes: a drain must end properly even if no one reads.
type Display interface {
	drain.Observer
	// Close shows the last state.
	Close()
}

// New redraws a line per node on a terminal, and appends a line per change to anything else.
// Unless it is alone there, it cannot redraw.
func New(w io.Writer, isAlone bool) Display {
	if file, ok := w.(*os.File); ok && isAlone && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		return newLive(file)
	}
	return &plain{w: w, nodes: map[string]drain.Node{}}
}

// PrintLine writes one printable line.
func PrintLine(w io.Writer, line string) { _, _ = fmt.Fprintln(w, printable.Text(line)) }

func nameOf(pod drain.Pod) string { return pod.Namespace + "/" + pod.Name }
