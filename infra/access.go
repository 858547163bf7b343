package infra

import (
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2/awseks"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/jsii-runtime-go"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// The end-to-end tests fail if a function makes a call that is not granted here, or never uses a right that is.

func grantReads(p *parts) {
	const (
		instances, types = "ec2:DescribeInstances", "ec2:DescribeInstanceTypes"
		groups, hooks    = "autoscaling:DescribeAutoScalingGroups", "autoscaling:DescribeLifecycleHooks"
	)
	allowAnywhere(p.dispatch, instances, groups, hooks)
	allowAnywhere(p.drain, instances, groups, types)
	allowAnywhere(p.launch, instances, groups, types)
	allowAnywhere(p.sweep, instances, groups, types, hooks)
}

func grantWrites(p *parts, settings config.Config) {
	const (
		heartbeat, complete = "autoscaling:RecordLifecycleActionHeartbeat", "autoscaling:CompleteLifecycleAction"
		detach, terminate   = "autoscaling:DetachInstances", "autoscaling:TerminateInstanceInAutoScalingGroup"
		reserved, needs     = topology.TagPrefix + "reserved-*", topology.TagPrefix + "needs-*"
		create, remove      = "ec2:CreateTags", "ec2:DeleteTags"
		due, replacing      = topology.DueTag, topology.ReplacingTag
		detached, heldUp    = topology.DetachedTag, topology.HeldUpTag
		waitingFor          = topology.WaitingForTag
	)
	allowOnOurGroups(p.dispatch, settings, heartbeat)
	allowTagging(p.dispatch, settings, create, due)

	allowOnOurGroups(p.drain, settings, heartbeat, complete, detach, terminate)
	allowTagging(p.drain, settings, create, replacing, detached, heldUp, waitingFor, reserved, needs)
	allowTagging(p.drain, settings, remove, heldUp, waitingFor)
	allowOnInstances(p.drain, "ec2:TerminateInstances", detachedInstances())

	allowOnOurGroups(p.launch, settings, heartbeat, complete)
	allowTagging(p.launch, settings, create, reserved, needs)

	allowOnOurGroups(p.sweep, settings, detach, terminate, "autoscaling:AttachInstances", "autoscaling:SetDesiredCapacity")
	allowTagging(p.sweep, settings, create, due, replacing, detached, heldUp, reserved)
	allowTagging(p.sweep, settings, remove, replacing, detached, heldUp, waitingFor)
	allowOnInstances(p.sweep, "ec2:TerminateInstances", detachedInstances())
}

// allowIntoClusters signs the function in as the group that `lifeboat rbac` gives its rights, or lets
// it read a kubeconfig.
func allowIntoClusters(function awslambda.Function, settings config.Config) {
	for _, cluster := range settings.Clusters {
		if secret := cluster.KubeconfigSecret; secret != "" {
			allowSecret(function, secret)
			continue
		}
		allow(function, []string{"eks:DescribeCluster"}, arnOf(function, "eks", "cluster/"+cluster.Name), nil)
		// The higher-level AccessEntry takes no Kubernetes groups.
		awseks.NewCfnAccessEntry(function, jsii.String("Access-"+cluster.Name), &awseks.CfnAccessEntryProps{
			ClusterName:      &cluster.Name,
			PrincipalArn:     function.Role().RoleArn(),
			Type:             jsii.String("STANDARD"),
			KubernetesGroups: jsii.Strings(topology.KubernetesGroup),
		})
	}
}

// allowSecret takes a name or an ARN.
func allowSecret(function awslambda.Function, secret string) {
	if !strings.HasPrefix(secret, "arn:") {
		// Secrets Manager ends an ARN with six random characters.
		secret = arnOf(function, "secretsmanager", "secret:"+secret+"-??????")
	}
	allow(function, []string{"secretsmanager:GetSecretValue"}, secret, nil)
}
