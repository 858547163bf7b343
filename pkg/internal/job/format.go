package job

import (
	"encoding/json"
	"errors"
	"fmt"
)

const version = 1

type stored struct {
	Version int `json:"lifeboatJob"`
	Job
}

// Encode writes a job as a message body.
func Encode(j Job) (string, error) {
	body, err := json.Marshal(stored{Version: version, Job: j})
	return string(body), err
}

// Decode reads a message body. It refuses a job without its times, which would read as overdue.
func Decode(body string) (Job, error) {
	var s stored
	switch err := json.Unmarshal([]byte(body), &s); {
	case s.Version > version:
		return Job{}, fmt.Errorf("the job has format %d, and this lifeboat reads only %d", s.Version, version)
	case err != nil:
		return Job{}, fmt.Errorf("not a drain job: %w", err)
	case s.Version != version:
		return Job{}, errors.New("not a drain job: it has no lifeboatJob version")
	case s.Instance == "" || s.Began.IsZero() || s.Deadline.IsZero() || s.Expires.IsZero():
		return Job{}, errors.New("the job lacks one of instance, began, deadline and expires")
	case s.Hook != nil && (s.Hook.Group == "" || s.Hook.Name == "" || s.Hook.TimeoutSeconds <= 0):
		return Job{}, errors.New("the job's hook lacks one of group, name and timeoutSeconds")
	}
	return s.Job, nil
}
