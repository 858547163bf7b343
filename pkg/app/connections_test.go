package app

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
)

func TestConnectionToAWSDoesNotOutliveARest(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("From", r.RemoteAddr)
	}))
	defer server.Close()
	client := forFunctions(aws.Config{}).HTTPClient.(*thawing)
	connection := func() string {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
		response, err := client.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		return response.Header.Get("From")
	}

	first, second := connection(), connection()
	client.idle.Distrust()

	if third := connection(); first != second || third == second {
		t.Errorf("the connections were %s, %s and %s", first, second, third)
	}
}
