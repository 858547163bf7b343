package dispatch

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

const nodesAtOnce = 16

// cordon closes all of one cluster's nodes at once, and returns the jobs with their nodes filled in.
// Where it fails the job is queued all the same: drain tries again, and heartbeats meanwhile.
func (h *Handler) cordon(ctx context.Context, name string, jobs []job.Job, around surroundings) []job.Job {
	ctx, cancel := context.WithTimeout(ctx, cordonTimeout)
	defer cancel()
	client, err := h.Clusters.Get(ctx, name)
	if err == nil {
		err = h.cordonJobs(ctx, client, jobs, around.instances)
	}
	if err == nil {
		err = h.cordonBystanders(ctx, client, name, around.bystanders)
	}
	if err != nil {
		h.Log.Warn("could not cordon", "cluster", name, "error", err)
	}
	return jobs
}

func (h *Handler) cordonJobs(
	ctx context.Context, client *kube.Client, jobs []job.Job, instances map[string]fleet.Instance,
) error {
	hosts := make([]topology.Host, len(jobs))
	for i, j := range jobs {
		hosts[i] = j.Host()
		hosts[i].Hostname = instances[j.Instance].Hostname
	}
	nodes, err := client.NodesByName(ctx, hosts)
	closing := closedAs(mark.Draining)
	closed, _ := parallel.Map(jobs, parallel.Unlimited, func(j job.Job) (job.Job, error) {
		if node := nodes[j.Instance]; node != nil {
			if j.Node = node.Name; h.closes(ctx, client, j.Cluster, node, closing) {
				j.Cordoned = time.Now()
			}
		}
		return j, nil
	})
	copy(jobs, closed)
	return err
}

// cordonBystanders comes second, and leaves out the nodes that are marked. In a large scale-in other batches
// have closed most by then, and each batch would otherwise patch every node.
func (h *Handler) cordonBystanders(ctx context.Context, client *kube.Client, name string, bystanders []owned) error {
	var instances []topology.Host
	for _, b := range bystanders {
		if b.cluster == name {
			instances = append(instances, b.host)
		}
	}
	if len(instances) == 0 {
		return nil
	}
	for {
		nodes, err := client.NodesOf(ctx, instances, "!"+mark.Leaving)
		if !h.closeUntilOvertaken(ctx, client, name, nodes) || !drain.Sleep(ctx, clock.RealClock{}, snapshot.PassInterval) {
			return err
		}
	}
}

// closeUntilOvertaken stops at a node that another batch has marked meanwhile, since that one is closing the rest too.
func (h *Handler) closeUntilOvertaken(
	ctx context.Context, client *kube.Client, name string, nodes map[string]*corev1.Node,
) bool {
	var overtaken atomic.Bool
	closeIfFree := func(node *corev1.Node) {
		if mark.IsFree(node) {
			closedAs(mark.Waiting)(node)
		} else {
			overtaken.Store(true)
		}
	}
	parallel.Each(slices.Collect(maps.Values(nodes)), nodesAtOnce, func(node *corev1.Node) {
		if !overtaken.Load() && ctx.Err() == nil {
			h.closes(ctx, client, name, node, closeIfFree)
		}
	})
	return overtaken.Load()
}

func closedAs(stage mark.Stage) mark.Mark {
	return mark.Cordon(stage, time.Now().Add(topology.NoticeLifetime))
}

func (h *Handler) closes(
	ctx context.Context, client *kube.Client, name string, node *corev1.Node, change mark.Mark,
) bool {
	_, err := client.Mark(ctx, node, change)
	if err != nil {
		h.Log.Warn("could not cordon", "cluster", name, "instance", kube.InstanceOf(node), "node", node.Name, "error", err)
	}
	return err == nil
}
