package lab

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd/api"
)

// A User is someone whose requests the API server can count.
type User string

// The users. Operator has the rights of `lifeboat rbac`, as Function has, and the other two have all.
const (
	Operator    User = "operator"
	Function    User = "lifeboat-function"
	Kubectl     User = "kubectl"
	Controllers User = "controllers"
)

// auditPolicy records each request of the given users once, and of the controllers only the writes.
func auditPolicy(users []User) []byte {
	policy := []byte(
		"apiVersion: audit.k8s.io/v1\nkind: Policy\nomitStages: [ResponseStarted, ResponseComplete, Panic]\nrules:\n" +
			"- {level: None, users: [" + Controllers + "], verbs: [get, list, watch]}\n")
	for _, user := range users {
		policy = fmt.Appendf(policy, "- {level: Metadata, users: [%s]}\n", user)
	}
	return policy
}

// A Request is a kind of request.
type Request struct{ Verb, Resource string }

// IsWrite is false for a get, a list and a watch.
func (r Request) IsWrite() bool { return !slices.Contains([]string{"get", "list", "watch"}, r.Verb) }

// Requests counts those of an audited user so far, by kind.
func (c *ControlPlane) Requests(user User) (map[Request]int, error) {
	log, err := os.ReadFile(filepath.Join(c.dir, "audit.log"))
	counts := map[Request]int{}
	for line := range bytes.Lines(log) {
		var entry struct {
			Verb      string
			User      struct{ Username User }
			ObjectRef struct{ Resource, Subresource string }
		}
		// The last line may be half written.
		if json.Unmarshal(line, &entry) == nil && entry.User.Username == user {
			counts[Request{entry.Verb, path.Join(entry.ObjectRef.Resource, entry.ObjectRef.Subresource)}]++
		}
	}
	return counts, err
}

// Address is the API server's host and port.
func (c *ControlPlane) Address() string { return strings.TrimPrefix(c.endpoint, "https://") }

// KubeconfigOf writes one that reaches the API server at another address on loopback, and returns its path.
func (c *ControlPlane) KubeconfigOf(user User, address string) (string, error) {
	path := filepath.Join(c.dir, string(user)+".kubeconfig")
	return path, writeKubeconfig(path,
		&api.Cluster{Server: "https://" + address, CertificateAuthorityData: c.authority}, c.token+string(user))
}

// RouteThrough has the functions reach the API server at another address on loopback.
func (s *Site) RouteThrough(address string) { s.announce("https://"+address, s.authority) }
