package dispatch

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sourcegraph/conc"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/cluster"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/evacuate"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/job"
)

// cordon closes all of one cluster's nodes at once, and returns the jobs with their nodes filled in.
// Where it fails the job is queued all the same: drain tries again, and heartbeats meanwhile.
func (h *Handler) cordon(ctx context.Context, name string, jobs []job.Job, bystanders []owned) []job.Job {
	ctx, cancel := context.WithTimeout(ctx, cordonTimeout)
	defer cancel()
	// A bystander has no job.
	leaving := map[string]*job.Job{}
	for _, b := range bystanders {
		if b.cluster == name {
			leaving[b.instance] = nil
		}
	}
	for i, j := range jobs {
		leaving[j.Instance] = &jobs[i]
	}
	if err := h.cordonIn(ctx, name, leaving); err != nil {
		h.Log.Warn("could not cordon", "cluster", name, "error", err)
	}
	return jobs
}

func (h *Handler) cordonIn(ctx context.Context, name string, leaving map[string]*job.Job) error {
	client, err := h.Clusters.Get(ctx, name)
	if err != nil {
		return err
	}
	nodes, err := client.NodesOf(ctx, slices.Collect(maps.Keys(leaving)), cluster.AllNodes)
	if err != nil {
		return err
	}
	var wg conc.WaitGroup
	for instance, node := range nodes {
		wg.Go(func() {
			j, stage := leaving[instance], evacuate.Waiting
			if j != nil {
				j.Node, stage = node.Name, evacuate.Draining
			}
			if _, err := evacuate.Apply(ctx, client, node, evacuate.Cordon(stage, time.Now().Add(topology.NoticeHold))); err != nil {
				h.Log.Warn("could not cordon", "cluster", name, "instance", instance, "node", node.Name, "error", err)
			} else if j != nil {
				j.Cordoned = time.Now()
			}
		})
	}
	wg.Wait()
	return nil
}
