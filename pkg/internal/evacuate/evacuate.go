// Package evacuate moves the pods off a node, replacement first. It knows nothing of AWS.
//
// A drain is a series of passes. Each reads the world, works out one step per pod by pure
// functions (decide.go, step.go, workload.go) and takes it, so resuming is the same as starting.
package evacuate

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/pkg/internal/cluster"
)

const (
	podsAtOnce = 32
	// retryPause bounds the rate at which a refused write is repeated.
	retryPause = 2 * time.Second
)

// An Order says which node to empty, and how much time there is.
type Order struct {
	Node string
	// Deadline is when the machine goes regardless.
	Deadline time.Time
	// Urgent lifts each Deployment's maxSurge, when there is no time to take turns.
	Urgent       bool
	SurgeTimeout time.Duration
	Log          *slog.Logger
}

// A Holdout is a pod that is still on the node.
type Holdout struct {
	Pod string
	// StopsBy is the end of its grace period, or zero if it has not been told to stop.
	StopsBy time.Time
}

// An Evacuator drains any number of one cluster's nodes side by side.
// What it remembers only saves requests and log lines, so it may be dropped at any time.
type Evacuator struct {
	client        *cluster.Client
	surveys       sharedReads[survey]
	drainingNodes sharedReads[sets.Set[string]]

	mu   sync.Mutex
	last map[types.UID]attempt
}

type attempt struct {
	planned verb
	taken   step
	at      time.Time
	failure string
}

// New makes no call.
func New(client *cluster.Client) *Evacuator {
	return &Evacuator{client: client, last: map[types.UID]attempt{}}
}

// Pass takes the next step for each pod of a cordoned node, and lists those that are left.
// Passes that begin together share their reads. One pod's trouble is logged, and holds up no other.
func (e *Evacuator) Pass(ctx context.Context, order Order) ([]Holdout, error) {
	began := time.Now()
	pods, err := e.client.Core.Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("spec.nodeName", order.Node).String(),
	})
	if err != nil {
		return nil, fmt.Errorf("listing the pods of %s: %w", order.Node, err)
	}
	var mu sync.Mutex
	var left []Holdout
	var group errgroup.Group
	group.SetLimit(podsAtOnce)
	for i := range pods.Items {
		group.Go(func() error {
			if holdout, holds := e.advance(ctx, order, &pods.Items[i], began); holds {
				mu.Lock()
				defer mu.Unlock()
				left = append(left, holdout)
			}
			return nil
		})
	}
	return left, group.Wait()
}

func (e *Evacuator) advance(ctx context.Context, order Order, pod *corev1.Pod, began time.Time) (_ Holdout, holds bool) {
	s := e.situate(ctx, order, pod, began)
	now := time.Now()
	next := s.next(order, now)
	holdout := Holdout{Pod: pod.Namespace + "/" + pod.Name}

	e.mu.Lock()
	last := e.last[pod.UID]
	e.mu.Unlock()
	if last.failure != "" && last.planned == next.verb && now.Sub(last.at) < retryPause {
		return holdout, true
	}
	taken, err := e.take(ctx, s, next, now)
	this := attempt{planned: next.verb, taken: taken, at: now}
	if err != nil {
		this.failure = err.Error()
	}
	e.mu.Lock()
	e.last[pod.UID] = this
	e.mu.Unlock()
	this.logIfNew(order.Log.With("pod", holdout.Pod), last)

	if isTerminating(s.pod) || err == nil && (taken.verb == evictPod || taken.verb == deletePod) {
		holdout.StopsBy = stopsBy(s.pod, time.Now())
	}
	return holdout, taken.verb != ignorePod
}

func (a attempt) logIfNew(log *slog.Logger, last attempt) {
	switch {
	case a.taken == last.taken && a.failure == last.failure, a.taken.verb == ignorePod:
	case a.failure != "":
		log.Warn("could not "+string(a.taken.verb), "reason", a.taken.reason, "error", a.failure)
	default:
		log.Info(string(a.taken.verb), "reason", a.taken.reason)
	}
}
