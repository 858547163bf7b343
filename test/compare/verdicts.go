package compare

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
	"github.com/lifeboat-k8s/lifeboat/test/workloads"
)

// Verdicts are audit's, from the best to the worst.
var Verdicts = []string{"safe", "dips", "outage", "blocks"}

// A Check is one of audit's verdicts, beside the worst that the witness saw when each of the nodes went.
type Check struct {
	Workload           workloads.Workload
	Notice, Said, Seen string
}

func (c Check) String() string {
	return fmt.Sprintf("%s: called %s, and seen as %s: %s", c.Notice, c.Said, c.Seen, c.Workload)
}

// audited is what a program reads of audit's JSON.
type audited struct {
	Workloads []struct{ Name, ScaleIn, Spot string }
}

// CheckVerdicts has a site for each node of a generated fleet and each kind of notice, in which that node alone goes.
func CheckVerdicts(
	ctx context.Context, plane *lab.ControlPlane, seed uint64, size int, log io.Writer,
) ([]Check, error) {
	fleet := workloads.Generate(seed, size)
	var said audited
	var running errgroup.Group
	trials := map[string][]*trial{}
	for _, d := range drainers {
		for node := 0; node < len(workloads.Zones) && d.machinesGo; node++ {
			t := &trial{drainer: d, fleet: fleet, first: node, last: node + 1, log: log}
			// All sites begin alike, so one is audited.
			if len(trials) == 0 {
				t.beforeDrain = func(ctx context.Context) error { return t.audit(ctx, &said) }
			}
			trials[d.name] = append(trials[d.name], t)
			running.Go(func() error { return t.run(ctx, plane, fmt.Sprintf("audit-%d-%s-%d", seed, d.name, node)) })
		}
	}
	if err := running.Wait(); err != nil {
		return nil, err
	}
	var checks []Check
	for _, w := range fleet {
		i := slices.IndexFunc(said.Workloads, func(row struct{ Name, ScaleIn, Spot string }) bool {
			return row.Name == w.Name
		})
		if i < 0 {
			return nil, fmt.Errorf("the audit has no row for %s", w)
		}
		isMiscounted := func(t *trial) bool { return t.isMiscounted(w) }
		if slices.ContainsFunc(slices.Concat(trials["hook"], trials["spot"]), isMiscounted) {
			continue
		}
		checks = append(checks, Check{w, "scale-in", said.Workloads[i].ScaleIn, worstSeen(w, trials["hook"])},
			Check{w, "spot", said.Workloads[i].Spot, worstSeen(w, trials["spot"])})
	}
	return checks, nil
}

func (t *trial) audit(ctx context.Context, said *audited) error {
	command, err := lab.Command(ctx, t.Dir, "lifeboat",
		"audit", "--kubeconfig="+t.Kubeconfig, "--namespace="+t.Name, "--config="+t.ConfigFile(), "--output=json")
	if err != nil {
		return err
	}
	command.Stderr = t.log
	printed, err := command.Output()
	_, _ = t.log.Write(printed)
	return cmp.Or(err, json.Unmarshal(printed, said))
}

// worstSeen takes a pod that was stopped past its budget, or despite its request to wait, for one that had blocked.
func worstSeen(w workloads.Workload, trials []*trial) string {
	worst := 0
	for _, t := range trials {
		own := t.report
		own.Stops = slices.DeleteFunc(w.Stops(own), func(stop witness.Stop) bool { return stop.Pod.Labels["app"] != w.Name })
		ready := w.ReadyAtFirst() - len(w.Apps()) + 1
		// Only an eviction sets that condition, and a pod is deleted only if its eviction is refused.
		wasRefused := func(stop witness.Stop) bool {
			return w.Budget != "" && stop.At.Sub(t.began) >= bound && stop.Pod.CreationTimestamp.Time.Before(t.began) &&
				!slices.ContainsFunc(stop.Pod.Status.Conditions, func(c corev1.PodCondition) bool {
					return c.Type == corev1.DisruptionTarget
				})
		}
		switch lowest := t.report.Lowest[w.Name]; {
		case len(w.SurpriseKills(own, func(string) time.Time { return time.Now() })) > 0,
			slices.ContainsFunc(own.Stops, wasRefused):
			worst = 3
		case lowest == 0 && ready > 0:
			worst = max(worst, 2)
		case lowest < ready:
			worst = max(worst, 1)
		}
	}
	return Verdicts[worst]
}
