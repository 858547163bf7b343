package evacuate

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/semaphore"
)

func TestPassesWaitOnceTooManyPodsAreInHand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &following{inHand: semaphore.NewWeighted(podsInHand)}
		var admitted atomic.Int32
		// However full a node is, its pass takes up only podsAtOnce.
		for range 25 {
			go func() {
				_, done := f.admit(t.Context(), 1000, time.Now())
				defer done()
				admitted.Add(1)
				time.Sleep(time.Second)
			}()
		}
		for _, want := range []int32{10, 20, 25} {
			synctest.Wait()
			if got := admitted.Load(); got != want {
				t.Errorf("%d passes were admitted, want %d", got, want)
			}
			time.Sleep(time.Second)
		}
	})
}
