package queue

import (
	"context"
	"maps"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
)

// Lanes are the two queues of drains.
type Lanes struct{ Urgent, Normal Sender[job.Job] }

// Send implements Sender. Each job goes to the lane that suits it now.
func (l Lanes) Send(ctx context.Context, jobs []job.Job) map[string]error {
	var urgent, normal []job.Job
	for _, j := range jobs {
		if j.IsUrgent(time.Now()) {
			urgent = append(urgent, j)
		} else {
			normal = append(normal, j)
		}
	}
	var failed, failedNormal map[string]error
	parallel.Do(func() { failed = l.Urgent.Send(ctx, urgent) }, func() { failedNormal = l.Normal.Send(ctx, normal) })
	maps.Copy(failed, failedNormal)
	return failed
}
