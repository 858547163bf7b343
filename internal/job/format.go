package job

import (
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/notice"
	"github.com/lifeboat-k8s/lifeboat/internal/config"
)

const (
	version = 1
	// longest is the most that two merged jobs can span.
	longest = 2 * (config.MaxHookWait + lifetime)
)

type (
	storedJob struct {
		Version int `json:"lifeboatJob"`
		Job
	}
	storedLaunch struct {
		Version int `json:"lifeboatLaunch"`
		Launch
	}
)

// Encode implements Queued.
func (j Job) Encode() (string, error) {
	body, err := json.Marshal(storedJob{version, j})
	return string(body), err
}

// Encode implements Queued.
func (l Launch) Encode() (string, error) {
	body, err := json.Marshal(storedLaunch{version, l})
	return string(body), err
}

// Decode reads a drain. It refuses one without its times, which would read as overdue.
func Decode(body string) (Job, error) {
	var s storedJob
	err := json.Unmarshal([]byte(body), &s)
	if err := checkFormat("drain", "lifeboatJob", s.Version, err); err != nil {
		return Job{}, err
	}
	if s.Held {
		return decodeHeld(s.Job)
	}
	if s.Instance == "" || s.Began.IsZero() || s.Deadline.IsZero() || s.Expires.IsZero() {
		return Job{}, errors.New("the job lacks one of instance, began, deadline and expires")
	}
	switch {
	case s.Hook == nil && !s.Spot && !s.Planned:
		return Job{}, errors.New("the job has no cause: it is none of hook, spot and planned")
	case !s.Planned &&
		(s.Deadline.Before(s.Began.Add(-longest)) || later(s.Expires, s.HookClock.Limit).After(s.Began.Add(longest))):
		return Job{}, errors.New("the job's times are further apart than any hook allows")
	}
	return s.withNotices(), errors.Join(checkInstance(s.Instance), s.Hook.check())
}

// decodeHeld keeps only what such a job needs, so that it can carry no notice.
func decodeHeld(stored Job) (Job, error) {
	if len(content.IsDNS1123Subdomain(stored.Node)) > 0 || stored.Began.IsZero() || stored.Expires.IsZero() {
		return Job{}, errors.New("the job lacks one of node, began and expires")
	}
	j := NewHeld(stored.Cluster, stored.Node, stored.Began)
	j.Expires, j.Paused, j.Returns, j.FailedPatches = stored.Expires, stored.Paused, stored.Returns, stored.FailedPatches
	j.FailingSince, j.Ledger = stored.FailingSince, stored.Ledger
	return j, nil
}

// DecodeLaunch reads a launch.
func DecodeLaunch(body string) (Launch, error) {
	var s storedLaunch
	err := json.Unmarshal([]byte(body), &s)
	if err := checkFormat("launch", "lifeboatLaunch", s.Version, err); err != nil {
		return Launch{}, err
	}
	if s.Instance == "" || s.Group == "" || s.Sent.IsZero() || s.Began.IsZero() || s.Expires.IsZero() {
		return Launch{}, errors.New("the job lacks one of instance, group, sent, began and expires")
	}
	return s.Launch, errors.Join(checkInstance(s.Instance), s.Hook.check())
}

func checkInstance(id string) error {
	if !notice.IsInstanceID(id) {
		return fmt.Errorf("the job names %.80q, which is no instance ID", id)
	}
	return nil
}

// checkFormat puts a newer version before the error that it may have caused.
func checkFormat(kind, key string, found int, err error) error {
	switch {
	case found > version:
		return fmt.Errorf("the job has format %d, and this lifeboat reads only %d", found, version)
	case err != nil:
		return fmt.Errorf("not a %s job: %w", kind, err)
	case found != version:
		return fmt.Errorf("not a %s job: it has no %s version", kind, key)
	}
	return nil
}

func (h *Hook) check() error {
	if h != nil &&
		(h.Group == "" || h.Name == "" || h.TimeoutSeconds <= 0 || h.TimeoutSeconds > int(config.MaxHookWait.Seconds())) {
		return errors.New("the job's hook lacks one of group, name and a possible timeoutSeconds")
	}
	return nil
}
