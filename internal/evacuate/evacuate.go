// Package evacuate moves the pods off a node, replacement first. It knows nothing of AWS.
//
// A drain is a series of passes. Each reads the world into a view (read.go), works out one step per
// pod by pure functions (from decide.go and step.go on) and takes it, so resuming is the same as starting.
package evacuate

import (
	"context"
	"slices"
	"time"

	"github.com/sourcegraph/conc/pool"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/printable"
)

const (
	// PassInterval is the longest pause between a node's passes, unless dozens are drained at once.
	PassInterval = 500 * time.Millisecond

	podsAtOnce = 32
	// retryPause bounds the rate at which a refused write is repeated.
	retryPause = 2 * time.Second

	goesLastReason = "it goes last, once the node's other pods have stopped"
)

// A Status is how a pod stands after a pass.
type Status struct {
	Pod types.NamespacedName
	UID types.UID
	// Object is the pod as it was before the step. It is shared, and must not be changed.
	Object *corev1.Pod
	// Verb is the step that was taken or tried, and Failure is empty unless it failed.
	Verb            Verb
	Reason, Failure string
	// Released is whether it has been taken from its ReplicaSet, and Replaced whether this step stopped it with no dip.
	Released, Replaced bool
	// Forced is whether the step was taken because its time was up.
	Forced bool
	// StopsBy is the end of its grace period, or zero if it has not been told to stop.
	StopsBy time.Time
}

// Holds is whether the drain has to go on for this pod.
func (s Status) Holds() bool { return s.Verb != Skip && s.Verb != Stay }

// Serves is whether the pod has yet to be told to stop, and will be.
func (s Status) Serves() bool { return s.Holds() && s.StopsBy.IsZero() }

// An Evacuator drains any number of one cluster's nodes side by side. It may be dropped at any time.
type Evacuator struct {
	client *kube.Client
	memory memory
	// following is nil unless it watches.
	following *following

	onNodes, pods mirrors[*corev1.Pod]
	replicaSets   mirrors[*appsv1.ReplicaSet]
	deployments   mirrors[*appsv1.Deployment]
	statefulSets  mirrors[*appsv1.StatefulSet]
	claims        mirrors[*corev1.PersistentVolumeClaim]
	leaving       mirror[*metav1.PartialObjectMetadata]
	hashes        knownHashes
	scopes        scopes

	surveys       sharedReads[*survey]
	selectors     sharedReads[selectors]
	drainingNodes sharedReads[drainingNodes]
	allNodes      sharedReads[map[string]*corev1.Node]
	attachments   sharedReads[sets.Set[string]]
	balancers     sharedReads[bool]
}

// New makes no call.
func New(client *kube.Client) *Evacuator {
	e := &Evacuator{client: client}
	e.hashes.byNamespace, e.scopes.byNamespace = map[string]sets.Set[string]{}, map[string]scope{}
	return e
}

// A turn is one pod during one pass.
type turn struct {
	view
	pod    *corev1.Pod
	next   step
	status Status
	// patchFailed is whether a patch failed although the API server answers.
	patchFailed bool
}

// Pass takes the next step for each pod of a cordoned node. One pod's trouble holds up no other.
func (e *Evacuator) Pass(ctx context.Context, order Order) ([]Status, error) {
	e.gather(ctx)
	began := e.following.tickBegan()
	pods, err := e.podsOn(ctx, order.Node)
	if err != nil {
		return nil, err
	}
	statuses := e.stepAll(ctx, order, pods, began)
	if e.following == nil || slices.ContainsFunc(statuses, Status.Holds) {
		return statuses, nil
	}
	// A machine may go because its node is empty, so a watch's word is not taken for that.
	listed, err := e.client.PodsOn(ctx, order.Node)
	if err != nil {
		return nil, err
	}
	pods = pointersTo(listed)
	e.scopes.include(pods)
	return e.stepAll(ctx, order, pods, began), nil
}

func (e *Evacuator) stepAll(ctx context.Context, order Order, pods []*corev1.Pod, began time.Time) []Status {
	e.following.subscribe(order.Node, pods)
	turns := make([]*turn, len(pods))
	for i, pod := range pods {
		turns[i] = &turn{pod: pod}
	}
	lookAndStep := func(t *turn) {
		t.view, t.pod = e.look(ctx, order, t.pod, began)
		before := e.memory.last(t.pod.UID).obstructed
		if t.obstructed = t.obstructedSince(t.pod, before); t.obstructed.After(before) {
			// A fall-back must not rest on nodes that were read before the obstacle arose.
			e.allNodes.expire("")
		}
		if t.next = t.view.next(t.pod); !t.next.last {
			e.advance(ctx, t)
		}
	}
	// Critical pods are surged first, so that their replacements are first to ask for room.
	first, rest := split(turns, func(t *turn) bool { return isCritical(t.pod) || order.timeIsUp(t.pod, began) })
	SideBySide(first, podsAtOnce, lookAndStep)
	e.letCriticalGoFirst(ctx)
	began, done := e.following.admit(ctx, len(rest), began)
	defer done()
	SideBySide(rest, podsAtOnce, lookAndStep)

	last, others := split(turns, func(t *turn) bool { return t.next.last })
	othersHold := slices.ContainsFunc(others, func(t *turn) bool { return t.status.Holds() && !isCritical(t.pod) })
	SideBySide(last, podsAtOnce, func(t *turn) {
		if othersHold {
			t.next = do(Hold, goesLastReason)
		}
		e.advance(ctx, t)
	})
	countReturns(order, turns)
	countFailedPatches(order, turns)

	statuses := make([]Status, len(turns))
	for i, t := range turns {
		statuses[i] = t.status
	}
	return statuses
}

// advance takes a turn's step, tells of it if it is news, and fills in the status.
func (e *Evacuator) advance(ctx context.Context, t *turn) {
	last := e.memory.last(t.pod.UID)
	if last.isUnseen(t.next.verb, t.pod, t.now) {
		t.report(attempt{step: do(Wait, last.reason)}, last)
		return
	}
	// A forced stop waits for no survey, so it goes by what the last one found.
	t.next.replaced = t.next.replaced || t.next.forced && last.replaced
	this := last
	if last.failure == "" || last.verb != t.next.verb || t.now.Sub(last.at) >= retryPause {
		taken, err := e.take(ctx, t)
		taken.reason = printable.Text(taken.reason)
		this = attempt{step: taken, at: t.now}
		if err != nil {
			this.failure = printable.Text(err.Error())
		} else if t.next.verb.patches() || taken.verb.writes() {
			this.outdated = outdated{t.next.verb, t.pod.ResourceVersion}
		}
	}
	this.obstructed = t.obstructed
	e.memory.note(t.pod.UID, this)
	if (this.step != last.step || this.failure != last.failure) && ctx.Err() == nil {
		e.tell(ctx, t.Order, t.pod, this)
	}
	t.report(this, this)
}

// report fills in the status from what this pass has done, and from the last thing that was tried.
func (t *turn) report(this, last attempt) {
	t.status = Status{
		Pod: types.NamespacedName{Namespace: t.pod.Namespace, Name: t.pod.Name}, UID: t.pod.UID, Object: t.pod,
		Verb: this.verb, Reason: this.reason, Failure: this.failure,
		Released: isReleased(t.pod) || last.did(Release), Replaced: this.replaced, Forced: this.forced,
	}
	if isTerminating(t.pod) || last.did(Stop, Delete) {
		t.status.StopsBy = t.stopsBy(t.pod, time.Now())
	}
}

// countReturns counts one try for each controller whose pods came back, and have now been sent away again.
func countReturns(order Order, turns []*turn) {
	controllers := sets.New[string]()
	for _, t := range turns {
		if !isDaemon(t.pod) && t.cameBack(t.pod) && (t.status.Verb == Stop || t.status.Verb == Delete) && t.status.Failure == "" {
			controllers.Insert(t.controllerKey(t.pod))
		}
	}
	for key := range controllers.Delete("") {
		order.Returns[key]++
	}
}

func split(turns []*turn, isFirst func(*turn) bool) (first, rest []*turn) {
	for _, t := range turns {
		if isFirst(t) {
			first = append(first, t)
		} else {
			rest = append(rest, t)
		}
	}
	return first, rest
}

// SideBySide works on a bounded number of items at a time, taking them up in order. A panic is raised in the caller, once all have ended.
func SideBySide[T any](items []T, atOnce int, work func(T)) {
	workers := pool.New().WithMaxGoroutines(max(1, atOnce))
	for _, item := range items {
		workers.Go(func() { work(item) })
	}
	workers.Wait()
}
