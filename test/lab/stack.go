package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

// Synth runs the CDK app as cdk.json does, but without compiling the functions, and returns the template.
func Synth(ctx context.Context, configFile string) ([]byte, error) {
	root, err := Root()
	if err != nil {
		return nil, err
	}
	var settings struct{ Context map[string]any }
	if data, err := os.ReadFile(filepath.Join(root, "cdk.json")); err != nil || json.Unmarshal(data, &settings) != nil {
		return nil, fmt.Errorf("cdk.json is unreadable: %w", err)
	}
	settings.Context["config"], settings.Context["aws:cdk:bundling-stacks"] = configFile, []string{}
	contextJSON, err := json.Marshal(settings.Context)
	if err != nil {
		return nil, err
	}
	out, err := os.MkdirTemp("", "lifeboat-synth-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(out)
	app, err := Command(ctx, ".", "app")
	if err != nil {
		return nil, err
	}
	// The CDK unpacks itself into the user's cache, once.
	app.Env = append(app.Env, "CDK_OUTDIR="+out, "CDK_CONTEXT_JSON="+string(contextJSON), "HOME="+os.Getenv("HOME"))
	if output, err := app.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("synthesizing: %w\n%s", err, output)
	}
	return os.ReadFile(filepath.Join(out, "Lifeboat.template.json"))
}

// Install has EventBridge and Lambda show the stack that the site's present configuration would deploy.
func (s *Site) Install() error {
	settings, err := config.Load(s.ConfigFile())
	if err != nil {
		return err
	}
	handlers, err := s.Handlers(topology.Sweep())
	if err != nil {
		return err
	}
	s.Cloud.LogGroup(topology.UrgentDrain().Function)
	sweep, schedule := cloud.ARN("lambda", "function:sweep"), topology.SweepRule()
	stack := cloud.Stack{
		Functions: map[string]func(context.Context, json.RawMessage) (json.RawMessage, error){sweep: handlers.SweepOrProbe},
		Variables: map[string]string{topology.RecordLogsVariable: "drain sweep"},
		Rules:     []cloud.Rule{{Name: "someone-elses", State: "ENABLED"}},
	}
	for _, rule := range topology.Rules(settings) {
		pattern, err := json.Marshal(rule.Pattern)
		if err != nil {
			return err
		}
		stack.Rules = append(stack.Rules,
			cloud.Rule{
				Name: rule.ID, Description: rule.Description, State: "ENABLED",
				EventPattern: string(pattern), Target: s.Events.ARN(),
			})
	}
	stack.Rules = append(stack.Rules,
		cloud.Rule{Name: schedule.ID, Description: schedule.Description, State: "ENABLED", Target: sweep})
	for _, queue := range s.Queues() {
		stack.Mappings = append(stack.Mappings,
			cloud.Mapping{UUID: path.Base(queue.URL), EventSourceArn: queue.ARN(), State: "Enabled"})
	}
	s.Cloud.UpdateStack(func(deployed *cloud.Stack) { *deployed = stack })
	return nil
}
