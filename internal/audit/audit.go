// Package audit says what each workload of a cluster would suffer if any one of its nodes went, and what its owner can
// do about that. It makes no call, and leaves each decision about a pod to the drain's own planner.
package audit

import (
	"cmp"
	"maps"
	"runtime"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/placement"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

// A Cluster is what was read of one.
type Cluster struct {
	// Namespaces are those to audit, by name.
	Namespaces map[string]*Namespace
	// Places is nil if the nodes may not be listed. There is then taken to be room.
	Places *placement.Cluster
	Nodes  []*corev1.Node
	// Storage is nil if no pod has a claim, or the volumes may not be listed.
	Storage *placement.Storage
}

// A Namespace has what a drain reads, and what only an audit does.
type Namespace struct {
	plan.Objects
	Quotas []corev1.ResourceQuota
}

// Times are those that a drain would have.
type Times struct{ ScaleIn, Spot, SurgeTimeout time.Duration }

// An entry gathers one workload's findings, one for each of its nodes and each way in which that can go.
type entry struct {
	plan.Finding
	scaleIn, spot, kubectl, webhook plan.Verdict
}

// Run takes each node by itself.
func Run(c Cluster, times Times, now time.Time) (Report, error) {
	s := plan.Snapshot{Namespaces: map[string]*plan.Namespace{}}
	audited := map[string][]*corev1.Pod{}
	around := plan.Surroundings{Cluster: c.Places, Quotas: map[string][]corev1.ResourceQuota{}}
	for name, namespace := range c.Namespaces {
		s.Namespaces[name], around.Quotas[name] = plan.NewNamespace(namespace.Objects), namespace.Quotas
		groupByNode(audited, namespace.Pods)
	}
	byNode, err := parallel.Map(slices.Sorted(maps.Keys(audited)), runtime.GOMAXPROCS(0),
		func(node string) ([]entry, error) {
			s := s
			s.Pods = audited[node]
			return times.entriesOf(node, s, around, now)
		})
	if err != nil {
		return Report{}, err
	}
	return c.report(worstOf(slices.Concat(byNode...)), s.Namespaces, times), nil
}

func groupByNode(byNode map[string][]*corev1.Pod, pods []*corev1.Pod) {
	for _, pod := range pods {
		if node := pod.Spec.NodeName; node != "" {
			byNode[node] = append(byNode[node], pod)
		}
	}
}

func (t Times) entriesOf(node string, s plan.Snapshot, around plan.Surroundings, now time.Time) ([]entry, error) {
	judge := func(drainer plan.Drainer, e terms.Entry) ([]plan.Finding, error) {
		order := plan.Order{Policy: plan.Policy{SurgeTimeout: t.SurgeTimeout}, Terms: terms.Of(now, e), Node: node}
		return plan.Judge(drainer, s, order, around, now)
	}
	within := func(cause terms.Cause, notice time.Duration) terms.Entry {
		return terms.Entry{Cause: cause, Notice: terms.Notice{At: now, Deadline: now.Add(notice)}}
	}
	kubectl, err := judge(plan.Kubectl, terms.Lenient())
	// All have the same workloads, in the same order, and fail alike.
	webhook, _ := judge(plan.BehindWebhook, terms.Lenient())
	scaleIn, _ := judge(plan.Next, within(terms.Terminate, t.ScaleIn))
	spot, _ := judge(plan.Next, within(terms.Spot, t.Spot))
	var entries []entry
	for i := range kubectl {
		entries = append(entries, entry{Finding: scaleIn[i], scaleIn: scaleIn[i].Verdict, kubectl: kubectl[i].Verdict},
			entry{Finding: spot[i], spot: spot[i].Verdict, webhook: webhook[i].Verdict})
	}
	return entries, err
}

// worstOf has one entry for each workload, with one hindrance of each cause. Those of its worst node come first.
func worstOf(entries []entry) (worst []*entry) {
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(b.Verdict, a.Verdict) })
	byUID := map[types.UID]*entry{}
	for _, e := range entries {
		merged := byUID[e.Workload.UID]
		if merged == nil {
			merged = &entry{Finding: e.Finding}
			merged.Hindrances, merged.Vetoes, byUID[e.Workload.UID], worst = nil, nil, merged, append(worst, merged)
		}
		merged.scaleIn, merged.spot = max(merged.scaleIn, e.scaleIn), max(merged.spot, e.spot)
		merged.kubectl, merged.webhook = max(merged.kubectl, e.kubectl), max(merged.webhook, e.webhook)
		for _, v := range e.Vetoes {
			if !slices.ContainsFunc(merged.Vetoes, func(known plan.Veto) bool { return known.Autoscaler == v.Autoscaler }) {
				merged.Vetoes = append(merged.Vetoes, v)
			}
		}
		for _, h := range e.Hindrances {
			if !slices.ContainsFunc(merged.Hindrances, func(known plan.Hindrance) bool { return known.Kind == h.Kind }) {
				merged.Hindrances = append(merged.Hindrances, h)
			}
		}
	}
	return worst
}
