package app

import (
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
)

// The SDK would wait up to 20 s between attempts, and a step has about 3.
const (
	awsAttempts = 4
	awsBackoff  = 100 * time.Millisecond
)

// forFunctions returns the configuration with brisk retries, and with connections that do not outlive a freeze.
func forFunctions(config aws.Config) aws.Config {
	config.Retryer = func() aws.Retryer {
		return retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxAttempts = awsAttempts
			o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
				return rand.N(awsBackoff << min(attempt, awsAttempts)), nil
			})
		})
	}
	if config.HTTPClient == nil {
		config.HTTPClient = awshttp.NewBuildableClient()
	}
	// A client of the caller's own making is left as it is.
	if client, ok := config.HTTPClient.(*awshttp.BuildableClient); ok {
		config.HTTPClient = &thawing{transport: client.GetTransport()}
	}
	return config
}

// thawing drops the idle connections after a rest or a failure. Each dead one would cost a call its whole timeout.
type thawing struct {
	transport *http.Transport
	idle      kube.Idleness
}

func (t *thawing) Do(request *http.Request) (*http.Response, error) {
	if t.idle.End() {
		t.transport.CloseIdleConnections()
	}
	response, err := t.transport.RoundTrip(request)
	if err != nil {
		t.idle.Distrust()
	}
	return response, err
}
