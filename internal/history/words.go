package history

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/printable"
)

// Headline says in one line which node went, why, and how that ended.
func (r Record) Headline() string {
	about := []string{"cluster " + r.Cluster, cmp.Or(map[string]string{"terminate": "scale-in"}[r.Cause], r.Cause)}
	if r.Node != "" && r.Instance != "" {
		about = append([]string{r.Instance}, about...)
	}
	took := r.Ended.Sub(r.Began).Round(time.Second)
	end := fmt.Sprintf("%s after %s: %s", strings.ReplaceAll(string(r.Outcome), "-", " "), took, r.Reason)
	switch {
	case r.Outcome == Drained:
		end = "drained in " + took.String()
	case r.Outcome == HeldUp && took == 0:
		end = "held up: " + r.Reason
	}
	for _, volume := range r.LostVolumes {
		end += "; lost " + volume.String()
	}
	if r.VolumesUnknown {
		end += "; whether it had a local volume is unknown"
	}
	return printable.Text(fmt.Sprintf("%s (%s) %s", cmp.Or(r.Node, r.Instance), strings.Join(about, ", "), end))
}

// Title is as in the log's other lines.
func (w Workload) Title() string { return printable.Text(w.Kind + " " + w.Namespace + "/" + w.Name) }

// Pods says what became of those on the node.
func (w Workload) Pods() string {
	var parts []string
	for i, count := range []int{w.Surged, w.Evicted, w.Deleted, w.Left} {
		if count > 0 {
			parts = append(parts, fmt.Sprint(count, " ", []string{"surged", "evicted", "deleted", "left"}[i]))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "ended")
}

// Dip says how short of pods it was, and for how long.
func (w Workload) Dip() string {
	switch {
	case w.Dipped():
	case w.Evicted+w.Deleted > 0:
		return "no fewer Ready than before"
	case w.RequestsAtRisk != "":
		return "no dip, but requests may have failed"
	default:
		return "no dip"
	}
	dip := fmt.Sprintf("down to %d of %d Ready at %s", w.FewestReady, w.Ready, w.ShortFrom.UTC().Format(time.TimeOnly))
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
