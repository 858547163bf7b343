package drain

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

const (
	// leastReach is what a cluster gets to answer in when there is no time: just before Until, or a forced stop.
	leastReach = time.Second
	// leaseMargin is how late a renewal may be, before an operator's drain is taken to have been killed.
	leaseMargin = 50 * time.Second
)

// marks say how the node stood when the drain last marked it.
type marks struct {
	stage mark.Stage
	// cordonedAt is zero unless the last cordon has worked. markedAt is the time of the last try at any mark.
	cordonedAt, markedAt time.Time
	// silence is how long its kubelet had been unreachable, or zero.
	silence time.Duration
	// superseded is whether another machine has taken the name of an operator's node.
	superseded bool
	// entries are those of all causes.
	entries        terms.Entries
	hasToldOfPause bool
}

// reaching gives a cluster that has yet to answer no overrun, which an invocation's other clusters would wait out.
func (d *Drain) reaching(ctx context.Context) (context.Context, context.CancelFunc) {
	return d.within(ctx, max(0, leastReach-d.Until.Sub(d.now())))
}

func (d *Drain) connect(ctx context.Context, pass *Pass) bool {
	ctx, cancel := d.reaching(ctx)
	defer cancel()
	d.cache, pass.Err = d.batch.Cache(ctx)
	return pass.Err == nil
}

// awaitCordon reads the node anew whenever it has changed, in case someone has reopened it, or has added a cause.
func (d *Drain) awaitCordon(ctx context.Context, pass *Pass) bool {
	ctx, cancel := d.reaching(ctx)
	defer cancel()
	if !d.isMarked(mark.Draining) || !d.showsMarks(ctx) {
		if pass.Err = d.cordon(ctx, mark.Draining); pass.Err == nil && d.isMarked(mark.Draining) {
			d.showsMarks(ctx)
		}
	}
	pass.NoNode = pass.Err == nil && (d.Node == nil || d.superseded)
	return pass.Err == nil && !pass.NoNode
}

// showsMarks is false if the list of leaving nodes cannot be read, or has a newer node. An operator's drain, of which
// there may be hundreds in a batch, looks at other changes only when it renews its lease.
func (d *Drain) showsMarks(ctx context.Context) bool {
	leaving, err := d.cache.LeavingWith(ctx, d.Node, d.markedAt)
	return err == nil && leaving.HasMarksOf(d.Node) && (d.Renewal > 0 || leaving.Shows(d.Node))
}

// Refresh has the next pass read the node, and make its marks again.
func (d *Drain) Refresh() { d.cordonedAt, d.hasToldOfPause = time.Time{}, false }

// Cordon closes the node ahead of its drain, or keeps it closed afterwards. It makes no call unless one is due.
func (d *Drain) Cordon(ctx context.Context, stage mark.Stage) error {
	var pass Pass
	if d.isMarked(stage) || !d.connect(ctx, &pass) {
		return pass.Err
	}
	return d.cordon(ctx, stage)
}

func (d *Drain) isMarked(stage mark.Stage) bool {
	return !d.cordonedAt.IsZero() && d.stage == stage && (d.Renewal == 0 || d.now().Sub(d.cordonedAt) < d.Renewal)
}

// Stage is the one that the node was last marked with.
func (d *Drain) Stage() mark.Stage { return d.stage }

func (d *Drain) cordon(ctx context.Context, stage mark.Stage) error {
	d.cordonedAt = time.Time{}
	if d.Node == nil || !d.markedAt.IsZero() {
		if err := d.readNode(ctx); err != nil {
			return err
		}
	}
	j, found, now := d.Job, d.Node, d.now()
	j.NodeMissing = since(j.NodeMissing, found == nil && j.Node != "", now)
	if found == nil {
		return nil
	}
	j.Node = found.Name
	if j.Unreachable, d.silence = since(j.Unreachable, kube.IsUnreachable(found), now), 0; !j.Unreachable.IsZero() {
		d.silence = max(time.Second, now.Sub(j.Unreachable))
	}
	if err := d.mark(ctx, d.closing(stage)); err != nil {
		return err
	}
	d.hasToldOfPause = mark.HasEntries(d.Node)
	d.stage, d.cordonedAt = stage, d.markedAt
	if j.Cordoned.IsZero() || !found.Spec.Unschedulable {
		j.Cordoned = d.markedAt
	}
	if !metav1.HasLabel(found.ObjectMeta, corev1.LabelNodeExcludeBalancers) {
		j.Excluded = time.Time{}
	}
	return nil
}

// closing leaves a job's first entries until its critical pods have had their chance, for which other batches wait.
func (d *Drain) closing(stage mark.Stage) mark.Mark {
	j, now := d.Job, d.now()
	if j.Entries.Has(terms.Manual) {
		ends := now.Add(d.Renewal + leaseMargin).UTC().Truncate(time.Second)
		j.Entries[len(j.Entries)-1].LeaseEnds = ends
		return func(node *corev1.Node) {
			mark.CordonByHand(stage, d.Policy.PodSelector, ends)(node)
			d.enter(node)
		}
	}
	return func(node *corev1.Node) {
		if mark.Cordon(stage, j.ClosedUntil(now))(node); mark.HasEntries(node) {
			d.enter(node)
		}
	}
}

func (d *Drain) mark(ctx context.Context, change mark.Mark) (err error) {
	d.Node, err = d.Client().Mark(ctx, d.Node, change)
	d.markedAt = d.now()
	d.learn()
	return err
}

// readNode follows a Node that has registered again, but not another machine that has taken its name.
func (d *Drain) readNode(ctx context.Context) (err error) {
	if d.Job.Instance != "" {
		d.Node, err = d.findNode(ctx)
		return err
	}
	fresh, err := d.Client().Node(ctx, d.Job.Node)
	switch {
	case apierrors.IsNotFound(err):
	case err != nil:
		return err
	case fresh.UID == d.Node.UID, fresh.Spec.ProviderID == "", fresh.Spec.ProviderID == d.Node.Spec.ProviderID:
		d.Node = fresh
	default:
		d.superseded = true
	}
	return nil
}

// findNode cannot say that there is none, while a Node could be the instance's by an address that is not known yet.
func (d *Drain) findNode(ctx context.Context) (*corev1.Node, error) {
	host := d.Job.Host()
	if node, err := d.Client().NodeNamed(ctx, d.Job.Node, host); node != nil || err != nil {
		return node, err
	}
	nodes, err := d.Client().NodesOf(ctx, []topology.Host{host}, kube.AllNodes)
	if nodes[host.ID] != nil || err != nil || host.Address != "" || d.Job.Stopped {
		return nodes[host.ID], err
	}
	var doubt error
	err = d.Client().EachNode(ctx, kube.AllNodes, func(node *corev1.Node) {
		if kube.IsAnonymous(node) {
			doubt = errors.New("a Node has no providerID, and EC2 has yet to give the instance's address")
		}
	})
	return nil, cmp.Or(err, doubt)
}

// NoteWarned tells the node's other jobs what the receivers have been warned of.
func (d *Drain) NoteWarned(ctx context.Context, names []string) error {
	ctx, cancel := context.WithTimeout(ctx, promptly)
	defer cancel()
	return d.mark(ctx, mark.Warned(names))
}

// Record puts an Event on the node.
func (d *Drain) Record(ctx context.Context, event kube.Event, message string) {
	if d.cache != nil {
		d.recorder().Record(ctx, d.Node, event, message)
	}
}

// RecordOnce is Record for news that all jobs of a drain have. It reports whether no other is known to have been first.
func (d *Drain) RecordOnce(ctx context.Context, event kube.Event, message string) (first bool) {
	ctx, cancel := d.within(ctx, Overrun)
	defer cancel()
	recorder := d.recorder()
	recorder.Began = d.Job.DrainStart()
	return d.cache == nil || d.cordonedAt.IsZero() || recorder.RecordOnce(ctx, d.Node, event, message)
}

func (d *Drain) recorder() kube.Recorder {
	return kube.Recorder{Client: d.Client(), Log: d.log(), Began: cmp.Or(d.Job.Cordoned, d.Job.Began)}
}
