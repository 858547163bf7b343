package snapshot

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestReadIsSharedOnlyWithPassesThatBeganBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := Once(t.Context(), nil)
		reads := 0
		since := func(began time.Time, key string) int {
			n, _ := share(t.Context(), c, key, began, func() (int, error) { reads++; return reads, nil })
			return n
		}
		began := time.Now()
		first := since(began, "a")
		time.Sleep(time.Millisecond)
		if got := [4]int{first, since(began, "a"), since(began, "b"), since(time.Now(), "a")}; got != [4]int{1, 1, 2, 3} {
			t.Errorf("got reads %v", got)
		}
	})
}
