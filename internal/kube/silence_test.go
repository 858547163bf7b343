package kube

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"
)

// A server answers so many requests, with a body that comes only after an hour, and then falls silent.
type server struct{ answers int }

func (s *server) RoundTrip(r *http.Request) (*http.Response, error) {
	if s.answers--; s.answers < 0 {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	body, writer := io.Pipe()
	context.AfterFunc(r.Context(), func() { writer.CloseWithError(r.Context().Err()) })
	time.AfterFunc(time.Hour, func() {
		_, err := io.WriteString(writer, `{"kind": "Node", "apiVersion": "v1"}`)
		writer.CloseWithError(err)
	})
	header := http.Header{"Content-Type": {"application/json"}}
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: body}, nil
}

func TestRequestEndsIfItsAnswerDoesNotBegin(t *testing.T) {
	for answers, want := range []time.Duration{16 * time.Second, 65 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			client, err := NewClient(&rest.Config{Host: "http://127.0.0.1:1", Transport: &server{answers}}, DefaultQPS)
			for i := 0; err == nil && i < answers; i++ {
				_, err = client.Node(t.Context(), "n")
			}
			if err != nil {
				t.Fatal(err)
			}
			began := time.Now()

			_, err = client.Node(t.Context(), "n")

			if !strings.Contains(fmt.Sprint(err), "has not answered") || time.Since(began) != want {
				t.Errorf("got %v after %s", err, time.Since(began))
			}
		})
	}
}
