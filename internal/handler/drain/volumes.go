package drain

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
)

// warnOfVolumes tells of the data that a machine takes with it, where lifeboat cannot keep that machine.
// It follows the first pass, which it must not delay. After a failure it waits for the next review.
func (t *task) warnOfVolumes(ctx context.Context, pass drain.Pass) {
	j := t.Job
	if t.Terms().Replaces || j.LocalVolumes != nil || t.volumesFailedAt == t.heeded {
		return
	}
	var pods []*corev1.Pod
	for _, status := range pass.Pods {
		pods = append(pods, status.Pod)
	}
	reading, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	volumes, err := t.LocalVolumes(reading, pods)
	if err != nil {
		// A read that is only slow goes on, and the next pass has it.
		if !errors.Is(err, reading.Err()) {
			t.volumesFailedAt = t.heeded
			t.log.Warn("could not tell whether the node has a local volume", "node", j.Node, "error", err)
		}
		return
	}
	j.NoteVolumes(volumes)
	deadline := t.Terms().Deadline
	for _, volume := range j.LocalVolumes {
		t.log.Warn("a local volume will be lost", "node", j.Node, "volume", volume.String(), "deadline", deadline)
		t.Record(ctx, kube.LosingVolume, fmt.Sprintf("Instance %s goes by %s, and %s goes with it",
			j.Instance, deadline.UTC().Format(time.RFC3339), volume))
	}
}
