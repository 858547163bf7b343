package cloud

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
)

// Observed shows see each request once it has been served, and before it is answered.
// It shows a watch before it is served.
func Observed(handler http.Handler, see func(r *http.Request, body []byte)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		if r.URL.Query().Has("watch") {
			see(r, body)
			handler.ServeHTTP(w, r)
			return
		}
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, r)
		see(r, body)
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		// A failed write means that the caller has hung up.
		_, _ = answer.Body.WriteTo(w)
	})
}

// Observe shows see the calls to SQS, EC2 and Auto Scaling.
func (c *Cloud) Observe(see func(action, body string)) {
	c.mu.Lock()
	defer c.unlock()
	c.observer = see
}

func (c *Cloud) observe(r *http.Request, body []byte) {
	c.mu.Lock()
	see := c.observer
	c.unlock()
	if action, isSQS := strings.CutPrefix(r.Header.Get("X-Amz-Target"), "AmazonSQS."); see != nil && isSQS {
		see(action, string(body))
	} else if text, err := url.QueryUnescape(r.Form.Encode()); see != nil && err == nil && text != "" {
		see(r.Form.Get("Action"), text)
	}
}
