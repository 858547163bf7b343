package drain

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"

	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/test/simulator"
)

// blindToLeaving cannot list the leaving nodes.
type blindToLeaving struct{ *simulator.Cluster }

func (c blindToLeaving) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Query().Get("labelSelector") == mark.Leaving {
		return nil, errDown
	}
	return c.Cluster.RoundTrip(r)
}

func TestFailedListOfLeavingNodesIsNotTakenForNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := simulator.Start(t, simulator.Options{})
		cluster.AddNode("n", "i-1")
		cluster.ChangeNode("n", mark.Hold(time.Now()))
		config := cluster.Config()
		config.Transport = blindToLeaving{cluster}
		client, err := kube.NewClient(config, kube.DefaultQPS)
		connect := func(context.Context) (*kube.Client, error) { return client, err }
		batch := NewBatch(t.Context(), connect, clock.RealClock{}, parallel.Unlimited)
		defer batch.Close()
		task := Task{Job: new(job.NewHeld("", "n", time.Now())), Log: slog.New(slog.DiscardHandler)}

		pass := batch.Add(task, nil).Pass(t.Context())

		if !errors.Is(pass.Err, errDown) || pass.Outcome != "" || cluster.Writes() > 0 {
			t.Errorf("got %+v, after %d writes", pass, cluster.Writes())
		}
	})
}
