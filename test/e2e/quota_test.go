package e2e

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// initWithWebhook is `lifeboat init`, and the one line that its user adds.
func (s *scene) initWithWebhook(name string) (file string) {
	s.t.Helper()
	drafted := s.onAWS("init", "blue", "--write", "-").expectExit(0).stdout.String()
	file = filepath.Join(s.Dir, name+".yaml")
	s.must(os.WriteFile(file, []byte(drafted+"    webhook: true\nname: "+name+"\n"), 0o600))
	return file
}

// reserveFor does to the account's executions what deploying the file would.
func (s *scene) reserveFor(file string) error {
	s.t.Helper()
	text, err := lab.Synth(s.t.Context(), file)
	s.must(err)
	var template struct {
		Resources map[string]struct {
			Properties struct{ ReservedConcurrentExecutions *int }
		}
	}
	s.must(json.Unmarshal(text, &template))
	for id, resource := range template.Resources {
		if reserved := resource.Properties.ReservedConcurrentExecutions; reserved != nil && *reserved == 0 {
			s.t.Errorf("%s can never run", id)
		} else if reserved != nil {
			err = errors.Join(err, s.Cloud.Reserve(file+id, *reserved))
		}
	}
	return err
}

func TestWhatInitWritesDeploysInANewAccountAndTwiceInAUsualOne(t *testing.T) {
	s := newBareScene(t, lab.Settings{})
	s.addGroupWithTags("workers", "kubernetes.io/cluster/blue")
	s.Cloud.SetQuota(10)
	s.Cloud.SetFailing("GetAccountSettings", true)
	s.onAWS("init", "blue", "--write", "-").expectExit(0, "Left out webhookConcurrency", "lambda:GetAccountSettings")
	unfitted := s.initWithWebhook("unfitted")
	s.Cloud.SetFailing("GetAccountSettings", false)
	if s.reserveFor(unfitted) == nil {
		t.Error("the default fits a quota of 10")
	}
	s.onAWS("doctor", "--config", unfitted).expectExit(1, "the deployment will fail", "'webhookConcurrency: 0'")

	small := s.initWithWebhook("small")
	s.must(s.reserveFor(small))
	s.onAWS("doctor", "--config", small).expectExit(1, "reserves no executions", "`lifeboat serve`")

	s.Cloud.SetQuota(1000)
	first, second := s.initWithWebhook("first"), s.initWithWebhook("second")
	s.must(s.reserveFor(first))
	s.onAWS("doctor", "--config", second).expectExit(1, "can spare the 300 executions")
	if s.must(s.reserveFor(second)); s.Cloud.Unreserved() != 400 {
		t.Errorf("%d executions are left for the drains", s.Cloud.Unreserved())
	}
}
