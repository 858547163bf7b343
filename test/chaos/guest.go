package chaos

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

// guest names a group that is not lifeboat's, and the workload on its node, which kubectl drains behind the webhook.
const guest = "guest"

// These are counted beside the faults.
const (
	guestDrains   Fault = "nodes drained by kubectl behind the webhook"
	guestFailures Fault = "of those where the webhook failed open"
	guestDips     Fault = "of those with a dip"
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

// guestMayDip is for the one case in which the webhook promises nothing.
func (r *round) guestMayDip(workload string) bool {
	return workload == guest && r.WebhookHasFailedOpen()
}

func (r *round) countGuest(report witness.Report, counts map[Fault]int) {
	counts[guestDrains]++
	if r.WebhookHasFailedOpen() {
		counts[guestFailures]++
	}
	for _, dip := range report.Dips {
		if dip.Workload == guest {
			counts[guestDips] = 1
		}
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
