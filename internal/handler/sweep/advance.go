package sweep

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"k8s.io/utils/clock"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/roll"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

const (
	replaceNodes = "replace nodes"
	// lookInterval is about half of a step's idle time. A look costs three calls to AWS, and none to the cluster.
	lookInterval = 2 * time.Second
)

// A writer takes the steps of one cluster's planned replacements. It keeps only what spares a later look a call.
type writer struct {
	*round
	id     string
	client *kube.Client
	nodes  kube.NodeTable
	review
	// queued has the start of each drain that has its job, and told the reason that each instance was last held up for.
	queued map[string]time.Time
	told   map[string]string
}

func (r *round) newWriter() *writer {
	return &writer{round: r, id: rand.Text(), queued: map[string]time.Time{}, told: map[string]string{}}
}

// wake is the backstop of the events that bring a step on.
func (r *round) wake(ctx context.Context) error {
	all, err := r.recorded()
	if err != nil {
		return err
	}
	if r.Wakes == nil {
		_, err = r.newWriter().step(ctx, all)
		return err
	}
	if groups, _ := r.groups(); len(r.ours(all))+len(r.unrecorded(groups, all)) == 0 {
		return nil
	}
	return r.Wakes.Send(ctx, []job.Wake{job.NewWake(r.cluster.Name, time.Now())})[r.cluster.Name]
}

// unrecorded lists the instances that a group has kept without a drain's doing, as when its hook has timed out.
func (r *round) unrecorded(groups map[string]fleet.Group, recorded map[string]fleet.Instance) (ids []string) {
	for _, group := range groups {
		if r.owns(fleet.Instance{Group: group.Name}.In(group)) {
			ids = append(ids, group.Those(func(state roll.State) bool { return state == roll.Kept })...)
		}
	}
	return slices.DeleteFunc(ids, func(id string) bool { return recorded[id].ID != "" })
}

// Advance takes each step as soon as it can be taken, for as long as the wakes and the normal lane allow.
// It has no failure to report, since the next sweep sends another wake.
func (h *Handler) Advance(ctx context.Context, wakes []job.Wake) {
	lane := topology.NormalDrain()
	ctx, cancel := context.WithTimeout(ctx, lane.Timeout-margin)
	defer cancel()
	ends, until := time.Now().Add(lane.Work), map[string]time.Time{}
	for _, w := range wakes {
		if h.Config.HasCluster(w.Cluster) {
			until[w.Cluster] = terms.Later(until[w.Cluster], terms.Earlier(w.Until, ends))
		}
	}
	shared := h.describeAccount(ctx)
	parallel.Each(slices.Collect(maps.Keys(until)), parallel.Unlimited, func(name string) {
		h.newRound(h.Config.Cluster(name), shared).newWriter().advance(ctx, until[name])
	})
}

func (r *writer) advance(ctx context.Context, until time.Time) {
	var watches parallel.Background
	defer watches.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for isMoving := true; ; {
		began := time.Now()
		err := r.run(ctx, task{replaceNodes, func(ctx context.Context) error {
			recorded, err := r.Fleet.Recorded(ctx)
			if err == nil {
				isMoving, err = r.step(ctx, recorded)
			}
			return err
		}})
		// A large cluster's gates take seconds, and must leave its API server some peace.
		rest := min(max(lookInterval, time.Since(began)), topology.ReviewInterval)
		if err != nil {
			isMoving, rest, r.account = true, topology.ReviewInterval, r.describeAccount(ctx)
		}
		if !isMoving || time.Now().Add(rest).After(until) {
			return
		}
		if client := r.client; client != nil {
			watches.Go(func() { r.nodes.Follow(ctx, client) })
		}
		if !drain.Sleep(ctx, clock.RealClock{}, rest) {
			return
		}
	}
}
