// Package probe looks at the clusters from where the functions run, and with their rights. It writes nothing.
package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// Version is that of Request and Report, which pass between releases: add fields, but never change one.
const Version = 1

// timeout leaves room for a webhook that does not answer.
const timeout = 10*time.Second + topology.WebhookTimeout

// A Request is the event with which doctor has sweep probe rather than sweep.
type Request struct {
	Version int `json:"lifeboatProbe"`
}

// A Report is sweep's answer.
type Report struct {
	Request
	// Config is the text of the deployed lifeboat.yaml.
	Config []byte `json:"config"`
	// These are URLs. A stack from before the normal lane has no NormalQueue.
	EventsQueue string `json:"eventsQueue"`
	DrainQueue  string `json:"drainQueue"`
	NormalQueue string `json:"normalQueue,omitempty"`
	LaunchQueue string `json:"launchQueue"`
	// RecordsQueue is missing in a stack from before the records.
	RecordsQueue string `json:"recordsQueue,omitempty"`
	// Webhook is nil unless a cluster has asked for it.
	Webhook  *Webhook  `json:"webhook,omitempty"`
	Clusters []Cluster `json:"clusters"`
}

// A Webhook is the function's URL, which has no token, and the ARN of the secret that tokens are made from.
type Webhook struct {
	URL    string `json:"url"`
	Secret string `json:"secret"`
}

// A Cluster is what was found of one.
type Cluster struct {
	Name string `json:"name"`
	// Address is nil unless EKS has given one.
	Address *kube.Address `json:"address,omitempty"`
	// Unreachable is why nothing else is known, if so.
	Unreachable   string   `json:"unreachable,omitempty"`
	MissingRights []string `json:"missingRights,omitempty"`
	// MissingToWithdraw are the rights without which pods are still moved, but requests may fail.
	MissingToWithdraw []string `json:"missingToWithdraw,omitempty"`
	// Rollouts is nil if they were not looked for, as by an earlier release. RolloutsUnknown is why they could not be.
	Rollouts        *Rollouts `json:"rollouts,omitempty"`
	RolloutsUnknown string    `json:"rolloutsUnknown,omitempty"`
	// WebhookAnswers is whether a dry-run eviction reached any webhook of lifeboat's, and that the cluster.
	// WebhookTrouble is empty if it got no answer at all.
	WebhookAnswers bool   `json:"webhookAnswers,omitempty"`
	WebhookTrouble string `json:"webhookTrouble,omitempty"`
	// Rivals has one pod for each namespace in which another drainer runs.
	// RivalsUnknown is why they could not be looked for.
	Rivals        []string `json:"rivals,omitempty"`
	RivalsUnknown string   `json:"rivalsUnknown,omitempty"`
}

// Rollouts is what a surge of Argo's would lack. A drain can do without all of it.
type Rollouts struct {
	Installed     bool     `json:"installed"`
	MissingRights []string `json:"missingRights,omitempty"`
}

// Trouble is why the cluster could not be drained, or nil.
func (c Cluster) Trouble() error {
	switch {
	case c.Unreachable != "":
		return errors.New(c.Unreachable)
	case len(c.MissingRights) > 0:
		return fmt.Errorf("lifeboat lacks the right to %s", strings.Join(c.MissingRights, ", "))
	}
	return nil
}

// A Depth is how much is looked at.
type Depth bool

// Only Everything makes dry runs of a release and an eviction, and looks for rivals, which has the API server
// go through all pods.
const (
	Access     Depth = false
	Everything Depth = true
)

// Clusters looks at them side by side. With none configured, it looks at the only one at hand.
func Clusters(ctx context.Context, pool *kube.Pool, settings config.Config, depth Depth) []Cluster {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	found := make([]Cluster, max(1, len(settings.Clusters)))
	for i, c := range settings.Clusters {
		found[i].Name = c.Name
	}
	found, _ = parallel.Map(found, parallel.Unlimited, func(c Cluster) (Cluster, error) {
		if c.look(ctx, pool, depth); settings.Cluster(c.Name).KubeconfigSecret != "" {
			c.Address = nil
		}
		return c, nil
	})
	return found
}

func (c *Cluster) look(ctx context.Context, pool *kube.Pool, depth Depth) {
	client, err := pool.Get(ctx, c.Name)
	if err == nil {
		c.Address = &client.Address
		c.MissingRights, err = client.MissingRights(ctx, kube.BuiltInRules())
	}
	if err == nil && depth == Everything {
		c.MissingToWithdraw, err = client.MissingRights(ctx, kube.WithdrawalRules())
	}
	if err != nil {
		c.Unreachable = err.Error()
	} else if depth == Everything {
		if c.Rollouts, err = lookAtRollouts(ctx, client); err != nil {
			c.RolloutsUnknown = err.Error()
		}
		err = client.TryWebhook(ctx)
		if c.WebhookAnswers = err == nil; err != nil && !errors.Is(err, kube.ErrWebhookSilent) {
			c.WebhookTrouble = err.Error()
		}
		if c.Rivals, err = rivals(ctx, client); err != nil {
			c.RivalsUnknown = err.Error()
		}
	}
}

func lookAtRollouts(ctx context.Context, client *kube.Client) (*Rollouts, error) {
	installed, installedErr := client.HasRollouts(ctx)
	missing, rightsErr := client.MissingRights(ctx, []rbacv1.PolicyRule{kube.RolloutsRule()})
	if err := cmp.Or(installedErr, rightsErr); err != nil {
		return nil, err
	}
	return &Rollouts{installed, missing}, nil
}

// rivals goes by the labels that their charts, and kops, give the pods.
func rivals(ctx context.Context, client *kube.Client) ([]string, error) {
	const names = "aws-node-termination-handler, lifecycle-manager, " +
		"k8s-spot-termination-handler, kube-spot-termination-notice-handler"
	var found, namespaces []string
	for _, key := range []string{"app.kubernetes.io/name", "k8s-app", "app"} {
		pods, err := client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("pods")).List(ctx,
			metav1.ListOptions{LabelSelector: key + " in (" + names + ")"})
		if err != nil {
			return nil, err
		}
		for _, pod := range pods.Items {
			if pod.DeletionTimestamp == nil && !slices.Contains(namespaces, pod.Namespace) {
				found, namespaces = append(found, pod.Namespace+"/"+pod.Name), append(namespaces, pod.Namespace)
			}
		}
	}
	return found, nil
}
