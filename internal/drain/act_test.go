package drain

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

func TestWriteIsNotRepeatedWhileAWatchLags(t *testing.T) {
	noon := time.Unix(1e9, 0)
	step := func(verb plan.Verb, version string) plan.Step {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{ResourceVersion: version}}
		return plan.Step{Verb: verb, Pod: pod, Forced: verb == plan.Delete, Patches: slices.Values([]*corev1.Pod{pod})}
	}
	written := attempt{taken: Status{Step: step(plan.Release, "1")}, at: noon, outdated: step(plan.Release, "1")}
	conflicted := attempt{taken: Status{Step: step(plan.Wait, "1")}, at: noon, outdated: step(plan.Release, "1")}
	for name, c := range map[string]struct {
		last    attempt
		next    plan.Verb
		version string
		after   time.Duration
		waits   bool
	}{
		"written, and shown as before":       {written, plan.Release, "1", 20 * time.Second, true},
		"in conflict, and shown as before":   {conflicted, plan.Release, "1", 20 * time.Second, true},
		"in conflict, and shown as it is":    {conflicted, plan.Release, "2", 0, false},
		"written, and undone a moment ago":   {written, plan.Release, "3", time.Second, true},
		"written, and undone a while ago":    {written, plan.Release, "3", 3 * time.Second, false},
		"written, and due for another write": {written, plan.Evict, "1", 0, true},
		"written to no effect":               {written, plan.Release, "1", time.Minute, false},
		"shown as before, with its time up":  {written, plan.Delete, "1", 0, false},
	} {
		c.last.planned = step(c.next, c.version)
		if waits := c.last.isUnseen(noon.Add(c.after)); waits != c.waits {
			t.Errorf("%s: it waits is %v", name, waits)
		}
	}
}
