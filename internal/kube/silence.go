package kube

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	// firstAnswerTimeout outlasts the 15 s for which API Priority and Fairness may queue a request.
	firstAnswerTimeout = 16 * time.Second
	// answerTimeout outlasts the minute after which an API server gives up on a request, and says so.
	answerTimeout = 65 * time.Second
)

// impatient ends a request whose answer does not begin. An answer that has begun, as a watch's, may last.
type impatient struct {
	next        http.RoundTripper
	hasAnswered atomic.Bool
}

func (t *impatient) RoundTrip(request *http.Request) (*http.Response, error) {
	timeout := firstAnswerTimeout
	if t.hasAnswered.Load() {
		timeout = answerTimeout
	}
	silent := fmt.Errorf("it has not answered within %s", timeout)
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(timeout, func() { cancel(silent) })
	response, err := t.next.RoundTrip(request.WithContext(ctx))
	if hasFired := !timer.Stop(); err != nil {
		if cancel(err); hasFired {
			err = silent
		}
		return nil, err
	}
	t.hasAnswered.Store(true)
	response.Body = cancellingBody{response.Body, cancel}
	return response, nil
}

// WrappedRoundTripper is how client-go reaches the connections.
func (t *impatient) WrappedRoundTripper() http.RoundTripper { return t.next }

type cancellingBody struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
}

func (b cancellingBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
