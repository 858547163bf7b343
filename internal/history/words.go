package history

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/printable"
)

func clock(t time.Time) string { return t.UTC().Format(time.TimeOnly) }

// Headline says in one line which node went, why, and how that ended.
func (r Record) Headline() string {
	var about []string
	if r.Node != "" && r.Instance != "" {
		about = append(about, r.Instance)
	}
	if r.Cluster != "" {
		about = append(about, "cluster "+r.Cluster)
	}
	about = append(about, cmp.Or(map[string]string{"terminate": "scale-in"}[r.Cause], r.Cause))
	says := []string{r.end()}
	for _, volume := range r.LostVolumes {
		if r.Outcome == UnderWay {
			says = append(says, "will lose "+volume.String()+": copy its data off now")
		} else {
			says = append(says, "lost "+volume.String())
		}
	}
	if r.VolumesUnknown {
		says = append(says, "whether it had a local volume is unknown")
	}
	if r.Unknown != "" {
		says = append(says, "this record is not whole: "+r.Unknown)
	}
	return printable.Text(
		fmt.Sprintf("%s (%s) %s", cmp.Or(r.Node, r.Instance), strings.Join(about, ", "), strings.Join(says, "; ")))
}

func (r Record) end() string {
	switch took := r.LastHeard().Sub(r.Began).Round(time.Second); {
	case r.Outcome == UnderWay && r.Deadline.IsZero():
		return "under way, as of " + clock(r.AsOf)
	case r.Outcome == UnderWay:
		return fmt.Sprintf("under way, as of %s; its machine goes by %s", clock(r.AsOf), r.Deadline.Format(time.RFC3339))
	case r.Outcome == Drained:
		return "drained in " + took.String()
	case r.Outcome == HeldUp && took == 0:
		return "held up: " + r.Reason
	default:
		return fmt.Sprintf("%s after %s: %s", strings.ReplaceAll(string(r.Outcome), "-", " "), took, r.Reason)
	}
}

// Write gives the drain a line, and each of its workloads one below that.
func (r Record) Write(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, r.Began.UTC().Format(time.RFC3339), r.Headline())
	for _, w := range r.Workloads {
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n", w.Title(), w.Pods(), r.DipOf(w), w.Why())
	}
	if r.Truncated {
		fmt.Fprintf(table, "  Only its first %d workloads were recorded.\n", MaxWorkloads)
	}
	return table.Flush()
}

// Title is as in the log's other lines.
func (w Workload) Title() string { return printable.Text(w.Kind + " " + w.Namespace + "/" + w.Name) }

// Pods says what became of those that the drain bore on.
func (w Workload) Pods() string {
	var parts []string
	for i, count := range []int{w.Surged, w.Evicted, w.Deleted, w.Ended, w.Preempted, w.Left} {
		if count > 0 {
			parts = append(parts, fmt.Sprint(count, " ", []End{Surged, Evicted, Deleted, Ended, Preempted, "left"}[i]))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "ended")
}

// Why is its reason, with its warning.
func (w Workload) Why() string {
	if w.Warning == nil {
		return printable.Text(w.Reason)
	}
	return printable.Text(fmt.Sprintf("%s; pod %s will be stopped at %s, unless you %s",
		w.Reason, w.Warning.Pod, w.Warning.StopsAt.UTC().Format(time.RFC3339), w.Warning.Remedy))
}

// DipOf says how short of pods one of its workloads was, and for how long.
func (r Record) DipOf(w Workload) string {
	switch {
	case w.Dipped() && w.Unknown != "":
		return w.dip() + ", or lower: " + w.Unknown
	case w.Dipped():
		return w.dip()
	case w.Unknown != "":
		return "unknown: " + w.Unknown
	case r.Outcome == UnderWay:
		return "no dip so far"
	case w.Losses()+w.Ended > 0:
		return "no fewer Ready than before"
	case w.RequestsAtRisk != "":
		return "no dip, but requests may have failed"
	}
	return "no dip"
}

func (w Workload) dip() string {
	dip := fmt.Sprintf("down to %d of %d Ready at %s", w.FewestReady, w.Ready, clock(w.ShortFrom))
	switch {
	case w.Kind == "Pod":
		return dip + ", for good"
	case w.ShortSeconds == nil:
		return dip + ", for a time yet to be measured"
	case w.StillShort:
		return fmt.Sprintf("%s, still short after %s", dip, time.Duration(*w.ShortSeconds)*time.Second)
	}
	return fmt.Sprintf("%s, short for %s", dip, time.Duration(*w.ShortSeconds)*time.Second)
}

func (v Volume) String() string {
	switch {
	case v.Pod != "":
		return fmt.Sprintf("local volume %s of pod %s/%s", v.Name, v.Namespace, v.Pod)
	case v.Claim != "":
		return fmt.Sprintf("local volume %s of claim %s/%s", v.Name, v.Namespace, v.Claim)
	}
	return "retained local volume " + v.Name
}
