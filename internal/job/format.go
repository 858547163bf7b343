package job

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/notice"
	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

const (
	jobVersion, launchVersion = 2, 1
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
	body, err := json.Marshal(storedJob{jobVersion, j})
	return string(body), err
}

// Encode implements Queued.
func (l Launch) Encode() (string, error) {
	body, err := json.Marshal(storedLaunch{launchVersion, l})
	return string(body), err
}

// Decode reads a drain. It refuses one without its times, which would read as overdue.
func Decode(body string) (Job, error) {
	var s struct {
		storedJob
		version1
	}
	err := json.Unmarshal([]byte(body), &s)
	if err := checkFormat("drain", "lifeboatJob", s.Version, jobVersion, err); err != nil {
		return Job{}, err
	}
	j := s.Job
	if s.Version == 1 {
		j.Entries = s.entries(j)
	}
	switch {
	case j.Began.IsZero() || j.Expires.IsZero():
		return Job{}, errors.New("the job lacks one of began and expires")
	case j.IsHeld() && len(content.IsDNS1123Subdomain(j.Node)) > 0:
		return Job{}, errors.New("the job lacks a node")
	case j.IsHeld():
		// It keeps only what such a job needs, so that it can carry no notice.
		held := NewHeld(j.Cluster, j.Node, j.Began)
		held.Group, held.Paused, held.Expires, held.Progress = j.Group, j.Paused, j.Expires, j.Progress
		return held, nil
	case j.Hook == nil && !j.Entries.Has(terms.Spot) && (!j.Entries.HasPlan() || len(j.Entries) > 1), len(j.Entries) == 0:
		return Job{}, errors.New("the job has no cause: it is none of hook, spot and planned")
	}
	j.Entries = terms.Entries{}.With(j.Entries...)
	return j, errors.Join(j.checkNotices(), checkInstance(j.Instance), j.Hook.check())
}

func (j Job) checkNotices() error {
	for _, e := range j.Entries {
		switch n := e.Notice; {
		case e.Planned:
		case n.IsZero() || e.Cause != terms.Spot && e.Cause != terms.Terminate:
			return errors.New("the job lacks a deadline")
		case n.Deadline.Before(e.Began.Add(-longest)) || terms.Later(j.Expires, n.Limit).After(e.Began.Add(longest)):
			return errors.New("the job's times are further apart than any hook allows")
		}
	}
	return nil
}

// version1 had a flag or a field for each cause. The first release wrote only the deadline of a notice.
type version1 struct {
	Spot, Planned, Held, Missed bool
	Deadline                    time.Time
	Reclaim, HookClock          terms.Notice
}

func (v version1) entries(j Job) (entries terms.Entries) {
	switch {
	case v.Planned, v.Deadline.IsZero(), !v.Reclaim.IsZero(), !v.HookClock.IsZero():
	case v.Spot:
		v.Reclaim = terms.Notice{At: v.Deadline.Add(-notice.SpotWarning), Deadline: v.Deadline}
	case j.Hook != nil:
		limit := j.Began.Add(GlobalTimeout(time.Duration(j.Hook.TimeoutSeconds) * time.Second))
		v.HookClock = terms.Notice{At: j.Began, Deadline: v.Deadline, Limit: terms.Later(limit, v.Deadline)}
	}
	add := func(has bool, e terms.Entry) {
		if e.Began, e.Missed = j.Began.Truncate(time.Second), v.Missed; has {
			entries = append(entries, e)
		}
	}
	add(v.Spot, terms.Entry{Cause: terms.Spot, Notice: v.Reclaim})
	add(!v.HookClock.IsZero(), terms.Entry{Cause: terms.Terminate, Notice: v.HookClock})
	add(v.Planned, terms.Entry{Planned: true, GiveUp: v.Deadline})
	add(v.Held, terms.Entry{Cause: terms.OtherDrainer})
	return entries
}

// DecodeLaunch reads a launch.
func DecodeLaunch(body string) (Launch, error) {
	var s storedLaunch
	err := json.Unmarshal([]byte(body), &s)
	if err := checkFormat("launch", "lifeboatLaunch", s.Version, launchVersion, err); err != nil {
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
func checkFormat(kind, key string, found, version int, err error) error {
	switch {
	case found > version:
		return fmt.Errorf("the job has format %d, and this lifeboat reads only up to %d", found, version)
	case err != nil:
		return fmt.Errorf("not a %s job: %w", kind, err)
	case found < 1:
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
