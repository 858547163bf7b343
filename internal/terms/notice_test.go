package terms

import (
	"testing"
	"time"
)

func TestNoPodIsForcedInTheFirstHalfOfANotice(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(1e9+second, 0) }
	hook := Notice{At: at(0), Deadline: at(1800)}
	for name, tc := range map[string]struct {
		notices Notices
		toStop  time.Duration
		want    int64
	}{
		"a short grace period":                {Notices{hook}, 34 * time.Second, 1766},
		"one as long as the notice":           {Notices{hook}, 1804 * time.Second, 900},
		"spot during a hook":                  {Notices{hook, {At: at(100), Deadline: at(220)}}, time.Hour, 160},
		"spot's deadline is not the earliest": {Notices{hook, {At: at(1000), Deadline: at(1120)}}, time.Hour, 900},
		"hibernation":                         {Notices{{At: at(5), Deadline: at(5)}}, time.Minute, 5},
		"a date that has passed":              {Notices{{At: at(50), Deadline: at(5)}}, time.Minute, 5},
	} {
		if got := tc.notices.ForcedAt(tc.toStop); !got.Equal(at(tc.want)) {
			t.Errorf("%s: got second %v", name, got.Sub(at(0)).Seconds())
		}
	}
}
