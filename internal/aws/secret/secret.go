// Package secret reads a secret that may be rotated from Secrets Manager.
package secret

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager/types"
)

const (
	currentStage, previousStage = "AWSCURRENT", "AWSPREVIOUS"
	// maxAge is how long a rotation takes to arrive, and retryAfter how long a failure is kept.
	// Within them, a flood of wrong guesses causes no call.
	maxAge, retryAfter = time.Minute, 5 * time.Second
)

// Current reads the version that is to be handed out.
func Current(ctx context.Context, account aws.Config, id string) ([]byte, error) {
	return read(ctx, secretsmanager.NewFromConfig(account), id, currentStage)
}

func read(ctx context.Context, client *secretsmanager.Client, id, stage string) ([]byte, error) {
	out, err := client.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &id, VersionStage: &stage})
	if err != nil {
		return nil, err
	}
	return append(out.SecretBinary, aws.ToString(out.SecretString)...), nil
}

// A Rotating secret has its previous version too, so that those who hold it can be told of the new one at leisure.
type Rotating struct {
	client *secretsmanager.Client
	id     string

	mu       sync.Mutex
	versions map[string]version
}

type version struct {
	value   []byte
	expires time.Time
	// err is that of the last read.
	err error
}

// NewRotating makes no call.
func NewRotating(account aws.Config, id string) *Rotating {
	return &Rotating{client: secretsmanager.NewFromConfig(account), id: id, versions: map[string]version{}}
}

// Any is whether either version fits. After a failed read, the last that worked still counts, beside the error.
func (r *Rotating) Any(ctx context.Context, fits func([]byte) bool) (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var problems []error
	for _, stage := range []string{currentStage, previousStage} {
		if problems = append(problems, r.refresh(ctx, stage)); fits(r.versions[stage].value) {
			return true, errors.Join(problems...)
		}
	}
	return false, errors.Join(problems...)
}

func (r *Rotating) refresh(ctx context.Context, stage string) error {
	// Round drops the monotonic reading, which may stand still while Lambda has the process frozen.
	now, known := time.Now().Round(0), r.versions[stage]
	if now.Before(known.expires) {
		return known.err
	}
	value, err := read(ctx, r.client, r.id, stage)
	_, isAbsent := errors.AsType[*types.ResourceNotFoundException](err)
	if err == nil || isAbsent && stage == previousStage {
		r.versions[stage] = version{value, now.Add(maxAge), nil}
		return nil
	}
	r.versions[stage] = version{known.value, now.Add(retryAfter), err}
	return err
}
