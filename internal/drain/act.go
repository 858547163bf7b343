package drain

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/printable"
)

const (
	// patchTimeout ends a patch that a webhook holds up, well within an invocation.
	patchTimeout = 5 * time.Second
	// promptly is how long the API server gets for a request that has an alternative.
	promptly = 2 * time.Second
	// longestLag ends the wait for a write that has changed nothing.
	longestLag = 30 * time.Second
)

var errPatchUndone = errors.New("admission control undid the patch")

// An attempt is a pod's latest step. Losing it costs only a repeated write and log line.
type attempt struct {
	planned plan.Step
	// status is what this pass reports, and taken is the last step that was tried, at the given time.
	status, taken Status
	at            time.Time
	// outdated is the step whose write has replaced that version of the pod, or has found it replaced.
	outdated plan.Step
	// patchErr is set if this pass's patch was refused, or failed although the API server answers.
	patchErr error
}

func (d *Drain) attemptAt(step plan.Step) *attempt {
	a := cmp.Or(d.attempts[step.Pod.UID], &attempt{})
	a.planned, a.patchErr, d.attempts[step.Pod.UID] = step, nil, a
	return a
}

// isUnseen is whether a step is called for only because a watch has yet to show its write.
// Watches lag when the API server is busy, and repeating the write would make it busier.
func (a *attempt) isUnseen(now time.Time) bool {
	isOutdated := a.outdated.Pod != nil && a.outdated.Pod.ResourceVersion == a.planned.Pod.ResourceVersion
	if isOutdated && (!a.planned.Forced || a.outdated.Forced) {
		return now.Sub(a.at) < longestLag
	}
	return a.planned.Writes() && a.taken.Verb == a.planned.Verb && a.taken.Failure == "" && now.Sub(a.at) < RetryInterval
}

// advance takes a planned step, unless it has just been tried, and tells of it if it is news.
func (d *Drain) advance(ctx context.Context, a *attempt) {
	step, last, now := a.planned, a.taken, d.now()
	if a.isUnseen(now) {
		a.status = last
		a.status.Step = step.Pending(last.Reason)
		a.status.StopsBy = last.StopsBy
		return
	}
	if last.Failure == "" || last.Verb != step.Verb || now.Sub(a.at) >= RetryInterval {
		// A forced stop waits for no read, so it goes by what the last one found.
		step.Replaced = step.Replaced || step.Forced && last.Replaced
		a.taken, a.at, a.outdated = d.take(ctx, a, step), now, plan.Step{}
		if step.Writes() && a.taken.Failure == "" {
			a.outdated = step
		}
	}
	// A failure outlasts its pass, and the pod may have another controller by now.
	a.status = a.taken
	a.status.Pod = step.Pod
	isNews := a.taken.Verb != last.Verb || a.taken.Reason != last.Reason || a.taken.Failure != last.Failure
	if isNews && ctx.Err() == nil {
		d.tell(ctx, a.taken)
	}
}

// take makes a step's write, and returns the step that was really taken.
func (d *Drain) take(ctx context.Context, a *attempt, step plan.Step) Status {
	var err error
	if step.Withdrawal != nil && step.Withdrawal.Trial != nil {
		err = d.Client().Evict(ctx, step.Pod, *step.Withdrawal.Trial)
	}
	if step.Stop != nil {
		step.Verb, err = d.stop(ctx, step)
	} else if step.Writes() && err == nil {
		if err = d.patch(ctx, step); isRefusal(err) || kube.IsOwnFailure(err) && d.answers(ctx) {
			a.patchErr = err
		}
	}
	status := Status{Step: step, Released: plan.IsReleased(step.Pod) || step.Verb == plan.Release && err == nil}
	// A refused eviction's own message does not name the PodDisruptionBudget.
	switch cause, isBudget := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); {
	case kube.HasChanged(err):
		status.Step = step.Pending(plan.ErrChanged.Error())
	case isBudget:
		status.Failure, status.StopsBy = printable.Text(cause.Message), time.Time{}
	case err != nil:
		status.Failure, status.StopsBy = printable.Text(err.Error()), time.Time{}
	}
	return status
}

// patch makes the first of a step's patches that is admitted.
func (d *Drain) patch(ctx context.Context, step plan.Step) (err error) {
	// An operator's Ctrl-C waits for a release or withdrawal, which could otherwise land after the drain has been undone.
	if d.Until.IsZero() && (step.Verb == plan.Release || step.Verb == plan.Withdraw) && ctx.Err() == nil {
		ctx = context.WithoutCancel(ctx)
	}
	if step.Withdrawal != nil {
		ctx, cancel := context.WithTimeout(ctx, patchTimeout)
		defer cancel()
		return d.Client().Withdraw(ctx, step.Pod, step.Withdrawal.Annotation)
	}
	for wanted := range step.Patches {
		ctx, cancel := context.WithTimeout(ctx, patchTimeout)
		var stored *corev1.Pod
		stored, err = d.Client().PatchPod(ctx, step.Pod, wanted)
		cancel()
		if err == nil && plan.IsOutOfReplicaSet(stored) != plan.IsOutOfReplicaSet(wanted) {
			return errPatchUndone
		} else if !isRefusal(err) {
			break
		}
	}
	return err
}

// stop says whether it evicted the pod or deleted it.
func (d *Drain) stop(ctx context.Context, step plan.Step) (plan.Verb, error) {
	pod, options := step.Pod, step.Stop.Options
	if !step.Stop.Deletes {
		return plan.Evict, d.Client().Evict(ctx, pod, options)
	}
	if step.Stop.Evicts {
		ctx, cancel := context.WithTimeout(ctx, promptly)
		defer cancel()
		if err := d.Client().Evict(ctx, pod, options); err == nil || apierrors.IsNotFound(err) {
			return plan.Evict, err
		}
	}
	return step.Verb, d.Client().Core.Pods(pod.Namespace).Delete(ctx, pod.Name, options)
}

func isRefusal(err error) bool { return kube.IsRefusal(err) || errors.Is(err, errPatchUndone) }

// answers tells a patch that fails from an API server that does.
func (d *Drain) answers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, promptly)
	defer cancel()
	_, err := d.Client().Node(ctx, d.Job.Node)
	return err == nil
}
