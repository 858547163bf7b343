package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// A samTemplate is as much of one as SAM reads to run a function.
type samTemplate struct {
	Resources map[string]struct {
		Properties struct {
			Timeout     int
			Environment struct{ Variables map[string]json.RawMessage }
		}
		Metadata struct {
			Asset string `json:"aws:asset:path"`
		}
	}
}

// underSAM runs a function as SAM's container does: from its asset, with the variables that the template declares.
// It points it at the lab with overrides, as --env-vars does.
func (s *scene) underSAM(
	templateFile, function string, overrides map[string]string,
) (invoke func([]byte), log func() string) {
	s.t.Helper()
	var template samTemplate
	data, err := os.ReadFile(templateFile)
	s.must(err)
	s.must(json.Unmarshal(data, &template))
	resource := template.Resources[function]
	env := append(s.Cloud.Environment(), "AWS_ENDPOINT_URL=http://127.0.0.1:1", "AWS_SAM_LOCAL=true")
	for name, declared := range resource.Properties.Environment.Variables {
		value, overridden := overrides[name]
		// A reference to a queue comes to nothing.
		if !overridden && json.Unmarshal(declared, &value) != nil {
			value = ""
		}
		env = append(env, name+"="+value)
	}
	asset := filepath.Join(filepath.Dir(templateFile), resource.Metadata.Asset)
	emulator, err := lab.Emulate(s.t.Context(), asset, filepath.Join(asset, "bootstrap"),
		time.Duration(resource.Properties.Timeout)*time.Second, env)
	s.must(err)
	return s.invoker(emulator, function), emulator.Log
}

// Compiling would starve other tests, so this one runs alone.
func TestWhatSAMWouldRunIsADryRunUnlessToldOtherwise(t *testing.T) {
	s, out := newSoleScene(t, lab.Settings{}), t.TempDir()
	s.AddHook(s.Name)
	instance := s.populate(1, 1, lab.Workload{Name: "web", Budget: minAvailable(1)})[0]
	s.Cloud.ScaleIn(instance)
	// echo shows what SAM would be given.
	printed := s.shell(out,
		`make --no-print-directory sam-invoke SAM=echo EVENT=events/terminate-hook.json SAM_OUT="$OUT" `+
			`CONFIG="$FILE" SAM_ENV=lab.json | tail -n 1`,
		"FILE="+s.ConfigFile())
	template := filepath.Join(out, "Lifeboat.template.json")
	if want := "local invoke --template " + template +
		" --event events/terminate-hook.json --env-vars lab.json LifeboatDispatchA1174874"; printed != want {
		t.Fatalf("SAM would get %q", printed)
	}
	functions := map[string]string{"drain-job.json": "LifeboatDrain3E26C217", "launch-job.json": "LifeboatLaunch4FFD32DD"}
	overrides := map[string]string{"LIFEBOAT_AWS_ENDPOINT_URL": *s.Cloud.Config().BaseEndpoint}

	for file, want := range map[string]string{
		"terminate-hook.json": "would surge", "terminate-hook-sns.json": "would surge",
		"terminate-hook-flat.json": "would surge", "spot-interruption.json": "would surge",
		"drain-job.json": "would surge", "launch-hook.json": "would record the reservation",
		"launch-job.json":               "would record the reservation",
		"scheduled-maintenance.json":    "would replace the instance",
		"rebalance-recommendation.json": "ignored", "test-notification.json": "ignored",
	} {
		function, ok := functions[file]
		if !ok {
			function = "LifeboatDispatchA1174874"
		}
		invoke, log := s.underSAM(template, function, overrides)
		invoke(s.restamp(file, instance, time.Now()))
		if !strings.Contains(log(), `"msg":"`+want+`"`) {
			t.Errorf("%s: no %q in\n%s", file, want, log())
		}
	}
	s.expectUntouched(instance)
	s.expectTags(instance, "lifeboat:", recorded{})

	overrides["LIFEBOAT_DRY_RUN"], overrides["LIFEBOAT_DRAIN_QUEUE_URL"] = "false", s.Jobs.URL
	dispatch, _ := s.underSAM(template, "LifeboatDispatchA1174874", overrides)
	drain, log := s.underSAM(template, functions["drain-job.json"], overrides)
	dispatch(s.restamp("terminate-hook.json", instance, time.Now()))
	s.feed(drain, s.Jobs)

	s.awaitRetired(instance)
	s.expectNoDip()
	for _, line := range []string{
		`\{"time":"[^"]+","level":"INFO","msg":"release","cluster":"production","instance":"` +
			instance + `","node":"` + lab.NodeName(instance) + `","pod":"` + s.Name + `/web-`,
		`"PodsSurged":1,.*"_aws":\{`,
	} {
		if !regexp.MustCompile(line).MatchString(log()) {
			t.Errorf("no line like %s in\n%s", line, log())
		}
	}
}
