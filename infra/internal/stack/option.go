package stack

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
)

// An option is off, on, or on where a condition of the plain template holds.
type option struct {
	on        bool
	condition awscdk.CfnCondition
}

func fixed(on bool) option { return option{on: on} }

// conditional reuses the stack's condition of that ID, if it has one.
func conditional(scope constructs.Construct, id string, holds awscdk.ICfnConditionExpression) option {
	stack := awscdk.Stack_Of(scope)
	if known := stack.Node().TryFindChild(&id); known != nil {
		return option{true, known.(awscdk.CfnCondition)}
	}
	return option{true, awscdk.NewCfnCondition(stack, &id, &awscdk.CfnConditionProps{Expression: holds})}
}

func (o option) id() string { return *o.condition.Node().Id() }

func (o option) not() option {
	if o.condition == nil {
		return fixed(!o.on)
	}
	return conditional(o.condition, "Not"+o.id(), awscdk.Fn_ConditionNot(o.condition))
}

// and is for an option that has a condition. The other may be nil.
func (o option) and(other awscdk.CfnCondition) option {
	if other == nil {
		return o
	}
	return conditional(other, o.id()+"And"+*other.Node().Id(), awscdk.Fn_ConditionAnd(o.condition, other))
}

// value is a property, or an item of a list, that is left out unless the option holds.
func (o option) value(then any) any {
	switch {
	case !o.on:
		return nil
	case o.condition == nil:
		return then
	}
	return awscdk.Fn_ConditionIf(o.condition.LogicalId(), then, awscdk.Aws_NO_VALUE())
}

// set gives a resource a property, in CloudFormation's own form, where the option holds.
func (o option) set(resource awscdk.CfnResource, property string, value any) {
	if o.on {
		resource.AddPropertyOverride(&property, o.value(value))
	}
}

// text is value where the CDK wants a string.
func (o option) text(then string) *string {
	switch {
	case !o.on:
		return nil
	case o.condition == nil:
		return &then
	}
	return awscdk.Token_AsString(o.value(then), nil)
}

// include has the resources of a construct that was made exist only where the option holds.
func (o option) include(construct constructs.IConstruct) {
	if o.condition == nil {
		return
	}
	for _, child := range *construct.Node().FindAll(constructs.ConstructOrder_PREORDER) {
		resource, isResource := child.(awscdk.CfnResource)
		if !isResource {
			continue
		}
		resource.CfnOptions().SetCondition(o.and(resource.CfnOptions().Condition()).condition)
	}
}
