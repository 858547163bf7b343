package snapshot

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/utils/clock"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
)

// A collection is pods whose list and watch can be made to disagree, which shows which of them an informer went by.
type collection struct {
	listed   []corev1.Pod
	events   chan watch.Event
	refusal  error
	attempts atomic.Int32
}

func (c *collection) List(context.Context, metav1.ListOptions) (*corev1.PodList, error) {
	return &corev1.PodList{Items: slices.Clone(c.listed)}, nil
}

func (c *collection) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	c.attempts.Add(1)
	return watch.NewProxyWatcher(c.events), c.refusal
}

func podCalled(name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
}

// listOf returns a check of what an informer shows, a moment from now.
func listOf(t *testing.T, c *collection) (expect func(names ...string)) {
	t.Helper()
	cache := Watch(t.Context(), &kube.Client{Limiter: flowcontrol.NewFakeAlwaysRateLimiter()}, clock.RealClock{})
	return func(names ...string) {
		t.Helper()
		time.Sleep(2 * time.Second)
		pods, err := list(t.Context(), cache, c, query[*corev1.Pod]{})
		synctest.Wait()
		if !slices.EqualFunc(pods, names, func(pod *corev1.Pod, name string) bool { return pod.Name == name }) || err != nil {
			t.Errorf("it shows %d pods (%v), want %v", len(pods), err, names)
		}
	}
}

func TestListGoesByItsWatchUntilThatFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &collection{listed: []corev1.Pod{*podCalled("b"), *podCalled("c")}, events: make(chan watch.Event)}
		defer close(c.events)
		expect := listOf(t, c)
		expect("b", "c")

		c.events <- watch.Event{Type: watch.Added, Object: podCalled("a")}
		c.events <- watch.Event{Type: watch.Deleted, Object: podCalled("c")}
		expect("a", "b")

		c.events <- watch.Event{Type: watch.Error, Object: &metav1.Status{}}
		expect("b", "c")
	})
}

func TestListThatMayNotWatchListsEachTimeAndAsksOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &collection{refusal: apierrors.NewForbidden(corev1.Resource("pods"), "", nil)}
		expect := listOf(t, c)
		expect()

		c.listed = []corev1.Pod{*podCalled("a")}
		expect("a")

		if attempts := c.attempts.Load(); attempts != 1 {
			t.Errorf("%d watches were tried", attempts)
		}
	})
}
