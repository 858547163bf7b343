package deadline

import (
	"testing"
	"time"
)

func TestNoPodIsForcedInTheFirstHalfOfANotice(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(1e9+second, 0) }
	hook := Notice{at(0), at(1800)}
	for name, tc := range map[string]struct {
		notices Notices
		toStop  time.Duration
		want    int64
	}{
		"a short grace period":                {Notices{hook}, 34 * time.Second, 1766},
		"one as long as the notice":           {Notices{hook}, 1804 * time.Second, 900},
		"spot during a hook":                  {Notices{hook, {at(100), at(220)}}, time.Hour, 160},
		"spot's deadline is not the earliest": {Notices{hook, {at(1000), at(1120)}}, time.Hour, 900},
		"hibernation":                         {Notices{{at(5), at(5)}}, time.Minute, 5},
		"a date that has passed":              {Notices{{at(50), at(5)}}, time.Minute, 5},
	} {
		if got := tc.notices.ForcedAt(tc.toStop); !got.Equal(at(tc.want)) {
			t.Errorf("%s: got second %v", name, got.Sub(at(0)).Seconds())
		}
	}
}
