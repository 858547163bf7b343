package iam

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

// references are what the template's come to in the lab. Any other stands for itself.
var references = map[string]string{
	"AWS::Partition": "aws", "AWS::Region": cloud.Region, "AWS::AccountId": cloud.Account,
	"LifeboatEventsC77345E2": cloud.QueueARN("dispatch"), "LifeboatJobs0E7FEAC9": cloud.QueueARN("drain.fifo"),
	"LifeboatLaunches8A984004": cloud.QueueARN("launch"), "LifeboatNormalJobs632AE4EA": cloud.QueueARN("normal.fifo"),
	"LifeboatRecords7DD38195":       cloud.QueueARN("records.fifo"),
	"LifeboatWebhookSecret6AC91070": cloud.ARN("secretsmanager", "secret:webhook-a1B2c3"),
}

var roleID = regexp.MustCompile(`^Lifeboat(\w+)ServiceRole[0-9A-F]{8}$`)

// Texts is a string, an expression for one, or a list of those.
type Texts []string

// UnmarshalJSON evaluates the expressions.
func (t *Texts) UnmarshalJSON(data []byte) error {
	var text string
	var list []Texts
	var expression struct {
		Ref    string
		GetAtt []string `json:"Fn::GetAtt"`
		Join   []Texts  `json:"Fn::Join"`
	}
	switch {
	case json.Unmarshal(data, &text) == nil:
		*t = Texts{text}
	case json.Unmarshal(data, &list) == nil:
		for _, item := range list {
			*t = append(*t, item...)
		}
	case json.Unmarshal(data, &expression) != nil ||
		expression.Ref == "" && expression.GetAtt == nil && expression.Join == nil:
		return fmt.Errorf("the lab cannot evaluate %s", data)
	case expression.Join != nil:
		*t = Texts{strings.Join(expression.Join[1], expression.Join[0][0])}
	default:
		id := append(expression.GetAtt, expression.Ref)[0]
		*t = Texts{cmp.Or(references[id], id)}
	}
	return nil
}

// A Document is a policy.
type Document struct {
	Statement []struct {
		Effect           string
		Principal        map[string]Texts
		Action, Resource Texts
		Condition        map[string]map[string]Texts
	}
}

// Read collects the policies of lifeboat's roles, however the CDK has split them.
func Read(template []byte) (Policies, error) {
	var parsed struct {
		Resources map[string]struct {
			Type       string
			Properties json.RawMessage
		}
	}
	if err := json.Unmarshal(template, &parsed); err != nil {
		return nil, err
	}
	policies := Policies{}
	for id, resource := range parsed.Resources {
		var policy struct {
			PolicyDocument              Document
			Roles                       Texts
			ManagedPolicyArns, Policies json.RawMessage
		}
		if !strings.HasPrefix(resource.Type, "AWS::IAM::") {
			continue
		}
		if err := json.Unmarshal(resource.Properties, &policy); err != nil {
			return nil, fmt.Errorf("%s: %w", id, err)
		}
		if policy.ManagedPolicyArns != nil || policy.Policies != nil {
			return nil, fmt.Errorf("%s has policies that the lab cannot judge", id)
		}
		for _, role := range policy.Roles {
			if err := policies.add(strings.ToLower(roleID.ReplaceAllString(role, "$1")), policy.PolicyDocument); err != nil {
				return nil, fmt.Errorf("%s: %w", id, err)
			}
		}
	}
	return policies, nil
}

func (p Policies) add(function string, document Document) error {
	for _, s := range document.Statement {
		if s.Effect != "Allow" {
			return fmt.Errorf("the lab cannot judge the effect %s", s.Effect)
		}
		statement := Statement{Actions: s.Action, Resources: s.Resource}
		for operator, keys := range s.Condition {
			for key, values := range keys {
				statement.Conditions = append(statement.Conditions, Condition{operator, key, values})
			}
		}
		p[function] = append(p[function], statement)
	}
	return nil
}
