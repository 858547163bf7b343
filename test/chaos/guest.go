package chaos

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

// guest names a group that is not lifeboat's, and the workload on its node, which kubectl drains behind the webhook.
const guest = "guest"

// These are counted beside the faults. The last is followed by its cause.
const (
	guestDrains Fault = "nodes drained by kubectl behind the webhook"
	guestDips   Fault = "nodes drained by kubectl behind the webhook, with a dip since "
)

// receiveGuest comes before any other node has joined. The cordon keeps the other workloads off.
func (r *round) receiveGuest(ctx context.Context) error {
	r.Cloud.AddGroup(cloud.Group{Name: guest})
	instances, err := r.Launch(ctx, guest, 1)
	if err != nil {
		return err
	}
	r.guest = instances[0]
	return errors.Join(r.Deploy(ctx, lab.Workload{Name: guest, Replicas: 2, Grace: grace}), r.Cordon(ctx, r.guest),
		r.StartWebhook(ctx), r.InstallConfinedWebhook(ctx))
}

func (r *round) drainGuest(ctx context.Context) {
	timeout, _ := r.plan.timeouts()
	ctx, cancel := context.WithTimeout(ctx, timeout+patience)
	defer cancel()
	if lab.Sleep(ctx, 2*time.Second) {
		if err := r.KubectlDrain(ctx, r.guest); err != nil {
			r.breach(noStuckNode, "kubectl could not drain %s behind the webhook: %v", r.guest, err)
		}
	}
}

// guestLapses has each workload's first that let kubectl stop one of its pods. Only after one may it dip.
// Any pod that tolerates a cordon can be on the guest's node.
func (r *round) guestLapses(report witness.Report) map[string]lab.Lapse {
	lapses := map[string]lab.Lapse{}
	for _, stop := range report.Stops {
		if app := stop.Pod.Labels["app"]; r.isGuestNode(stop.Pod.Spec.NodeName) {
			lapses[app] = cmp.Or(lapses[app], r.LapseFor(stop.Pod.Name))
		}
	}
	return lapses
}

func (r *round) isGuestNode(node string) bool { return r.guest != "" && node == lab.NodeName(r.guest) }

func (r *round) countGuest(report witness.Report, counts map[Fault]int) {
	counts[guestDrains]++
	if slices.ContainsFunc(report.Dips, func(dip witness.Gap) bool { return dip.Workload == guest }) {
		counts[guestDips+Fault(cmp.Or(r.lapses[guest], "lifeboat decided so"))]++
	}
}

func (r *round) guestLitter(ctx context.Context) []string {
	if r.guest == "" {
		return nil
	}
	node, err := r.Client.CoreV1().Nodes().Get(ctx, lab.NodeName(r.guest), metav1.GetOptions{})
	if err != nil || lab.MarksOf(node) != nil {
		return []string{"the node that kubectl drained is missing or marked"}
	}
	return nil
}
