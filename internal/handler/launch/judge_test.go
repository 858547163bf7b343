package launch

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/job"
)

var noon = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

// launch was sent a minute before it was taken up.
func launch(change func(*job.Launch)) job.Launch {
	j := job.NewLaunch("i-1", job.Hook{}, noon.Add(-time.Minute), 10*time.Minute, noon)
	j.Ours, j.Opened = true, true
	if change != nil {
		change(&j)
	}
	return j
}

func TestJudge(t *testing.T) {
	const wait = 10 * time.Minute
	up := &corev1.Node{
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
	unowned := launch(func(j *job.Launch) { j.Ours = false })
	for name, tc := range map[string]struct {
		job           job.Launch
		wait, elapsed time.Duration
		node          *corev1.Node
		want          verdict
	}{
		"no wait":                    {launch(nil), 0, 0, nil, noWait},
		"no node yet":                {launch(nil), wait, 9*time.Minute - 1, nil, hold},
		"not Ready":                  {launch(nil), wait, 0, &corev1.Node{}, hold},
		"Ready":                      {launch(nil), wait, 0, up, ready},
		"Ready, but still cordoned":  {launch(func(j *job.Launch) { j.Opened = false }), wait, 0, up, hold},
		"counted from the event":     {launch(nil), wait, 9 * time.Minute, nil, outOfTime},
		"bound for the pool":         {launch(func(j *job.Launch) { j.IntoPool = true }), wait, 0, nil, noWait},
		"maybe a stranger":           {unowned, 0, 0, nil, hold},
		"EC2 has been asked in vain": {unowned, wait, ownerWait, nil, ownerless},
	} {
		if got := judge(tc.job, tc.wait, tc.node, noon.Add(tc.elapsed)); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestEveryJobEndsButNoneWhileItsActionWaits(t *testing.T) {
	const linger = time.Minute
	continued := launch(func(j *job.Launch) { j.Hook = nil })
	for name, tc := range map[string]struct {
		job     job.Launch
		elapsed time.Duration
		want    bool
	}{
		"all done":         {launch(func(j *job.Launch) { j.Hook, j.Tagged, j.Annotated = nil, true, true }), 0, true},
		"no node yet":      {continued, linger - 1, false},
		"left to sweep":    {continued, linger, true},
		"the action waits": {launch(func(j *job.Launch) { j.Tagged, j.Annotated = true, true }), 14 * time.Minute, false},
		"expired":          {launch(nil), 14*time.Minute + 1, true},
	} {
		if got := isFinished(tc.job, linger, noon.Add(tc.elapsed)); got != tc.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
