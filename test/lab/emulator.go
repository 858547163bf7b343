package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// An Emulator is a function's own binary under AWS's runtime emulator.
type Emulator struct {
	*Process
	address string
}

// Emulate returns once the emulator listens. That starts the binary at the first invocation.
func Emulate(ctx context.Context, dir, binary string, timeout time.Duration, env []string) (*Emulator, error) {
	addresses, err := FreeAddresses(ctx, 2)
	if err != nil {
		return nil, err
	}
	process, err := StartProcess(ctx, dir,
		append(env, fmt.Sprint("AWS_LAMBDA_FUNCTION_TIMEOUT=", timeout.Seconds())), "aws-lambda-rie",
		"--runtime-interface-emulator-address", addresses[0], "--runtime-api-address", addresses[1], binary)
	if err != nil {
		return nil, err
	}
	if err := process.Await(ctx, Listening(addresses[0])); err != nil {
		process.Stop()
		return nil, err
	}
	return &Emulator{process, addresses[0]}, nil
}

// Emulate runs a function with the site's settings and queues.
func (s *Site) Emulate(ctx context.Context, stage topology.Stage) (*Emulator, error) {
	binary, err := Built(filepath.Join(".tools", "bin", stage.Function))
	if err != nil {
		return nil, err
	}
	return Emulate(ctx, s.Dir, binary, stage.Timeout,
		append(s.Cloud.Environment(), topology.DrainQueueVariable+"="+s.Jobs.URL,
			topology.NormalQueueVariable+"="+s.NormalJobs.URL, topology.LaunchQueueVariable+"="+s.Launches.URL,
			topology.RecordsQueueVariable+"="+s.Records.URL, topology.WebhookSecretVariable+"="+WebhookSecret))
}

// Invoke returns the function's answer, or the emulator's words if it has failed.
func (e *Emulator) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost,
		"http://"+e.address+"/2015-03-31/functions/function/invocations", bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

func (e *Emulator) handle(ctx context.Context, event events.SQSEvent) (response events.SQSEventResponse, _ error) {
	payload, err := json.Marshal(event)
	if err != nil {
		return response, err
	}
	answer, err := e.Invoke(ctx, payload)
	if err == nil && (!bytes.Contains(answer, []byte("batchItemFailures")) || json.Unmarshal(answer, &response) != nil) {
		err = fmt.Errorf("the function answered %.300s", answer)
	}
	return response, err
}
