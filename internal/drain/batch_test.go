package drain

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"

	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
)

func TestPassesWaitOnceTooManyPodsAreInHand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		batch := NewBatch(t.Context(), nil, clock.RealClock{}, parallel.Unlimited)
		var admitted atomic.Int32
		// However full a node is, its pass takes up only podsAtOnce.
		for range 25 {
			go func() {
				defer batch.admit(t.Context(), 1000, 0)()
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
