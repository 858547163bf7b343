package doctor

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	eventtypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/probe"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// A stack is an installation that has answered.
type stack struct {
	probe.Report
	// rules are all of the region's, by description.
	rules map[string][]eventtypes.Rule
}

// exams has one for each installation that is deployed. If none is found, it has Local's, which will say why.
func (d Doctor) exams(ctx context.Context) (exams []*exam) {
	if d.Only != nil {
		return []*exam{d.newExam(*d.Only)}
	}
	local := d.newExam(topology.InstallationOf(d.Local))
	rules, _ := local.listRules(ctx)
	for _, description := range slices.Sorted(maps.Keys(rules)) {
		if installation, isSweep := topology.SweptBy(description); isSweep {
			exams = append(exams, d.newExam(installation))
		}
	}
	if len(exams) == 0 {
		return []*exam{local}
	}
	return exams
}

// findStack takes over the deployed settings.
func (e *exam) findStack(ctx context.Context) *stack {
	if sweep, rules := e.findSweep(ctx); sweep != "" {
		if report, answered := e.ask(ctx, sweep, e.about(Stack, "")); answered {
			return &stack{report, rules}
		}
	}
	return nil
}

// firstFinding is why findStack or findSweep has found nothing.
func (e *exam) firstFinding() error {
	return fmt.Errorf("%s: %s", e.findings[0].Message, e.findings[0].Fix)
}

// findSweep follows sweep's schedule to the function, so that the stack may have any name. It is empty if that fails.
func (e *exam) findSweep(ctx context.Context) (function string, _ map[string][]eventtypes.Rule) {
	about := e.about(Stack, "")
	rules, err := e.listRules(ctx)
	schedules := rules[e.installation.Describe(topology.SweepRule().Purpose)]
	switch {
	case err != nil:
		about.unknown("events:ListRules", err)
		return "", nil
	case len(schedules) == 0:
		about.fail(e.installation.Suffixed("lifeboat", " ")+
			" is not deployed in this account and region, or was by an earlier release",
			"check AWS_PROFILE and AWS_REGION, then run `cdk deploy`")
		return "", nil
	case len(schedules) > 1:
		about.fail(fmt.Sprintf("lifeboat is deployed %d times, and each would answer the same hooks", len(schedules)),
			"give each lifeboat.yaml a 'name' of its own, or destroy the other stacks")
		return "", nil
	}
	functions, err := e.targetsOf(ctx, schedules[0])
	switch {
	case err != nil:
		about.unknown("events:ListTargetsByRule", err)
		return "", nil
	case len(functions) != 1:
		about.fail("rule "+aws.ToString(schedules[0].Name)+" does not start the sweep function, and that alone", redeploy)
		return "", nil
	}
	return functions[0], rules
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

func (e *exam) listRules(ctx context.Context) (map[string][]eventtypes.Rule, error) {
	rules := map[string][]eventtypes.Rule{}
	// The SDK has no paginator for EventBridge.
	for input := (&eventbridge.ListRulesInput{}); ; {
		page, err := e.events.ListRules(ctx, input)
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
