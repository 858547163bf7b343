package notice

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestNoticeIsBelievedOnlyHereAndInItsTime(t *testing.T) {
	here := Origin{"1", "eu-west-1"}
	for _, tc := range []struct {
		kind   Kind
		origin Origin
		age    time.Duration
		want   string
	}{
		{Spot, here, 120 * time.Second, "<nil>"},
		{Spot, here, 121 * time.Second, "too old"},
		{Spot, Origin{}, -time.Minute, "<nil>"},
		{Spot, here, -time.Hour, "in the future"},
		{Spot, Origin{Account: "2"}, 0, `account "2"`},
		{Spot, Origin{"1", "us-east-1"}, 0, `region "us-east-1"`},
		{Terminate, here, 3 * time.Hour, "<nil>"},
		{Terminate, here, 5 * time.Hour, "too old"},
		{Rebalance, here, 2 * time.Hour, "too old"},
		{Maintenance, here, 23 * time.Hour, "<nil>"},
		{Maintenance, here, 25 * time.Hour, "its maintenance has begun"},
	} {
		n := Notice{Kind: tc.kind, Origin: tc.origin, Time: sent, Deadline: sent.AddDate(0, 0, 1)}
		if got := fmt.Sprint(n.Doubt(here, 4*time.Hour, sent.Add(tc.age))); !strings.Contains(got, tc.want) {
			t.Errorf("%+v: got %s", tc, got)
		}
	}
}

func TestOriginIsRead(t *testing.T) {
	for body, want := range map[string]Origin{
		strings.Replace(flatHook, "{", `{"AccountId":"7",`, 1):                  {Account: "7"},
		strings.Replace(spot(`"instance-id":"i-1"`), "{", `{"account":"7",`, 1): {"7", "eu-west-1"},
	} {
		if got, err := Parse([]byte(body)); err != nil || got[0].Origin != want {
			t.Errorf("%s: got %+v, %v", body, got, err)
		}
	}
}
