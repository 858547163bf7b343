package evacuate

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWriteIsNotRepeatedWhileAWatchLags(t *testing.T) {
	written := attempt{step: do(Release, ""), at: noon, outdated: outdated{Release, "1"}}
	conflicted := attempt{step: do(Wait, ""), at: noon, outdated: outdated{Release, "1"}}
	for name, c := range map[string]struct {
		last    attempt
		next    Verb
		version string
		after   time.Duration
		waits   bool
	}{
		"written, and shown as before":      {written, Release, "1", 20 * time.Second, true},
		"in conflict, and shown as before":  {conflicted, Release, "1", 20 * time.Second, true},
		"in conflict, and shown as it is":   {conflicted, Release, "2", 0, false},
		"written, and undone a moment ago":  {written, Release, "3", time.Second, true},
		"written, and undone a while ago":   {written, Release, "3", 3 * time.Second, false},
		"written to no effect":              {written, Release, "1", time.Minute, false},
		"shown as before, with its time up": {written, Delete, "1", 0, false},
	} {
		if waits := c.last.isUnseen(c.next, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{ResourceVersion: c.version}}, noon.Add(c.after)); waits != c.waits {
			t.Errorf("%s: it waits is %v", name, waits)
		}
	}
}
