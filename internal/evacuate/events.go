package evacuate

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/printable"
)

// An Event is a kind of Kubernetes Event.
type Event struct{ kind, reason string }

// The Events that nodes get.
var (
	DrainStarted    = Event{corev1.EventTypeNormal, "DrainStarted"}
	Drained         = Event{corev1.EventTypeNormal, "Drained"}
	DrainIncomplete = Event{corev1.EventTypeWarning, "DrainIncomplete"}
	DrainUndone     = Event{corev1.EventTypeNormal, "DrainUndone"}
	HeldUp          = Event{corev1.EventTypeWarning, "ReplacementHeldUp"}
)

// podEvents has the Event for each step that gets one, and the start of its message.
var podEvents = map[Verb]struct {
	Event
	did string
}{
	Release:  {Event{corev1.EventTypeNormal, "Surging"}, "Starting a replacement before it is evicted"},
	Restore:  {Event{corev1.EventTypeNormal, "SurgeUndone"}, "Given back to its ReplicaSet"},
	FallBack: {Event{corev1.EventTypeWarning, "SurgeFailed"}, "Given back to its ReplicaSet, to be evicted"},
	Stop:     {Event{corev1.EventTypeNormal, "DrainEvicted"}, "Evicted"},
	Delete:   {Event{corev1.EventTypeWarning, "DrainDeleted"}, "Deleted"},
	Hold:     {Event{corev1.EventTypeNormal, "DrainWaiting"}, "Kept running for now"},
	Stay:     {Event{corev1.EventTypeWarning, "NotMoved"}, "Not moved"},
}

var drainBlocked = Event{corev1.EventTypeWarning, "DrainBlocked"}

// tell puts a step into the log, and on the pod.
func (e *Evacuator) tell(ctx context.Context, order Order, pod *corev1.Pod, a attempt) {
	log := order.Log.With("pod", pod.Namespace+"/"+pod.Name, "reason", a.reason)
	subject := corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
	switch event, hasEvent := podEvents[a.verb]; {
	case a.verb == Skip:
	case a.failure != "":
		log.Warn("could not "+string(a.verb), "error", a.failure)
		e.record(ctx, order, subject, drainBlocked, fmt.Sprintf("Node %s is being drained. Could not %s the pod: %s", order.Node, a.verb, a.failure))
	// A drain that is called off has not failed the pods that it never got to.
	case !hasEvent || a.verb == Stay && order.calledOff():
		log.Info(string(a.verb))
	default:
		log.Info(string(a.verb))
		e.record(ctx, order, subject, event.Event, fmt.Sprintf("Node %s is being drained. %s: %s", order.Node, event.did, a.reason))
	}
}

// Announce puts an Event on a node.
func (e *Evacuator) Announce(ctx context.Context, order Order, node metav1.Object, event Event, message string) {
	e.record(ctx, order, referenceTo(node), event, message)
}

// AnnounceOnce puts an Event on a node that has Terms, unless another job of the same drain has. It reports whether it was the first.
func (e *Evacuator) AnnounceOnce(ctx context.Context, log *slog.Logger, node *corev1.Node, event Event, message string) (first bool) {
	terms, _ := TermsOf(node)
	return e.create(ctx, log, fmt.Append(nil, terms.Began.Unix(), node.UID, event.reason), referenceTo(node), event, message)
}

func referenceTo(node metav1.Object) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node.GetName(), UID: node.GetUID()}
}

// record names an Event after its drain, subject and message, so that a resumed drain adds no second one.
func (e *Evacuator) record(ctx context.Context, order Order, subject corev1.ObjectReference, event Event, message string) {
	e.create(ctx, order.Log, fmt.Append(nil, order.Cordoned.UnixMilli(), subject.UID, event.reason, message), subject, event, message)
}

// create writes at once, since client-go's recorder would be frozen with the function. A failure holds nothing up.
func (e *Evacuator) create(ctx context.Context, log *slog.Logger, key []byte, subject corev1.ObjectReference, event Event, message string) (isNew bool) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	namespace := subject.Namespace
	if namespace == "" {
		namespace = metav1.NamespaceDefault
	}
	identity := sha256.Sum256(key)
	now := metav1.Now()
	_, err := e.client.Core.Events(namespace).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: fmt.Sprintf("lifeboat-%x", identity[:10])},
		InvolvedObject: subject, Type: event.kind, Reason: event.reason, Message: printable.Text(message),
		Source: corev1.EventSource{Component: "lifeboat"}, ReportingController: "lifeboat",
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		log.Warn("could not record an Event", "event", event.reason, "error", err)
	}
	return !apierrors.IsAlreadyExists(err)
}
