package audit

import (
	"cmp"
	"slices"

	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// A Report is audit's JSON: add fields, but never rename one or change its meaning.
type Report struct {
	// Workloads has the worst first.
	Workloads []Workload `json:"workloads"`
	Summary   Summary    `json:"summary"`
	// Unread names the kinds that the user may not list, and that the verdicts therefore leave out.
	Unread []string `json:"unread,omitempty"`
}

// A Workload is one row.
type Workload struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Ready     int    `json:"ready"`
	// Verdict is the worse of ScaleIn and Spot.
	Verdict  plan.Verdict `json:"verdict"`
	ScaleIn  plan.Verdict `json:"scaleIn"`
	Spot     plan.Verdict `json:"spot"`
	Kubectl  plan.Verdict `json:"kubectl"`
	Findings []Finding    `json:"findings"`
}

// A Finding is one thing that an owner can change.
type Finding struct {
	Cause  plan.HindranceKind `json:"cause"`
	Reason string             `json:"reason"`
	// Fix is a command wherever one can do it. FixIf is what only the owner can know about it.
	Fix   string `json:"fix"`
	FixIf string `json:"fixIf,omitempty"`
}

// A Summary counts the workloads' verdicts under each drainer.
type Summary struct {
	Kubectl  Counts `json:"kubectl"`
	Lifeboat Counts `json:"lifeboat"`
}

// Counts are by verdict.
type Counts struct {
	Safe   int `json:"safe"`
	Dips   int `json:"dips"`
	Outage int `json:"outage"`
	Blocks int `json:"blocks"`
}

func (c *Counts) add(v plan.Verdict) { *[]*int{&c.Safe, &c.Dips, &c.Outage, &c.Blocks}[v]++ }

// AtLeast counts the workloads with that verdict, or a worse one.
func (r Report) AtLeast(v plan.Verdict) int {
	if i := slices.IndexFunc(r.Workloads, func(w Workload) bool { return w.Verdict < v }); i >= 0 {
		return i
	}
	return len(r.Workloads)
}

func (c Cluster) report(entries []*entry, sorted map[string]*plan.Namespace, times Times) Report {
	r := Report{Workloads: []Workload{}}
	for _, e := range entries {
		of := e.Workload
		s := subject{e.Finding, c.Namespaces[of.Namespace]}
		w := Workload{
			Namespace: of.Namespace, Kind: of.Kind, Name: of.Name, Ready: e.Ready, Findings: []Finding{},
			Verdict: e.Verdict, ScaleIn: e.scaleIn, Spot: e.spot, Kubectl: e.kubectl,
		}
		for _, h := range slices.Concat(e.Hindrances, s.hazards(times, sorted[of.Namespace].TargetedThrough(e.Pod))) {
			w.Findings = append(w.Findings, s.findingOf(h, times))
		}
		r.Workloads = append(r.Workloads, w)
		r.Summary.Kubectl.add(w.Kubectl)
		r.Summary.Lifeboat.add(w.Verdict)
	}
	slices.SortFunc(r.Workloads, func(a, b Workload) int {
		return cmp.Or(cmp.Compare(b.Verdict, a.Verdict), cmp.Compare(b.ScaleIn, a.ScaleIn),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return r
}
