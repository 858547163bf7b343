package stack

import (
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

type (
	// A condition has the values that one of IAM's operators accepts, by key.
	condition map[string][]string
	// conditions are by operator.
	conditions map[string]condition
)

const resourceTag = "aws:ResourceTag/"

// A group's name may hold characters that IAM would read as wildcards or variables.
var iamLiteral = strings.NewReplacer("*", "${*}", "?", "${?}", "$", "${$}")

func (c conditions) untyped() *map[string]any {
	untyped := map[string]any{}
	for operator, values := range c {
		untyped[operator] = values
	}
	return &untyped
}

func arnOf(scope constructs.Construct, service, resource string) string {
	return *awscdk.Stack_Of(scope).FormatArn(&awscdk.ArnComponents{Service: &service, Resource: &resource})
}

// A grantee is a function that has rights where an option holds.
type grantee struct {
	function awslambda.Function
	when     option
}

func always(function awslambda.Function) grantee { return grantee{function, fixed(true)} }

func allow(to grantee, actions []string, resource string, where conditions) {
	statement := awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Actions: jsii.Strings(actions...), Resources: jsii.Strings(resource), Conditions: where.untyped(),
	})
	if to.when.condition != nil {
		to.policy().AddStatements(statement)
	} else if to.when.on {
		to.function.AddToRolePolicy(statement)
	}
}

// policy holds the rights that depend on one condition.
func (g grantee) policy() awsiam.Policy {
	scope, id := beside(g.function, "If"+g.when.id())
	if known := scope.Node().TryFindChild(&id); known != nil {
		return known.(awsiam.Policy)
	}
	policy := awsiam.NewPolicy(scope, &id, &awsiam.PolicyProps{Roles: &[]awsiam.IRole{g.function.Role()}})
	g.when.include(policy)
	return policy
}

// beside is the place for what may not exist. Inside the function, it would be named by whatever depends on that.
func beside(function awslambda.Function, suffix string) (scope constructs.Construct, id string) {
	return function.Node().Scope().(constructs.Construct), *function.Node().Id() + suffix
}

// allowAnywhere is for describe calls, which IAM cannot confine to a resource.
func allowAnywhere(function awslambda.Function, actions ...string) {
	allow(always(function), actions, "*", nil)
}

// allowOnOurGroups covers the configured groups, and those that carry the installation's tag.
func allowOnOurGroups(to grantee, settings config.Config, actions ...string) {
	groups := arnOf(to.function, "autoscaling", "autoScalingGroup:*:autoScalingGroupName/")
	// A statement per group lets the CDK split a policy that grows too large.
	for _, name := range settings.GroupNames() {
		allow(to, actions, groups+iamLiteral.Replace(name), nil)
	}
	key, value := topology.InstallationOf(settings).Tag()
	allow(to, actions, groups+"*", conditions{"StringEquals": {"autoscaling:ResourceTag/" + key: {value}}})
}

// allowTagging covers lifeboat's instances, and only the given keys, so that no function can claim another instance.
func allowTagging(to grantee, settings config.Config, action string, keys ...string) {
	for _, where := range append(givenInstances(settings), detachedInstances()) {
		where["ForAllValues:StringLike"] = condition{"aws:TagKeys": keys}
		// A call that names no key passes ForAllValues, and would delete every tag.
		where["Null"] = condition{"aws:TagKeys": {"false"}}
		allowOnInstances(to, action, where)
	}
}

// detachedInstances have lost their group's tag. The functions can put this one on none but lifeboat's instances.
func detachedInstances() conditions {
	return conditions{"StringLike": {resourceTag + topology.DetachedTag: {"?*"}}}
}

// givenInstances takes so many groups at a time, which lets the CDK split a policy that grows too large.
func givenInstances(settings config.Config) []conditions {
	const groupsPerStatement = 10
	groups := settings.GroupNames()
	for i, name := range groups {
		groups[i] = iamLiteral.Replace(name)
	}
	key, value := topology.InstallationOf(settings).Tag()
	given := []conditions{{"StringEquals": {resourceTag + key: {value}}}}
	for chunk := range slices.Chunk(groups, groupsPerStatement) {
		given = append(given, conditions{"StringEquals": {resourceTag + topology.GroupTag: chunk}})
	}
	return given
}

func allowOnInstances(to grantee, action string, where conditions) {
	allow(to, []string{action}, arnOf(to.function, "ec2", "instance/*"), where)
}
