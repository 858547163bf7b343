package kube

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat-k8s/lifeboat/internal/printable"
)

// eventTimeout keeps an Event from holding up an operator's drain, whose passes have no limit.
const eventTimeout = 5 * time.Second

// An Event is a kind of Kubernetes Event.
type Event struct{ Type, Reason string }

// The Events that nodes get.
var (
	DrainStarted    = Event{corev1.EventTypeNormal, "DrainStarted"}
	Drained         = Event{corev1.EventTypeNormal, "Drained"}
	DrainIncomplete = Event{corev1.EventTypeWarning, "DrainIncomplete"}
	DrainUndone     = Event{corev1.EventTypeNormal, "DrainUndone"}
	LosingVolume    = Event{corev1.EventTypeWarning, "LosingLocalVolume"}
	HeldUp          = Event{corev1.EventTypeWarning, "ReplacementHeldUp"}
)

// NotSurged is the Event of a workload that has lost a pod before that was replaced.
var NotSurged = Event{corev1.EventTypeWarning, "NotSurged"}

// A Recorder writes Events at once, since client-go's would be frozen with the function. A failure holds nothing up.
type Recorder struct {
	Client *Client
	Log    *slog.Logger
	// Began tells one drain's Events from another's.
	Began time.Time
}

// Record puts an Event on a node or a pod. It is named after its message, so that a resumed drain adds no second one.
func (r Recorder) Record(ctx context.Context, subject metav1.Object, event Event, message string) {
	r.RecordOn(ctx, referenceTo(subject), event, message)
}

// RecordOn is Record for an object of any kind.
func (r Recorder) RecordOn(ctx context.Context, subject corev1.ObjectReference, event Event, message string) {
	// A workload's UID is not always known.
	identity := cmp.Or(subject.UID, types.UID(subject.Name))
	r.create(ctx, fmt.Append(nil, r.Began.UnixMilli(), identity, event.Reason, message), subject, event, message)
}

// RecordOnce puts an Event on a node, and reports whether no other job of the same drain had.
func (r Recorder) RecordOnce(ctx context.Context, node *corev1.Node, event Event, message string) (first bool) {
	return r.create(ctx, fmt.Append(nil, r.Began.Unix(), node.UID, event.Reason), referenceTo(node), event, message)
}

// referenceTo takes a node or a pod.
func referenceTo(on metav1.Object) corev1.ObjectReference {
	subject := corev1.ObjectReference{
		APIVersion: "v1", Kind: "Pod", Namespace: on.GetNamespace(), Name: on.GetName(), UID: on.GetUID(),
	}
	if subject.Namespace == "" {
		subject.Kind = "Node"
	}
	return subject
}

func (r Recorder) create(
	ctx context.Context, key []byte, subject corev1.ObjectReference, event Event, message string,
) (isNew bool) {
	ctx, cancel := context.WithTimeout(ctx, eventTimeout)
	defer cancel()
	identity, now := sha256.Sum256(key), metav1.Now()
	_, err := r.Client.Core.Events(cmp.Or(subject.Namespace, metav1.NamespaceDefault)).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: fmt.Sprintf("lifeboat-%x", identity[:10])},
		InvolvedObject: subject, Type: event.Type, Reason: event.Reason, Message: printable.Text(message),
		Source: corev1.EventSource{Component: "lifeboat"}, ReportingController: "lifeboat",
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		r.Log.Warn("could not record an Event", "event", event.Reason, "error", err)
	}
	return !apierrors.IsAlreadyExists(err)
}
