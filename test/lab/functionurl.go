package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/aws/aws-lambda-go/events"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// A functionURL feeds the webhook as Lambda does: each container takes one request at a time, and a request
// beyond the reserved concurrency is refused.
type functionURL struct {
	site *Site
	// alive ends the containers.
	alive context.Context
	slots chan struct{}
	warm  warmPool[webhookContainer]
}

type webhookContainer func(context.Context, events.LambdaFunctionURLRequest) (events.LambdaFunctionURLResponse, error)

func (f *functionURL) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	lapse := CallFailed
	defer func() { f.site.noteLapse(body, lapse) }()
	select {
	case f.slots <- struct{}{}:
		defer func() { <-f.slots }()
	default:
		http.Error(w, `{"Message":"Rate Exceeded."}`, http.StatusTooManyRequests)
		return
	}
	if intercept := f.site.interceptWebhook.Load(); err != nil || intercept != nil && (*intercept)(w, r) {
		return
	}
	response, err := f.invoke(events.LambdaFunctionURLRequest{
		Version: "2.0", RawPath: r.URL.EscapedPath(), RawQueryString: r.URL.RawQuery, Body: string(body),
	})
	switch {
	case err != nil || r.Context().Err() != nil || response.StatusCode != http.StatusOK:
	case strings.Contains(response.Body, kube.WebhookDoubts):
		lapse = LetThroughInDoubt
	default:
		lapse = ""
	}
	if err != nil {
		http.Error(w, "Internal Server Error", http.StatusBadGateway)
		return
	}
	for name, value := range response.Headers {
		w.Header().Set(name, value)
	}
	w.WriteHeader(response.StatusCode)
	// A failed write means that the caller has hung up.
	_, _ = io.WriteString(w, response.Body)
}

// invoke carries on if the caller hangs up.
func (f *functionURL) invoke(
	request events.LambdaFunctionURLRequest,
) (response events.LambdaFunctionURLResponse, _ error) {
	container, err := f.container()
	if err != nil {
		f.site.log.Error("lab: the webhook could not start", "error", err)
		return response, err
	}
	limited, cancel := context.WithTimeout(f.alive, topology.Webhook().Timeout)
	defer cancel()
	alive, end := f.site.invocations.begin(limited)
	response, err = container(alive, request)
	if killed := end(); killed {
		return response, context.Canceled
	}
	f.warm.keep(container)
	return response, err
}

func (f *functionURL) container() (webhookContainer, error) {
	if warm := f.warm.take(); warm != nil {
		return warm, nil
	}
	if !f.site.Emulated {
		handlers, err := f.site.Handlers(topology.Webhook())
		return handlers.Webhook, err
	}
	emulator, err := f.site.Emulate(f.alive, topology.Webhook())
	if err != nil {
		return nil, err
	}
	f.site.background.Go(func() { <-f.alive.Done(); emulator.Stop() })
	return emulator.answer, nil
}

func (e *Emulator) answer(
	ctx context.Context, request events.LambdaFunctionURLRequest,
) (response events.LambdaFunctionURLResponse, _ error) {
	payload, err := json.Marshal(request)
	if err != nil {
		return response, err
	}
	answer, err := e.Invoke(ctx, payload)
	if err == nil && (json.Unmarshal(answer, &response) != nil || response.StatusCode == 0) {
		err = fmt.Errorf("the function answered %.300s", answer)
	}
	return response, err
}
