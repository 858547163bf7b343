package stack

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

func TestWebhookIsOptIn(t *testing.T) {
	all[json.RawMessage](t, "AWS::Lambda::Url", 0)
	all[json.RawMessage](t, "AWS::SecretsManager::Secret", 0)
}

func TestWebhookIsPublicCappedAndItsSecretIsInNoTemplate(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	config, file := filepath.Join(dir, "lifeboat.yaml"), filepath.Join(dir, "Lifeboat.template.json")
	const settings = "{version: 1, webhookConcurrency: 80, clusters: [{name: blue, webhook: true}, {name: green}]}"
	if err := os.WriteFile(config, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	// This runs cdk-nag too.
	if output, err := synth(t.Context(), config, dir); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	lint := exec.CommandContext(t.Context(), "../../.tools/bin/cfn-lint", "--non-zero-exit-code", "error", "-t", file)
	if output, err := lint.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	s := parse(t, text)
	own := s.only("LifeboatWebhook")

	// A new URL or secret would cut every cluster off.
	for _, id := range []string{
		"LifeboatWebhook0F28C022", "LifeboatWebhookFunctionUrlA6A4EE91", "LifeboatWebhookSecret6AC91070",
		"LifeboatWebhookServiceRole37EEAB81", "LifeboatWebhookLogsAD91586E",
	} {
		if _, found := own.Resources[id]; !found {
			t.Errorf("%s is gone", id)
		}
	}
	for _, f := range allIn[struct{ ReservedConcurrentExecutions int }](t, own, "AWS::Lambda::Function", 1) {
		if f.ReservedConcurrentExecutions != 80 {
			t.Errorf("it may run %d times at once", f.ReservedConcurrentExecutions)
		}
	}
	type urlPermission struct {
		Action, FunctionURLAuthType string
		InvokedViaFunctionURL       bool
	}
	for _, p := range allIn[urlPermission](t, own, "AWS::Lambda::Permission", 2) {
		if p != (urlPermission{"lambda:InvokeFunctionUrl", "NONE", false}) &&
			p != (urlPermission{"lambda:InvokeFunction", "", true}) {
			t.Errorf("anyone may %+v", p)
		}
	}
	for _, entry := range allIn[struct{ ClusterName string }](t, own, "AWS::EKS::AccessEntry", 1) {
		if entry.ClusterName != "blue" {
			t.Errorf("it may enter %s", entry.ClusterName)
		}
	}
	for _, secret := range allIn[map[string]json.RawMessage](t, own, "AWS::SecretsManager::Secret", 1) {
		if secret["GenerateSecretString"] == nil || strings.Contains(string(text), "resolve:secretsmanager") {
			t.Error("the secret passes through CloudFormation")
		}
	}
	for right := range s.policies(t).Rights() {
		if right.Action == "secretsmanager:GetSecretValue" && right.Function != "webhook" {
			t.Errorf("%s may read it", right.Function)
		}
	}
	_, spared := sendersOf(t, s, normalQueue)
	if !slices.ContainsFunc(spared,
		func(arn string) bool { return strings.HasPrefix(arn, "LifeboatWebhookServiceRole") }) {
		t.Errorf("only %v may queue a job", spared)
	}
	for _, sweep := range allIn[function](t, s.only("LifeboatSweep"), "AWS::Lambda::Function", 1) {
		if variables := sweep.Environment.Variables; variables[topology.WebhookURLVariable] == nil ||
			variables[topology.WebhookSecretVariable] == nil || !strings.Contains(string(text), "EvictionsHeld") {
			t.Error("the commands are not told of it, or the dashboard does not show it")
		}
	}
}
