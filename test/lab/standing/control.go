//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// receiverSecret holds the URL at which the lab takes the place of Slack.
const receiverSecret = "lifeboat/slack"

// listen serves the receiver of notifications, and the events that only AWS itself can cause.
func (f folder) listen(site *lab.Site) (stop func(), _ error) {
	messages, err := os.Create(f.file("messages"))
	if err != nil {
		return nil, err
	}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /slack", func(w http.ResponseWriter, r *http.Request) {
		var message struct{ Text string }
		err := json.NewDecoder(r.Body).Decode(&message)
		if err == nil {
			_, err = fmt.Fprintln(messages, message.Text)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	})
	routes.Handle("POST /scale-in", takeNode(site, "is being scaled in", func(id string) { site.Cloud.ScaleIn(id) }))
	routes.Handle("POST /spot",
		takeNode(site, "has a spot notice, and goes in two minutes", func(id string) {
			site.Cloud.Interrupt(id, 2*time.Minute)
		}))
	server := httptest.NewServer(routes)
	site.Cloud.PutSecret(receiverSecret, server.URL+"/slack")
	return func() { server.Close(); messages.Close() }, os.WriteFile(f.file("url"), []byte(server.URL), 0o600)
}

// takeNode acts on the node that the request's body names, or else on the open one with the most pods.
func takeNode(site *lab.Site, fate string, take func(instance string)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		wanted, readErr := io.ReadAll(r.Body)
		nodes, err := openNodes(r.Context(), site)
		i := slices.IndexFunc(nodes, func(n node) bool {
			return slices.Contains([]string{"", n.name, n.instance}, string(wanted))
		})
		switch err := errors.Join(readErr, err); {
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		case i < 0:
			http.Error(w, "there is no such node that is not leaving already: see kubectl get nodes", http.StatusNotFound)
		default:
			take(nodes[i].instance)
			_, _ = fmt.Fprintf(w, "Node %s (%s) %s.\n", nodes[i].name, nodes[i].instance, fate)
		}
	}
}

type node struct {
	name, instance string
	pods           int
}

// openNodes has the fullest first.
func openNodes(ctx context.Context, site *lab.Site) (open []node, _ error) {
	nodes, nodesErr := site.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	pods, podsErr := site.Client.CoreV1().Pods(site.Name).List(ctx, metav1.ListOptions{})
	if err := errors.Join(nodesErr, podsErr); err != nil {
		return nil, err
	}
	counts := map[string]int{}
	for _, pod := range pods.Items {
		counts[pod.Spec.NodeName]++
	}
	for _, n := range nodes.Items {
		if instance := path.Base(n.Spec.ProviderID); site.Cloud.Instance(instance).LifecycleState == "InService" {
			open = append(open, node{n.Name, instance, counts[n.Name]})
		}
	}
	slices.SortStableFunc(open, func(a, b node) int { return b.pods - a.pods })
	return open, nil
}

// cause asks the running lab for an event. The variable LAB_NODE may name its node.
func cause(event string) func(folder, context.Context) error {
	return func(f folder, ctx context.Context) error {
		url, err := os.ReadFile(f.file("url"))
		if err != nil {
			return fmt.Errorf("run `make lab` first: %w", err)
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, string(url)+"/"+event,
			strings.NewReader(os.Getenv("LAB_NODE")))
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		if response.StatusCode != http.StatusOK {
			return errors.New(strings.TrimSpace(string(answer)))
		}
		fmt.Print(string(answer))
		return err
	}
}
