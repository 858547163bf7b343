// Package handlertest gives a function's handler an AWS account and a cluster that need no control plane.
// Neither has a socket, so testing/synctest can run their clocks.
package handlertest

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/queue"
	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
	"github.com/lifeboat-k8s/lifeboat/test/simulator"
)

// Both groups have the terminate hook, but only Workers was given to lifeboat.
const (
	Workers   = "workers"
	Unmanaged = "unmanaged"

	HeartbeatTimeout = 5 * time.Minute
)

// A World is the lab's stand-in for AWS beside a simulated cluster, and a handler's clients for both.
type World struct {
	Cloud   *cloud.Cloud
	Cluster *simulator.Cluster

	Config   config.Config
	Fleet    *fleet.Fleet
	Clusters *kube.Pool
	Jobs     *queue.Memory[job.Job]
	Log      *slog.Logger

	t        *testing.T
	eventsAt string
	seen     int
}

// New makes a world with no instances, which ends with its test.
func New(t *testing.T) *World {
	t.Helper()
	w := &World{
		t: t, Cloud: cloud.InMemory(func(string) {}), Cluster: simulator.Start(t, simulator.Options{}),
		Jobs: &queue.Memory[job.Job]{}, Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	t.Cleanup(w.Cloud.Close)
	w.Fleet = fleet.New(w.Cloud.Config(), Workers)
	w.Clusters = kube.NewPool(func(context.Context, string) (*rest.Config, error) { return w.Cluster.Config(), nil })
	for _, name := range []string{Workers, Unmanaged} {
		w.Cloud.AddGroup(cloud.Group{Name: name})
		w.Cloud.AddHook(name, cloud.Hook{Name: topology.TerminateHook, HeartbeatTimeout: HeartbeatTimeout})
	}

	var err error
	const settings = "{version: 1, clusters: [{name: prod, groups: [{name: " + Workers + "}]}]}"
	w.Config, err = config.Read(strings.NewReader(settings))
	w.Must(err)
	created, err := sqs.NewFromConfig(w.Cloud.Config()).
		CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: aws.String("events")})
	w.Must(err)
	w.eventsAt = *created.QueueUrl
	w.Cloud.RouteEvents(w.eventsAt)
	return w
}

// Must ends the test on an error.
func (w *World) Must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// Launch adds an instance with a Ready node.
func (w *World) Launch(group string) (instance string) {
	instance = w.Cloud.Launch(group)
	w.Cluster.AddNode(cloud.Hostname(instance), instance)
	return instance
}

// Node is the instance's.
func (w *World) Node(instance string) *corev1.Node { return w.Cluster.Node(cloud.Hostname(instance)) }

// Events are those that AWS has sent since the last call. Each message's ID is its place in the batch.
func (w *World) Events() (batch events.SQSEvent) {
	for i, body := range w.Cloud.Queue(w.eventsAt).Bodies[w.seen:] {
		batch.Records = append(batch.Records, events.SQSMessage{MessageId: fmt.Sprint(i), Body: body})
	}
	w.seen += len(batch.Records)
	return batch
}

// Queued empties the drain queue, and returns its jobs by instance.
func (w *World) Queued() map[string]job.Job {
	w.t.Helper()
	jobs := map[string]job.Job{}
	for _, message := range w.Jobs.Receive().Records {
		j, err := job.Decode(message.Body)
		w.Must(err)
		if _, repeated := jobs[j.Instance]; repeated {
			w.t.Errorf("%s has two jobs", j.Instance)
		}
		jobs[j.Instance] = j
	}
	return jobs
}
