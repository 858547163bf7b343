package notify

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

func recordsOf(drains int, reason string) (records []history.Record) {
	for i := range drains {
		r := history.Record{ID: fmt.Sprint(i), Node: fmt.Sprint("node-", i), Outcome: history.Drained}
		for range 30 {
			r.Workloads = append(r.Workloads, history.Workload{Kind: "Job", Name: "report", Reason: reason})
		}
		records = append(records, r)
	}
	records[drains-1].Workloads[0].Deleted = 1
	return records
}

// send stores the receiver's URL in that layout, and returns what was posted.
func send(t *testing.T, layout string, status int, records []history.Record) (body string, _ error) {
	t.Helper()
	account := cloud.Start(func(string) {})
	defer account.Close()
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		posted, _ := io.ReadAll(r.Body)
		if body = string(posted); status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
	}))
	account.PutSecret("url", strings.Replace(layout, "URL", receiver.URL+"/hunter2", 1))
	err := Send(t.Context(), account.Config(), config.Receiver{Kind: config.Slack, Target: "url"}, records)
	receiver.Close()
	return body, err
}

func TestTextFromAClusterStaysTextInSlack(t *testing.T) {
	body, err := send(t, "URL", http.StatusOK, recordsOf(1, "<!channel> *see* <https://example.com|this> &lt;\nforged"))

	var message struct {
		Text   string
		Mrkdwn *bool
	}
	if err != nil || json.Unmarshal([]byte(body), &message) != nil || message.Mrkdwn == nil || *message.Mrkdwn ||
		!strings.Contains(message.Text, "&lt;!channel&gt; *see* &lt;https://example.com|this&gt; &amp;lt; forged") {
		t.Errorf("got %s, %v", body, err)
	}
}

func TestSecretIsReadAsPeopleStoreItAndIsInNoError(t *testing.T) {
	for _, c := range []struct {
		layout string
		status int
		want   string
	}{
		{"URL\n", http.StatusOK, "<nil>"},
		{"\ufeff URL\r\n", http.StatusNoContent, "<nil>"},
		{`{"url": "URL"}`, http.StatusOK, "holds key/value pairs"},
		{`"URL"`, http.StatusOK, "holds no URL"},
		{"http://hooks.invalid/hunter2", http.StatusOK, "does not begin with https://"},
		{"URL", http.StatusTooManyRequests, "it answered 429"},
		{"URL", http.StatusFound, "it answered 302"},
		{"URL", 0, "EOF"},
	} {
		_, err := send(t, c.layout, c.status, recordsOf(1, ""))
		if got := fmt.Sprint(err); !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%q: got %s, want %s", c.layout, got, c.want)
		}
	}
}

func TestThousandDrainsAreOneShortMessageWithTheTroubleFirst(t *testing.T) {
	account := cloud.Start(func(string) {})
	defer account.Close()
	topic := config.Receiver{Kind: config.Topic, Target: cloud.ARN("sns", "drains")}

	if err := Send(t.Context(), account.Config(), topic, recordsOf(1000, strings.Repeat(`"`, 50))); err != nil {
		t.Fatal(err)
	}

	published, got := account.Published(), digest{}
	if len(published) != 1 || json.Unmarshal([]byte(published[0].ByProtocol["default"]), &got) != nil {
		t.Fatalf("got %.500v", published)
	}
	if lines := strings.Split(got.Text, "\n"); published[0].Subject != "lifeboat: 1000 drains, 1 with trouble" ||
		len(lines) > 25 || !strings.HasPrefix(lines[1], "node-999 ") || published[0].ByProtocol["email"] != got.Text ||
		got.Drains[0].Node != "node-999" || len(got.Drains)+got.Omitted != 1000 {
		t.Errorf("got %d drains, %d omitted, and:\n%s", len(got.Drains), got.Omitted, got.Text)
	}
}
