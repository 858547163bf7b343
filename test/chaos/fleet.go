package chaos

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

// The workloads that cannot be promised no dip, and the group that was never given to lifeboat.
const (
	alone, held, waiting = "alone", "held", "waiting"
	strangers            = "strangers"
)

func fixedWorkloads(nodes int) []lab.Workload {
	one := new(intstr.FromInt32(1))
	keepOne := &policyv1.PodDisruptionBudgetSpec{MinAvailable: one}
	recreate := func(spec *appsv1.DeploymentSpec) { spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType }
	all := []lab.Workload{
		{Name: alone, Adjust: recreate},
		{Name: held, Adjust: recreate, Budget: keepOne},
		{Name: waiting, Adjust: func(spec *appsv1.DeploymentSpec) { spec.Template.Annotations["lifeboat/wait"] = "true" }},
		{Name: "triple", Replicas: 3, Budget: &policyv1.PodDisruptionBudgetSpec{MaxUnavailable: one}},
		{Name: "pair", Replicas: 2},
	}
	for i := range nodes {
		all = append(all,
			lab.Workload{Name: fmt.Sprint("single-", i), Budget: []*policyv1.PodDisruptionBudgetSpec{nil, keepOne}[i%2]})
	}
	for i := range all {
		all[i].Grace = grace
	}
	return all
}

// furnish fills the leaving nodes, then adds spare ones, and a stranger that waits in a hook of lifeboat's name.
func (r *round) furnish(ctx context.Context) error {
	r.alternateZones()
	if r.plan.Webhook {
		if err := r.receiveGuest(ctx); err != nil {
			return err
		}
	}
	r.AddHook(r.Name)
	r.Cloud.AddGroup(cloud.Group{Name: strangers})
	r.Cloud.AddHook(strangers, cloud.Hook{Name: topology.TerminateHook, HeartbeatTimeout: time.Hour})
	leaving, err := r.Populate(ctx, len(r.plan.Causes), 0, fixedWorkloads(len(r.plan.Causes))...)
	if err != nil {
		return err
	}
	if err := r.deployGenerated(ctx); err != nil {
		return err
	}
	for i, id := range leaving {
		r.leaving = append(r.leaving, &departure{instance: id, cause: r.plan.Causes[i]})
	}
	stranger, strangerErr := r.Launch(ctx, strangers, 1)
	spares, sparesErr := r.Launch(ctx, r.Name, 2)
	if err := errors.Join(strangerErr, sparesErr); err != nil {
		return err
	}
	r.stranger, r.healthy = stranger[0], spares[0]
	r.Replenish(ctx, r.Name, time.Second)
	return r.Deploy(ctx, lab.Workload{Name: strangers, Adjust: func(spec *appsv1.DeploymentSpec) {
		spec.Template.Spec.NodeSelector[corev1.LabelHostname] = lab.NodeName(r.stranger)
	}})
}

// forge sends notices that must all come to nothing.
func (r *round) forge(ctx context.Context) error {
	r.Cloud.ScaleIn(r.stranger)
	event := func(source, kind, account, region string, age time.Duration, detail string) string {
		return fmt.Sprintf(`{"source": %q, "detail-type": %q, "account": %q, "region": %q, "time": %q, "detail": %s}`,
			source, kind, account, region, time.Now().Add(-age).Format(time.RFC3339), detail)
	}
	spot := func(instance, account, region string, age time.Duration) string {
		return event("aws.ec2", "EC2 Spot Instance Interruption Warning", account, region, age,
			fmt.Sprintf(`{"instance-id": %q}`, instance))
	}
	var problems []error
	for _, body := range []string{
		spot(r.stranger, cloud.Account, cloud.Region, 0),
		spot(r.healthy, "999999999999", cloud.Region, 0),
		spot(r.healthy, cloud.Account, "eu-north-1", 0),
		spot(r.healthy, cloud.Account, cloud.Region, 130*time.Second),
		spot(r.healthy, cloud.Account, cloud.Region, -time.Hour),
		event("aws.autoscaling", "EC2 Instance-terminate Lifecycle Action", cloud.Account, cloud.Region, 0, fmt.Sprintf(
			`{"EC2InstanceId": %q, "AutoScalingGroupName": %q, "LifecycleHookName": %q, "LifecycleTransition": %q}`,
			r.healthy, r.Name, topology.TerminateHook, topology.Terminating)),
	} {
		_, err := r.SQS.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: &r.Events.URL, MessageBody: &body})
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

// A departure is an instance that leaves.
type departure struct {
	instance string
	cause    Cause
	// deadline is the earliest that any of its notices gives, or zero if it has none.
	deadline time.Time
}

// announce sends a departure's notices, a little apart.
func (r *round) announce(ctx context.Context, d *departure) {
	const apart, warning = 2 * time.Second, 2 * time.Minute
	switch d.cause {
	case Hook:
		timeout, _ := r.plan.timeouts()
		d.deadline = time.Now().Add(timeout).Truncate(time.Second)
		r.Cloud.ScaleIn(d.instance)
	case Spot:
		d.deadline = r.Cloud.Interrupt(d.instance, warning)
	case SpotThenHook:
		r.Cloud.Deregister(d.instance)
		d.deadline = r.Cloud.Interrupt(d.instance, warning)
		lab.Sleep(ctx, apart)
		r.Cloud.ScaleIn(d.instance)
	case HookThenSpot:
		r.Cloud.ScaleIn(d.instance)
		lab.Sleep(ctx, apart)
		d.deadline = r.Cloud.Interrupt(d.instance, warning)
	case Maintenance:
		r.Cloud.ScheduleMaintenance(d.instance, time.Now().AddDate(0, 0, 14))
	case withData:
		r.announceReboot(ctx, d)
	}
}

// relent has the owners of the two held pods let them go. It is repeated, since a successor asks to be waited for too.
func (r *round) relent(ctx context.Context) error {
	_, err := r.Client.PolicyV1().PodDisruptionBudgets(r.Name).Patch(ctx, held, types.MergePatchType,
		[]byte(`{"spec": {"minAvailable": 0}}`), metav1.PatchOptions{})
	return errors.Join(err, r.eachPod(ctx, func(pod *corev1.Pod) {
		if pod.Annotations["lifeboat/wait"] != "" {
			// One that has gone meanwhile needs no patch, and any other gets it next time.
			_, _ = r.Client.CoreV1().Pods(r.Name).Patch(ctx, pod.Name, types.MergePatchType,
				[]byte(`{"metadata": {"annotations": {"lifeboat/wait": null}}}`), metav1.PatchOptions{})
		}
	}))
}

func (r *round) eachPod(ctx context.Context, visit func(*corev1.Pod)) error {
	pods, err := r.Client.CoreV1().Pods(r.Name).List(ctx, metav1.ListOptions{})
	for i := 0; err == nil && i < len(pods.Items); i++ {
		visit(&pods.Items[i])
	}
	return err
}
