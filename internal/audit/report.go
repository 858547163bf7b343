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
	Verdict plan.Verdict `json:"verdict"`
	ScaleIn plan.Verdict `json:"scaleIn"`
	Spot    plan.Verdict `json:"spot"`
	Kubectl plan.Verdict `json:"kubectl"`
	// Webhook is another drainer's behind the webhook. NeverPicked has the autoscalers that would not begin such a drain.
	Webhook     plan.Verdict `json:"webhook"`
	NeverPicked []plan.Veto  `json:"neverPicked,omitempty"`
	Findings    []Finding    `json:"findings"`
}

// A Finding is one thing that an owner can change.
type Finding struct {
	Cause  plan.HindranceKind `json:"cause"`
	Reason string             `json:"reason"`
	// Fix is a command where one is safe, and else words. FixIf is what only the owner can know about it.
	Fix       string `json:"fix"`
	IsCommand bool   `json:"isCommand"`
	FixIf     string `json:"fixIf,omitempty"`
	// WrittenBackBy is the operator or the deployment tool that would undo a change which is made by hand.
	WrittenBackBy string `json:"writtenBackBy,omitempty"`
}

// A Summary counts the workloads' verdicts under each drainer.
type Summary struct {
	Kubectl  Counts `json:"kubectl"`
	Lifeboat Counts `json:"lifeboat"`
	Webhook  Counts `json:"webhook"`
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
	disks := c.diskHazards()
	for _, e := range entries {
		of := e.Workload
		s := newSubject(e.Finding, c.Namespaces[of.Namespace], sorted[of.Namespace])
		w := Workload{
			Namespace: of.Namespace, Kind: of.Kind, Name: of.Name, Ready: e.Ready, Findings: []Finding{},
			Verdict: e.Verdict, ScaleIn: e.scaleIn, Spot: e.spot, Kubectl: e.kubectl,
			Webhook: e.webhook, NeverPicked: e.Vetoes,
		}
		for _, h := range slices.Concat(e.Hindrances, disks[plan.WorkloadName(e.Pod)], s.dataHazards(), s.hazards(times)) {
			w.Findings = append(w.Findings, s.findingOf(h, times))
		}
		r.Workloads = append(r.Workloads, w)
		r.Summary.Kubectl.add(w.Kubectl)
		r.Summary.Lifeboat.add(w.Verdict)
		r.Summary.Webhook.add(w.Webhook)
	}
	slices.SortFunc(r.Workloads, func(a, b Workload) int {
		return cmp.Or(cmp.Compare(b.Verdict, a.Verdict), cmp.Compare(b.ScaleIn, a.ScaleIn),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return r
}
