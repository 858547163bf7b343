package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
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
	installation := topology.InstallationOf(settings)
	sweep, schedule := cloud.ARN("lambda", "function:"+s.prefix+"sweep"), topology.SweepRule()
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
				Name: s.prefix + rule.ID, Description: installation.Describe(rule.Purpose), State: "ENABLED",
				EventPattern: string(pattern), Target: s.Events.ARN(),
			})
	}
	stack.Rules = append(stack.Rules, cloud.Rule{
		Name: s.prefix + schedule.ID, Description: installation.Describe(schedule.Purpose), State: "ENABLED", Target: sweep,
	})
	for _, queue := range s.Queues() {
		stack.Mappings = append(stack.Mappings,
			cloud.Mapping{UUID: path.Base(queue.URL), EventSourceArn: queue.ARN(), State: "Enabled"})
	}
	s.Cloud.UpdateStack(func(deployed *cloud.Stack) {
		if s.prefix != "" {
			maps.Copy(stack.Functions, deployed.Functions)
			stack.Rules, stack.Mappings = append(stack.Rules, deployed.Rules...), append(stack.Mappings, deployed.Mappings...)
		}
		*deployed = stack
	})
	return nil
}

// Neighbour adds a second installation to the site's account, with its own file, queues and log, and with events of
// its own from then on. It ends with the site. Install it after the site.
func (s *Site) Neighbour(ctx context.Context, name, settings string, log *slog.Logger) (*Site, error) {
	n := &Site{
		ControlPlane: s.ControlPlane, Name: name, Cloud: s.Cloud, SQS: s.SQS, Dir: filepath.Join(s.Dir, name), log: log,
		prefix: name + "-", sweepRest: s.sweepRest,
	}
	if err := errors.Join(n.createQueues(ctx), n.write(settings)); err != nil {
		return nil, err
	}
	s.Cloud.RouteEvents(s.Events.URL, n.Events.URL)
	s.stop = append(s.stop, n.halt, n.background.Wait)
	return n, nil
}
