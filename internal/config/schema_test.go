package config

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
)

const schemaFile = "../../lifeboat.schema.json"

// everything is a stored format, as version1 is.
const everything = `version: 1
mode: observe
hooks: external
hookSenders: ["arn:aws:iam::123456789012:role/hooks", "arn:aws:sns:us-east-1:123456789012:hooks"]
alarmTopic: arn:aws:sns:us-east-1:123456789012:pager
vpc:
  subnets: [subnet-0123456789abcdef0]
  securityGroups: [sg-0123456789abcdef0]
drainTimeout: 1h30m
reservationProfiles:
  - {name: own, field: kubeReserved, cpu: {base: 100m}, memory: {tiers: [{upTo: 4Gi, reserve: 10%}, {reserve: 2%}]}}
clusters:
  - name: blue.k8s.local
    kubeconfigSecret: lifeboat/blue
    maxSurge: 25%
    assist: true
    groups:
      - name: nodes.blue.k8s.local
`

const notifying = `version: 1
notifications:
  - slackSecret: lifeboat/slack
    drains: trouble
  - webhookSecret: arn:aws:secretsmanager:us-east-1:123456789012:secret:ops-a1B2c3
  - topic: arn:aws:sns:us-east-1:123456789012:drains
clusters: [{name: blue}]
`

func TestReceiversAreReadAndAPastedURLIsNotRepeated(t *testing.T) {
	got, err := Read(strings.NewReader(notifying))
	if want := []Receiver{
		{Slack, "lifeboat/slack", true},
		{JSONWebhook, "arn:aws:secretsmanager:us-east-1:123456789012:secret:ops-a1B2c3", false},
		{Topic, "arn:aws:sns:us-east-1:123456789012:drains", false},
	}; err != nil || !slices.Equal(got.Receivers, want) {
		t.Errorf("got %v, %v", got.Receivers, err)
	}
	for _, tc := range []struct{ from, to, want string }{
		{"lifeboat/slack", "https://hooks.example.com/T0/hunter2", "line 3: slackSecret is a URL, which is a secret"},
		{"  - webhookSecret", "    webhookSecret", "line 3: a notification takes one of"},
		{"- slackSecret: lifeboat/slack\n   ", "-", "line 3: a notification takes one of"},
		{"slackSecret", "slacksecret", "line 3: field slacksecret is unknown: did you mean slackSecret?"},
		{"trouble", "dips", `line 4: drains is "dips": write all or trouble`},
		{"topic: arn:aws:sns:us-east-1:123456789012:drains", "topic: drains", `line 6: topic is "drains"`},
		{"topic: arn:aws:sns:us-east-1:123456789012:drains", "slackSecret: lifeboat/slack", "line 6: slackSecret life"},
	} {
		_, err := Read(strings.NewReader(strings.Replace(notifying, tc.from, tc.to, 1)))
		if err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, tc.want)
		}
	}
}

func TestDeploymentSettingsAreRead(t *testing.T) {
	got, err := Read(strings.NewReader(everything))
	if err != nil {
		t.Fatal(err)
	}
	if !got.Observe || !got.ExternalHooks || len(got.HookSenders) != 2 || !strings.HasSuffix(got.AlarmTopic, ":pager") ||
		!slices.Equal(got.Subnets, []string{"subnet-0123456789abcdef0"}) ||
		len(got.SecurityGroups) != 1 || got.Clusters[0].KubeconfigSecret != "lifeboat/blue" {
		t.Errorf("got %+v", got)
	}
}

func TestSchemaHasTheKeysThatAreRead(t *testing.T) {
	type node struct{ Properties, Definitions map[string]node }
	var schema node
	if data, err := os.ReadFile(schemaFile); err != nil || json.Unmarshal(data, &schema) != nil {
		t.Fatal("unreadable: ", err)
	}
	schema.Definitions["settings"], schema.Definitions["vpc"] = schema, schema.Properties["vpc"]
	for _, s := range shapes {
		got := slices.Sorted(maps.Keys(schema.Definitions[strings.TrimPrefix(s.goType, "config.")].Properties))
		if want := slices.Sorted(slices.Values(s.keys)); !slices.Equal(got, want) {
			t.Errorf("%s has %v, want %v", s.noun, got, want)
		}
	}
}

func TestSchemaAndReaderAgreeOnMistakes(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(schemaFile)
	example, exampleErr := os.ReadFile("../../lifeboat.yaml")
	if err != nil || exampleErr != nil {
		t.Fatal(err, exampleErr)
	}
	validate := func(text string) error {
		var document map[string]any
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			t.Fatal(err)
		}
		return schema.Validate(document)
	}
	for _, text := range []string{everything, notifying, estate, version1, string(example)} {
		if err := validate(text); err != nil {
			t.Error(err)
		}
	}
	for _, tc := range []struct{ from, to, want string }{
		{"mode: observe", "mode: dry-run", `line 2: mode is "dry-run": write active or observe`},
		{"hooks: external", "hooks: terraform", "line 3: hooks is \"terraform\": write managed or external"},
		{"hooks: external", "hook: external", "line 3: field hook is unknown: did you mean hooks?"},
		{"drainTimeout", "drain_timeout", "line 9: field drain_timeout is unknown: did you mean drainTimeout?"},
		{
			"drainTimeout", "maxSurge",
			"line 9: field maxSurge is unknown: it belongs to a cluster or a group, not to the top level",
		},
		{"assist", "colour", "line 16: field colour is unknown: a cluster has name, "},
		{"1h30m", "90", "line 9: drainTimeout"},
		{"role/hooks", "user/hooks", "line 4: one of hookSenders is"},
		{"arn:aws:sns:us-east-1:123456789012:pager", "pager", `line 5: alarmTopic is "pager": write an SNS topic's ARN`},
		{
			"[subnet-0123456789abcdef0]", "subnet-0123456789abcdef0",
			"line 7: found !!str `subnet-...` in place of a list: put it in [brackets]",
		},
		{"[sg-0123456789abcdef0]", "[default]", `line 8: one of securityGroups is "default"`},
		{"  securityGroups: [sg-0123456789abcdef0]\n", "", "line 7: vpc has no securityGroups"},
		{"lifeboat/blue", "lifeboat/*", `line 14: kubeconfigSecret is "lifeboat/*"`},
		{"name: nodes.blue.k8s.local", "maxSurge: 1", "line 18: group 1 of cluster 1 has no name: add 'name: GROUP'"},
		{"field: kubeReserved, ", "", "line 11: profile 1 has no field"},
		{"25%", "quarter", "line 15: maxSurge"},
	} {
		text := strings.Replace(everything, tc.from, tc.to, 1)
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %v, want %q", err, tc.want)
		}
		if validate(text) == nil {
			t.Errorf("the schema accepts %q", tc.to)
		}
	}
}

func TestNameWithADotIsNoEKSCluster(t *testing.T) {
	_, err := Read(strings.NewReader(strings.Replace(everything, "    kubeconfigSecret: lifeboat/blue\n", "", 1)))
	if err == nil || !strings.Contains(err.Error(), "line 13: ") ||
		!strings.Contains(err.Error(), "add 'kubeconfigSecret") {
		t.Errorf("got %v", err)
	}
}
