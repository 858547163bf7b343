package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Lambda's limits on a function's network.
const (
	maxSubnets        = 16
	maxSecurityGroups = 5
)

// Half of an account's usual 1,000 executions leaves the other functions enough for a thousand nodes.
const defaultWebhookConcurrency = 500

// MaxWebhookConcurrency is far above any account's usual limit.
const MaxWebhookConcurrency = 10_000

// These are in executions. With a smaller reservation, one node's evictions would crowd each other out.
const leastUnreserved, leastWorthReserving = 100, 25

// MostReservable is what Lambda lets a function have of an account's unreserved executions.
// https://docs.aws.amazon.com/lambda/latest/dg/configuration-concurrency.html
func MostReservable(unreserved int) int { return max(0, unreserved-leastUnreserved) }

// FittingConcurrency leaves as much for a second installation's webhook, and again for the drains.
func FittingConcurrency(unreserved int) int {
	if third := MostReservable(unreserved) / 3; third >= leastWorthReserving {
		return min(third, defaultWebhookConcurrency)
	}
	return 0
}

const defaultLogRetention = 30

// Deployment is what shapes the stack.
type Deployment struct {
	// Name tells several installations in one account and region apart. One of them may have none.
	Name string
	// Observe has the functions log what they would do, and write nothing.
	Observe bool
	// ExternalHooks leaves the hooks to something else.
	ExternalHooks bool
	// HookSenders are the ARNs of the roles and topics through which hooks may write to the events queue.
	HookSenders []string
	// AlarmTopic is an ARN, or empty.
	AlarmTopic string
	// Receivers are told of drains.
	Receivers []Receiver
	// WebhookConcurrency is how many evictions the webhook looks at together. It is reserved from the account's.
	// With 0 it reserves none, and has no limit of its own.
	WebhookConcurrency int
	// Subnets are empty if the functions run outside any VPC.
	Subnets, SecurityGroups []string
	// Tags go on every resource that takes any.
	Tags []Tag
	// PermissionsBoundary is the ARN of a policy, or empty.
	PermissionsBoundary string
	LogRetentionDays    int
}

// InstallsHooks is whether the stack does.
func (d Deployment) InstallsHooks() bool { return !d.Observe && !d.ExternalHooks }

type vpc struct {
	Subnets        []yaml.Node `yaml:"subnets"`
	SecurityGroups []yaml.Node `yaml:"securityGroups"`
}

const topicPattern = `arn:[a-z-]+:sns:[a-z0-9-]+:\d{12}:[\w-]{1,256}`

var (
	senderARN       = regexp.MustCompile(`^(` + topicPattern + `|arn:[a-z-]+:iam::\d{12}:role/[\w+=,.@/-]+)$`)
	subnetID        = regexp.MustCompile(`^subnet-[0-9a-f]{8,17}$`)
	securityGroupID = regexp.MustCompile(`^sg-[0-9a-f]{8,17}$`)
)

// The plain template checks its parameters by these too.
var (
	InstallationName = regexp.MustCompile(`^[0-9a-z][0-9a-z-]{0,31}$`)
	PolicyARN        = regexp.MustCompile(`^arn:[a-z-]+:iam::(\d{12}|aws):policy/[\w+=,.@/-]+$`)
	TopicARN         = regexp.MustCompile(`^` + topicPattern + `$`)
	// LogRetentions are the numbers of days that CloudWatch Logs takes.
	LogRetentions = strings.Fields("1 3 5 7 14 30 60 90 120 150 180 365 400 545 731 1096 1827 2192 2557 2922 3288 3653")
)

var (
	topicName  = like(TopicARN, "an SNS topic's ARN, as in arn:aws:sns:REGION:ACCOUNT:NAME")
	secretName = like(secretID, "the name or the complete ARN of a secret in Secrets Manager")
)

func (s settings) setDeployment(d *Deployment) error {
	return errors.Join(
		set(&d.Name, "name", s.Name, like(InstallationName, "up to 32 lower-case letters, digits and '-'")),
		set(&d.Observe, "mode", s.Mode, either("active", "observe")),
		set(&d.ExternalHooks, "hooks", s.Hooks, either("managed", "external")),
		setList(&d.HookSenders, "one of hookSenders", s.HookSenders,
			like(senderARN, "the ARN of an IAM role, or of an SNS topic")),
		set(&d.AlarmTopic, "alarmTopic", s.AlarmTopic, topicName),
		setReceivers(&d.Receivers, s.Notifications),
		set(&d.WebhookConcurrency, "webhookConcurrency", s.WebhookConcurrency, number(0, MaxWebhookConcurrency)),
		s.VPC.set(d), setTags(&d.Tags, s.Tags),
		set(&d.PermissionsBoundary, "permissionsBoundary", s.PermissionsBoundary, like(PolicyARN, "an IAM policy's ARN")),
		set(&d.LogRetentionDays, "logRetentionDays", s.LogRetentionDays, retention),
	)
}

func retention(text string) (int, error) {
	if !slices.Contains(LogRetentions, text) {
		return 0, errors.New("CloudWatch Logs takes only " + strings.Join(LogRetentions, ", "))
	}
	return strconv.Atoi(text)
}

func (v *vpc) set(d *Deployment) error {
	switch {
	case v == nil:
		return nil
	case len(v.Subnets) == 0 && len(v.SecurityGroups) == 0:
		return errors.New("vpc is empty: give it subnets and securityGroups, or remove it")
	case len(v.Subnets) == 0:
		return fmt.Errorf("line %d: vpc has no subnets: add 'subnets: [subnet-ID]'", v.SecurityGroups[0].Line)
	case len(v.SecurityGroups) == 0:
		return fmt.Errorf("line %d: vpc has no securityGroups: add 'securityGroups: [sg-ID]'", v.Subnets[0].Line)
	case len(v.Subnets) > maxSubnets || len(v.SecurityGroups) > maxSecurityGroups:
		return fmt.Errorf("line %d: vpc lists too much: Lambda takes up to %d subnets and %d securityGroups",
			v.Subnets[0].Line, maxSubnets, maxSecurityGroups)
	}
	return errors.Join(
		setList(&d.Subnets, "one of subnets", v.Subnets, like(subnetID, "an ID such as subnet-0123456789abcdef0")),
		setList(&d.SecurityGroups, "one of securityGroups", v.SecurityGroups,
			like(securityGroupID, "an ID such as sg-0123456789abcdef0")),
	)
}
