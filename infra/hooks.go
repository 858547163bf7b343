package infra

import (
	"net/url"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// addHooks gives the hooks no target, since EventBridge hears of every lifecycle action.
func addHooks(scope constructs.Construct, settings config.Config, service constructs.Construct) {
	for _, cluster := range settings.Clusters {
		for _, group := range cluster.Groups {
			// The ID leaves out the cluster, so that moving a group in the file does not replace its hook.
			hook := awsautoscaling.NewCfnLifecycleHook(scope, jsii.String("Hook-"+url.PathEscape(group.Name)), &awsautoscaling.CfnLifecycleHookProps{
				AutoScalingGroupName: &group.Name,
				LifecycleHookName:    jsii.String(topology.TerminateHook),
				LifecycleTransition:  jsii.String("autoscaling:EC2_INSTANCE_TERMINATING"),
				HeartbeatTimeout:     jsii.Number(settings.HeartbeatTimeout.Seconds()),
				// Auto Scaling's own default, ABANDON, skips other hooks and can retain the instance.
				DefaultResult: jsii.String("CONTINUE"),
			})
			hook.Node().AddDependency(service)
		}
	}
}
