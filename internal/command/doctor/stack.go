package doctor

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	eventtypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/probe"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// exams has one for each installation that is deployed. If none is found, it has Local's, which will say why.
func (d Doctor) exams(ctx context.Context) (exams []*exam) {
	events := eventbridge.NewFromConfig(d.AWS)
	rules := sync.OnceValues(func() (map[string][]eventtypes.Rule, error) { return listRules(ctx, events) })
	examOf := func(installation topology.Installation) *exam {
		return &exam{
			installation: installation, rules: rules, settings: d.Local, fleet: fleet.New(d.AWS), events: events,
			lambda: lambda.NewFromConfig(d.AWS), sqs: sqs.NewFromConfig(d.AWS),
		}
	}
	if d.Only != nil {
		return []*exam{examOf(*d.Only)}
	}
	listed, _ := rules()
	for _, installation := range installationsIn(listed) {
		exams = append(exams, examOf(installation))
	}
	if len(exams) == 0 {
		return []*exam{examOf(topology.InstallationOf(d.Local))}
	}
	return exams
}

// IsDeployed is whether the account shows any installation.
func IsDeployed(ctx context.Context, account aws.Config) bool {
	rules, _ := listRules(ctx, eventbridge.NewFromConfig(account))
	return len(installationsIn(rules)) > 0
}

func installationsIn(rules map[string][]eventtypes.Rule) (found []topology.Installation) {
	for _, description := range slices.Sorted(maps.Keys(rules)) {
		if installation, isSweep := topology.SweptBy(description); isSweep {
			found = append(found, installation)
		}
	}
	return found
}

// findStack is nil unless the installation answers. It takes over the deployed settings.
func (e *exam) findStack(ctx context.Context) *probe.Report {
	if sweep := e.findSweep(ctx); sweep != "" {
		if report, answered := e.ask(ctx, sweep, e.about(Stack, "")); answered {
			return &report
		}
	}
	return nil
}

// firstFinding is why findStack or findSweep has found nothing.
func (e *exam) firstFinding() error {
	return fmt.Errorf("%s: %s", e.findings[0].Message, e.findings[0].Fix)
}

// findSweep follows sweep's schedule to the function, so that the stack may have any name. It is empty if that fails.
func (e *exam) findSweep(ctx context.Context) (function string) {
	about := e.about(Stack, "")
	rules, err := e.rules()
	schedules := rules[e.installation.Describe(topology.SweepRule().Purpose)]
	switch {
	case err != nil:
		about.unknown("events:ListRules", err)
		return ""
	case len(schedules) == 0:
		about.fail(e.installation.Suffixed("lifeboat", " ")+
			" is not deployed in this account and region, or was by an earlier release",
			"check AWS_PROFILE and AWS_REGION, then run `cdk deploy`")
		return ""
	case len(schedules) > 1:
		about.fail(fmt.Sprintf("lifeboat is deployed %d times, and each would answer the same hooks", len(schedules)),
			"give each lifeboat.yaml a 'name' of its own, or destroy the other stacks")
		return ""
	}
	functions, err := e.targetsOf(ctx, schedules[0])
	switch {
	case err != nil:
		about.unknown("events:ListTargetsByRule", err)
		return ""
	case len(functions) != 1:
		about.fail("rule "+aws.ToString(schedules[0].Name)+" does not start the sweep function, and that alone", redeploy)
		return ""
	}
	return functions[0]
}

func (e *exam) ask(ctx context.Context, function string, about topic) (report probe.Report, answered bool) {
	// This cannot fail.
	request, _ := json.Marshal(probe.Request{Version: probe.Version})
	out, err := e.lambda.Invoke(ctx, &lambda.InvokeInput{FunctionName: &function, Payload: request})
	if err != nil {
		about.unknown("lambda:InvokeFunction on "+function, err)
		return report, false
	}
	if json.Unmarshal(out.Payload, &report) != nil || out.FunctionError != nil || report.Version == 0 {
		about.fail(fmt.Sprintf("the sweep function answered %.300s", out.Payload), "read the log of "+function)
		return report, false
	}
	settings, err := config.Read(bytes.NewReader(report.Config))
	if err != nil {
		about.fail("this lifeboat cannot read the deployed configuration: "+err.Error(),
			"use the release that was deployed, or a later one")
		return report, false
	}
	if e.settings, e.deployed = settings, true; settings.Observe {
		about.add(Warning, "the functions only observe, and drain nothing",
			"when you are ready, set 'mode: active' and run `cdk deploy`")
	} else {
		about.ok("the functions answer, and are active")
	}
	return report, true
}

func listRules(ctx context.Context, events *eventbridge.Client) (map[string][]eventtypes.Rule, error) {
	rules := map[string][]eventtypes.Rule{}
	// The SDK has no paginator for EventBridge.
	for input := (&eventbridge.ListRulesInput{}); ; {
		page, err := events.ListRules(ctx, input)
		if err != nil {
			return nil, err
		}
		for _, rule := range page.Rules {
			rules[aws.ToString(rule.Description)] = append(rules[aws.ToString(rule.Description)], rule)
		}
		if input.NextToken = page.NextToken; aws.ToString(page.NextToken) == "" {
			return rules, nil
		}
	}
}

// targetsOf lists ARNs. A rule has at most five, which one page holds.
func (e *exam) targetsOf(ctx context.Context, rule eventtypes.Rule) ([]string, error) {
	out, err := e.events.ListTargetsByRule(ctx, &eventbridge.ListTargetsByRuleInput{Rule: rule.Name})
	if err != nil {
		return nil, err
	}
	var arns []string
	for _, target := range out.Targets {
		arns = append(arns, aws.ToString(target.Arn))
	}
	return arns, nil
}
