package cloud_test

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	scalingtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"
	"github.com/google/go-cmp/cmp"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

// A transcript is what a script saw, in words that do not depend on generated IDs.
type transcript []string

func (tr *transcript) note(format string, args ...any) {
	*tr = append(*tr, fmt.Sprintf(format, args...))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func code(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return fmt.Sprint(err)
}

func TestStandInAgreesWithMoto(t *testing.T) {
	moto := startMoto(t)
	standIn := cloud.Start(func(string) {})
	t.Cleanup(standIn.Close)
	standIn.AddGroup(cloud.Group{
		Name: "workers", InstanceType: "m5.large", Max: 3, Tags: map[string]string{"lifeboat:managed": "true"},
	})
	standIn.AddHook("workers", cloud.Hook{Name: "hook", HeartbeatTimeout: 5 * time.Minute})
	standIn.Launch("workers")
	standIn.Launch("workers")

	standIn.Replenish("workers", func(string) {})

	// The last changes the group.
	for i, script := range []func(*testing.T, aws.Config) transcript{useQueues, useGroups, useTypes, useCapacity} {
		t.Run(fmt.Sprint("script ", i+1), func(t *testing.T) {
			want, got := script(t, moto), script(t, standIn.Config())
			t.Log(got)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("-moto +stand-in:\n%s", diff)
			}
		})
	}
}

// startMoto serves the same group and hook as the stand-in is given.
func startMoto(t *testing.T) aws.Config {
	t.Helper()
	ctx := t.Context()
	address := must(lab.FreeAddresses(ctx, 1))[0]
	host, port, _ := net.SplitHostPort(address)
	process := must(lab.StartProcess(ctx, t.TempDir(), nil, "moto_server", "--host", host, "--port", port))
	t.Cleanup(process.Stop)
	if err := process.Await(ctx, lab.Listening(address)); err != nil {
		t.Fatal(err)
	}
	config := cloud.ConfigFor("http://" + address)
	scaling := autoscaling.NewFromConfig(config)
	must(scaling.CreateLaunchConfiguration(ctx, &autoscaling.CreateLaunchConfigurationInput{
		LaunchConfigurationName: new("launch"), ImageId: new("ami-12c6146b"), InstanceType: new("m5.large"),
	}))
	must(scaling.CreateAutoScalingGroup(ctx, &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: new("workers"), LaunchConfigurationName: new("launch"),
		AvailabilityZones: []string{cloud.Region + "a"},
		MinSize:           new(int32(0)), MaxSize: new(int32(3)), DesiredCapacity: new(int32(2)),
		Tags: []scalingtypes.Tag{{Key: new("lifeboat:managed"), Value: new("true"), PropagateAtLaunch: new(true)}},
	}))
	must(scaling.PutLifecycleHook(ctx, &autoscaling.PutLifecycleHookInput{
		AutoScalingGroupName: new("workers"), LifecycleHookName: new("hook"), HeartbeatTimeout: new(int32(300)),
		LifecycleTransition: new("autoscaling:EC2_INSTANCE_TERMINATING"), DefaultResult: new("CONTINUE"),
	}))
	return config
}

func useGroups(t *testing.T, config aws.Config) (tr transcript) {
	t.Helper()
	ctx, scaling, machines := t.Context(), autoscaling.NewFromConfig(config), ec2.NewFromConfig(config)
	groups := must(scaling.DescribeAutoScalingGroups(ctx,
		&autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{"workers", "absent"}})).AutoScalingGroups
	for _, group := range groups {
		for _, instance := range group.Instances {
			tr.note("%s has one that is %s", *group.AutoScalingGroupName, instance.LifecycleState)
		}
	}
	for _, name := range []string{"hook", "absent"} {
		for _, hook := range must(scaling.DescribeLifecycleHooks(ctx, &autoscaling.DescribeLifecycleHooksInput{
			AutoScalingGroupName: new("workers"), LifecycleHookNames: []string{name},
		})).LifecycleHooks {
			tr.note("%s: %s %s %d %s",
				name, *hook.LifecycleHookName, *hook.LifecycleTransition, *hook.HeartbeatTimeout, *hook.DefaultResult)
		}
	}
	ids := []string{*groups[0].Instances[0].InstanceId, "i-00000000000000000"}
	for _, value := range []string{"old", "new"} {
		must(machines.CreateTags(ctx,
			&ec2.CreateTagsInput{
				Resources: ids[:1],
				Tags: []ec2types.Tag{
					{Key: new("lifeboat:" + value), Value: &value}, {Key: new("lifeboat:both"), Value: &value},
				},
			}))
	}
	for _, reservation := range must(machines.DescribeInstances(ctx,
		&ec2.DescribeInstancesInput{Filters: []ec2types.Filter{{Name: new("instance-id"), Values: ids}}})).Reservations {
		for _, instance := range reservation.Instances {
			var tags []string
			for _, tag := range instance.Tags {
				tags = append(tags, *tag.Key+"="+*tag.Value)
			}
			slices.Sort(tags)
			tr.note("the one asked for: %t, %s, %s, %v",
				*instance.InstanceId == ids[0], instance.InstanceType, instance.State.Name, tags)
		}
	}
	_, err := machines.DescribeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: ids})
	tr.note("an unknown ID: %s", code(err))
	return tr
}

func useCapacity(t *testing.T, config aws.Config) (tr transcript) {
	t.Helper()
	ctx, scaling, machines := t.Context(), autoscaling.NewFromConfig(config), ec2.NewFromConfig(config)
	look := func(after string, err error) (members []string) {
		// The stand-in takes a moment over a detach.
		time.Sleep(time.Second)
		group := must(scaling.DescribeAutoScalingGroups(ctx,
			&autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{"workers"}})).AutoScalingGroups[0]
		for _, instance := range group.Instances {
			members = append(members, *instance.InstanceId)
		}
		marked := must(machines.DescribeInstances(ctx, &ec2.DescribeInstancesInput{Filters: []ec2types.Filter{
			{Name: new("tag-key"), Values: []string{"lifeboat:due", "lifeboat:absent"}},
			{Name: new("instance-state-name"), Values: []string{"running", "stopped"}},
		}}))
		tr.note("%s (%s): %d members, %d desired, %d marked",
			after, code(err), len(members), *group.DesiredCapacity, len(marked.Reservations))
		return members
	}
	one, due := look("at first", nil)[:1], []ec2types.Tag{{Key: new("lifeboat:due"), Value: new("x")}}
	detach := func() error {
		_, err := scaling.DetachInstances(ctx, &autoscaling.DetachInstancesInput{
			AutoScalingGroupName: new("workers"), InstanceIds: one, ShouldDecrementDesiredCapacity: new(false),
		})
		return err
	}
	must(machines.CreateTags(ctx, &ec2.CreateTagsInput{Resources: one, Tags: due}))
	look("detached", detach())
	_, err := scaling.AttachInstances(ctx,
		&autoscaling.AttachInstancesInput{AutoScalingGroupName: new("workers"), InstanceIds: one})
	look("attached", err)
	_, err = machines.DeleteTags(ctx, &ec2.DeleteTagsInput{Resources: one, Tags: []ec2types.Tag{{Key: due[0].Key}}})
	look("untagged", err)
	must(machines.CreateTags(ctx, &ec2.CreateTagsInput{Resources: one, Tags: due}))
	look("detached again", detach())
	_, err = machines.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: one})
	look("terminated", err)
	return tr
}

func useTypes(t *testing.T, config aws.Config) (tr transcript) {
	t.Helper()
	for _, name := range []ec2types.InstanceType{
		"t3.nano", "m5.large", "m5.2xlarge", "r5.24xlarge", "p4d.24xlarge", "m5.huge",
	} {
		out, err := ec2.NewFromConfig(config).DescribeInstanceTypes(t.Context(),
			&ec2.DescribeInstanceTypesInput{InstanceTypes: []ec2types.InstanceType{name}})
		if err != nil {
			// moto appends .NotFound to this code.
			tr.note("%s: %s", name, strings.TrimSuffix(code(err), ".NotFound"))
			continue
		}
		info, network := out.InstanceTypes[0], out.InstanceTypes[0].NetworkInfo
		tr.note("%s: %d vCPUs, %d MiB, %d interfaces of %d addresses, %d of them on the first of %d cards",
			name, *info.VCpuInfo.DefaultVCpus, *info.MemoryInfo.SizeInMiB,
			*network.MaximumNetworkInterfaces, *network.Ipv4AddressesPerInterface,
			*network.NetworkCards[0].MaximumNetworkInterfaces, len(network.NetworkCards))
	}
	return tr
}

func useQueues(t *testing.T, config aws.Config) (tr transcript) {
	t.Helper()
	const visibility = 2 * time.Second
	ctx, client := t.Context(), sqs.NewFromConfig(config)
	create := func(name string, fifo bool) lab.Queue {
		return must(lab.CreateQueue(ctx, client,
			topology.Stage{Name: name, FIFO: fifo, Visibility: visibility, MaxReceives: 2}))
	}
	receive := func(what, url string, limit int32) []sqstypes.Message {
		messages := must(client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
			QueueUrl: &url, MaxNumberOfMessages: limit,
			MessageSystemAttributeNames: []sqstypes.MessageSystemAttributeName{"All"},
		})).Messages
		var bodies []string
		for _, m := range messages {
			bodies = append(bodies, *m.Body)
		}
		tr.note("%s: %v", what, bodies)
		return messages
	}

	plain := create("plain", false)
	must(client.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: &plain.URL, MessageBody: new("poison"), DelaySeconds: 1}))
	receive("delayed", plain.URL, 10)
	time.Sleep(1100 * time.Millisecond)
	for range 2 {
		tr.note("received %s times", receive("visible", plain.URL, 10)[0].Attributes["ApproximateReceiveCount"])
		receive("in flight", plain.URL, 10)
		time.Sleep(visibility + 100*time.Millisecond)
	}
	receive("spent", plain.URL, 10)
	receive("dead letters", plain.DeadLetters, 10)

	fifo := create("ordered", true)
	var entries []sqstypes.SendMessageBatchRequestEntry
	for i, body := range []string{"a1", "a1", "a2", "a3", "b1", "b1", "b1", "b1", "b1", "b1", "b1"} {
		entries = append(entries, sqstypes.SendMessageBatchRequestEntry{
			Id: new(fmt.Sprint(i)), MessageBody: &body, MessageGroupId: new(body[:1]), MessageDeduplicationId: &body,
		})
	}
	_, err := client.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{QueueUrl: &fifo.URL, Entries: entries})
	tr.note("eleven entries: %s", code(err))
	_, err = client.SendMessage(ctx,
		&sqs.SendMessageInput{QueueUrl: &fifo.URL, MessageBody: new("x"), MessageGroupId: new("x")})
	tr.note("no deduplication ID: %s", code(err))
	tr.note("accepted, repeats too: %d",
		len(must(client.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{QueueUrl: &fifo.URL, Entries: entries[:5]})).
			Successful))
	first := receive("the first", fifo.URL, 1)
	receive("while its group is in flight", fifo.URL, 10)
	must(client.DeleteMessageBatch(ctx, &sqs.DeleteMessageBatchInput{
		QueueUrl: &fifo.URL,
		Entries:  []sqstypes.DeleteMessageBatchRequestEntry{{Id: new("1"), ReceiptHandle: first[0].ReceiptHandle}},
	}))
	receive("once it is deleted", fifo.URL, 10)
	return tr
}
