package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

// A Sighting is what has been seen of a workload's pods. Its objects are shared, and must not be changed.
type Sighting struct {
	// Watches has the oldest first. A watch ends when it fails, or when more has to be read.
	Watches []history.Sighting
	// ReadyHere names those that show as Ready on the drain's node.
	ReadyHere []string
	// Preemptors are those for which the scheduler has made room, as they were then.
	Preemptors []*corev1.Pod
}

// Meet opens the entries of a node's pods that serve or have yet to be stopped.
// It also takes those that have been told to stop since the given time.
func Meet(ledger *history.Ledger, pods []*corev1.Pod, since, now time.Time) {
	for _, pod := range pods {
		_, isReady := plan.ReadySince(pod)
		switch stopped, served := plan.ServedUntil(pod); {
		case (plan.Policy{}).Ignores(pod):
		case pod.DeletionTimestamp == nil:
			EntryOf(ledger, pod).Meet(pod.Name, isReady, now)
		case served && !stopped.Before(since):
			EntryOf(ledger, pod).Meet(pod.Name, true, terms.Earlier(stopped, now))
		}
	}
}

// EntryOf finds or adds that of the pod's workload.
func EntryOf(ledger *history.Ledger, pod *corev1.Pod) *history.Entry {
	of := plan.WorkloadOf(pod)
	entry := ledger.Open(history.Workload{Namespace: of.Namespace, Kind: of.Kind, Name: of.Name, UID: string(of.UID)})
	// An operator may give each of its pods labels of its own.
	if entry.Scope == "" && entry.Selector == "" && (kube.HasReplicas(of.Kind) || of.Kind == "Job") {
		if required := requirementsOf(&metav1.LabelSelector{MatchLabels: pod.Labels}); len(required) > 0 {
			r := narrowest(pod, required)
			entry.Scope = r.Key + "=" + r.Values[0]
		}
	}
	return entry
}

// selectorOf is nil if all pods of the namespace have to be read.
func selectorOf(e history.Entry) *metav1.LabelSelector {
	selector, _ := metav1.ParseToLabelSelector(cmp.Or(e.Selector, e.Scope))
	return selector
}

// Follow widens the scopes to the ledger's workloads, which may have no pod on the node any more.
func (c *Cache) Follow(ledger history.Ledger) {
	for _, e := range ledger {
		if e.Kind != "Pod" {
			namesake, selector := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: e.Name}}, selectorOf(e)
			c.withState(e.Namespace, func(n *namespaceState) { n.scope.cover(namesake, selector) })
		}
	}
}

// Sighting is of a workload that is followed. It makes no request while the watch that a pass has started goes on.
func (c *Cache) Sighting(ctx context.Context, e history.Entry, node string) (Sighting, error) {
	var q query[*corev1.Pod]
	var journals []*journal
	selector, asked, goesOn := selectorOf(e), c.tickBegan(), false
	c.withState(e.Namespace, func(n *namespaceState) {
		if journals, goesOn = n.journalsOf(selector); !goesOn {
			q = c.podsIn(e.Namespace, n.distrusted).of(n.scope.partWith(selector))
		}
	})
	if !goesOn {
		key := fmt.Sprint("journal of ", q.key, q.part.key, q.listedSince.UnixNano())
		if _, err := share(ctx, c, key, asked, func() (*informer, error) {
			return informerFor(c.ctx, c, c.Client.Core.Pods(e.Namespace), q, asked)
		}); err != nil {
			return Sighting{}, listing("pods", err)
		}
		c.withState(e.Namespace, func(n *namespaceState) { journals, _ = n.journalsOf(selector) })
	}
	var s Sighting
	for _, j := range journals {
		j.addTo(&s, workloadName{e.Kind, e.Name}, node)
	}
	return s, nil
}

func (j *journal) addTo(s *Sighting, workload workloadName, node string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	t := j.tallyOf(workload)
	s.Watches, s.ReadyHere = append(s.Watches, t.Sighting), nil
	s.Preemptors = slices.AppendSeq(s.Preemptors, maps.Values(t.preemptors))
	for _, pod := range t.ready {
		if pod.Spec.NodeName == node {
			s.ReadyHere = append(s.ReadyHere, pod.Name)
		}
	}
}

// Victims are the pods that have been preempted on the node for which a pod was nominated. They say so while they stop.
func (c *Cache) Victims(ctx context.Context, preemptor *corev1.Pod) ([]*corev1.Pod, error) {
	const tries, pause = 4, 250 * time.Millisecond
	node := preemptor.Status.NominatedNodeName
	return share(ctx, c, fmt.Sprint("victims of ", preemptor.UID, node), time.Time{}, func() ([]*corev1.Pod, error) {
		for try := 1; ; try++ {
			pods, err := c.Client.PodsOn(c.ctx, node)
			victims := slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
				return plan.DisruptionOf(pod) != corev1.PodReasonPreemptionByScheduler || pod.DeletionTimestamp == nil
			})
			if len(victims) > 0 || err != nil || try == tries || preemptor.Spec.NodeName != "" {
				return victims, err
			}
			// The scheduler may write the nomination first.
			time.Sleep(pause)
		}
	})
}
