package kube

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

const usable = `apiVersion: v1
kind: Config
current-context: a
contexts: [{name: a, context: {cluster: a, user: a}}]
clusters: [{name: a, cluster: {server: "https://127.0.0.1:1"}}]
users: [{name: a, user: {token: hunter2}}]
`

func TestKubeconfigInASecretMustStandAlone(t *testing.T) {
	for _, text := range []string{usable, "\ufeff" + strings.ReplaceAll(usable, "\n", "\r\n")} {
		if got, err := selfContained([]byte(text)); err != nil || got.BearerToken != "hunter2" {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	changed := func(from, to string) string { return strings.Replace(usable, from, to, 1) }
	for text, want := range map[string]string{
		"":                            "is not a kubeconfig",
		"hunter2":                     "is not a kubeconfig",
		`{"kubeconfig": "hunter2"}`:   "is not a kubeconfig",
		changed("current-", "# "):     "has no current context",
		changed("user: a", "user: b"): "lacks the server or the user",
		changed("token: hunter2", "exec: {command: sh}"):             "through a plugin",
		changed("token: hunter2", "auth-provider: {name: oidc}"):     "through a plugin",
		changed("token: hunter2", "tokenFile: /proc/self/environ"):   "refers to other files",
		changed("{server", "{certificate-authority: ca.crt, server"): "refers to other files",
	} {
		_, err := selfContained([]byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestPoolTakesUpARotatedTokenAndKeepsItsClientWhileAWSFails(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Content-Type", "application/json"); r.Header.Get("Authorization") != "Bearer new" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = w.Write([]byte(`{"apiVersion": "v1", "kind": "NodeList"}`))
	}))
	defer server.Close()
	token, located := "old", 0
	var failure error
	pool := NewPool(func(context.Context, string) (*rest.Config, error) {
		located++
		return &rest.Config{Host: server.URL, BearerToken: token}, failure
	})
	expect := func(when string, works bool, wantLocated int) {
		t.Helper()
		client, err := pool.Get(t.Context(), "a")
		if err != nil {
			t.Fatal(err)
		}
		if _, err := client.Core.Nodes().List(t.Context(), metav1.ListOptions{}); (err == nil) != works ||
			located != wantLocated {
			t.Errorf("%s: got %v, after locating it %d times", when, err, located)
		}
	}
	age := func() { pool.entries["a"].located = pool.entries["a"].located.Add(-relocateAfter) }

	expect("with the old token", false, 1)
	token = "new"
	expect("right away", false, 1)
	age()
	failure = errors.New("AWS is failing")
	expect("while AWS fails", false, 2)
	age()
	failure = nil
	expect("afterwards", true, 3)
	age()
	expect("while all is well", true, 3)
}
